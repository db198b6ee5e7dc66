//! How near a case comes to what its device can do, by the probes of the same part.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{AxisValue, Case, CaseSummary, DeviceKind, metric, units};

/// The limits that a part's probes found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Roofline {
    limits: Vec<DeviceLimit>,
}

/// What can keep a case from being faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bound {
    Arithmetic,
    Memory,
    /// Between host and device.
    Transfer,
    /// What the smallest job takes: by the device's clock a launch, by the host's a round trip.
    Launch,
}

/// What one probe found.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DeviceLimit {
    /// The id of the probe's case.
    pub probe: String,
    pub device: String,
    pub engine: String,
    pub bound: Bound,
    /// The metric that it was read from.
    pub metric: &'static str,
    pub value: f64,
    /// `operations/s`, `bytes/s` or `ns`.
    pub unit: &'static str,
    #[serde(skip)]
    threads: Option<AxisValue>,
    /// The bytes that a probe of memory moved.
    #[serde(skip)]
    table_bytes: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Share {
    pub bound: Bound,
    /// The nanoseconds that this bound alone would take.
    pub floor: f64,
    /// The floor over the measured time. Above 1, the engine did less than the operations counted.
    pub share: f64,
}

impl Roofline {
    pub fn new(summaries: &[CaseSummary<'_>]) -> Self {
        let of_probe = |summary| {
            [metric::LATENCY, metric::DEVICE_TIME].map(|metric| DeviceLimit::new(summary, metric))
        };
        Self {
            limits: summaries.iter().flat_map(of_probe).flatten().collect(),
        }
    }

    pub fn limits(&self) -> &[DeviceLimit] {
        &self.limits
    }

    /// The highest floor under a case's `latency` or `device-time`.
    ///
    /// There is none without both the case's operations and the device's peak, since the nearest
    /// of the other bounds would then be named in its place. The peak is that of f32, so other
    /// precisions have none either.
    pub fn share(&self, summary: &CaseSummary<'_>, metric: &str) -> Option<Share> {
        let (case, measured) = (summary.case, summary.metrics.get(metric)?.value);
        let is_call = [metric::LATENCY, metric::DEVICE_TIME].contains(&metric);
        let is_f32 = case
            .axes
            .get("precision")
            .or(case.default_axes.get("precision"))
            .is_none_or(|precision| *precision == "f32".into());
        if !is_call || !is_f32 || case.amount.probes.is_some() {
            return None;
        }
        let floor = |bound| Some((bound, self.floor(case, bound, metric)?));
        let floors = [
            Some(floor(Bound::Arithmetic)?),
            // A case that beats the memory's speed was served from a cache.
            floor(Bound::Memory).filter(|&(_, floor)| floor <= measured),
            floor(Bound::Transfer).filter(|_| metric == metric::LATENCY),
            floor(Bound::Launch),
        ];
        let (bound, floor) = floors
            .into_iter()
            .flatten()
            .max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(Share {
            bound,
            floor,
            share: floor / measured,
        })
    }

    /// The most operations or bytes a second that any engine got from the case's device. Of the
    /// probes of memory only the largest counts, since a cache may have served the others.
    pub fn rate(&self, case: &Case, bound: Bound) -> Option<f64> {
        let sizes = self
            .limits_for(case, bound)
            .filter_map(|limit| limit.table_bytes);
        let largest = sizes.reduce(f64::max);
        let rates = self
            .limits_for(case, bound)
            .filter(|limit| bound != Bound::Launch && limit.table_bytes == largest);
        rates.map(|limit| limit.value).reduce(f64::max)
    }

    /// A launch's cost is that of the case's own engine, where that was probed.
    fn floor(&self, case: &Case, bound: Bound, metric: &str) -> Option<f64> {
        if bound != Bound::Launch {
            return Some(bound.amount(case)? / self.rate(case, bound)? * 1e9);
        }
        let times = self
            .limits_for(case, bound)
            .filter(|limit| limit.metric == metric);
        let is_foreign = |limit: &DeviceLimit| limit.engine != case.engine;
        let best = times.min_by(|a, b| {
            is_foreign(a)
                .cmp(&is_foreign(b))
                .then(a.value.total_cmp(&b.value))
        });
        Some(best?.value)
    }

    fn limits_for(&self, case: &Case, bound: Bound) -> impl Iterator<Item = &DeviceLimit> {
        let device = case.device.as_ref().map(|device| &device.name);
        self.limits.iter().filter(move |limit| {
            limit.bound == bound && Some(&limit.device) == device && limit.threads == threads(case)
        })
    }
}

impl DeviceLimit {
    fn new(summary: &CaseSummary<'_>, metric: &'static str) -> Option<Self> {
        let case = summary.case;
        let (bound, device) = (case.amount.probes?, case.device.as_ref()?);
        let time = summary.metrics.get(metric)?.value;
        // A processor has no clock of its own, and nothing to transfer.
        let inside = match device.kind {
            DeviceKind::Cpu => metric::LATENCY,
            _ => metric::DEVICE_TIME,
        };
        let rate = || Some(bound.amount(case)? / time * 1e9);
        let (value, unit) = match bound {
            Bound::Launch => (time, units::NANOSECONDS),
            Bound::Arithmetic if metric == inside => (rate()?, "operations/s"),
            Bound::Memory if metric == inside => (rate()?, "bytes/s"),
            Bound::Transfer if metric != inside && metric == metric::LATENCY => {
                (rate()?, "bytes/s")
            }
            _ => return None,
        };
        Some(Self {
            probe: case.id(),
            device: device.name.clone(),
            engine: case.engine.clone(),
            bound,
            metric,
            value,
            unit,
            threads: threads(case),
            table_bytes: case.amount.bytes.filter(|_| bound == Bound::Memory),
        })
    }
}

impl Bound {
    fn amount(self, case: &Case) -> Option<f64> {
        match self {
            Self::Arithmetic => case.amount.operations,
            Self::Memory => case.amount.bytes,
            Self::Transfer => case.amount.transferred,
            Self::Launch => None,
        }
    }
}

/// A processor's limits hold for one number of threads.
fn threads(case: &Case) -> Option<AxisValue> {
    let is_processor = case.device.as_ref()?.kind == DeviceKind::Cpu;
    case.axes.get("threads").filter(|_| is_processor).cloned()
}

impl fmt::Display for Bound {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Share {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = self.share * 100.0;
        write!(
            formatter,
            "{percent:.*}% of {}",
            usize::from(percent < 1.0),
            self.bound
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Amount, Checked, Device, Estimate, Measurement};

    const CALL: &str = metric::LATENCY;
    const LAUNCH: &str = metric::DEVICE_TIME;

    fn case(
        engine: &str,
        [operations, bytes, transferred]: [f64; 3],
        probes: Option<Bound>,
    ) -> Case {
        let kind = if engine.ends_with("cpu") {
            DeviceKind::Cpu
        } else {
            DeviceKind::Gpu
        };
        Case {
            workload: "work".into(),
            axes: [].into(),
            default_axes: [].into(),
            engine: engine.into(),
            device: Some(Device {
                index: 0,
                name: format!("{kind:?}"),
                kind,
                driver: None,
            }),
            checked: Checked::Reference,
            repeats_exactly: true,
            input_seed: 0,
            hashes: [].into(),
            amount: Amount {
                items: None,
                operations: Some(operations),
                bytes: Some(bytes),
                transferred: Some(transferred),
                probes,
            },
            budgets: Vec::new(),
        }
    }

    fn timed<'a>(case: &'a Case, times: &[(&str, f64)]) -> CaseSummary<'a> {
        let mut summary = CaseSummary::new(case, &[]);
        for &(metric, time) in times {
            let estimate = Estimate::new(&[&Measurement::nanoseconds(metric, vec![time])]);
            summary.metrics.insert(metric.into(), estimate.unwrap());
        }
        summary
    }

    /// In a nanosecond the GPU does 100 operations, moves 10 bytes and transfers 1; the processor
    /// does 1 operation.
    fn roofline() -> Roofline {
        let probes = [
            ("cuda", Bound::Arithmetic, 9e4, 1e4),
            ("wgpu", Bound::Arithmetic, 9e4, 2e4),
            ("cuda", Bound::Memory, 9e5, 1e5),
            ("cuda", Bound::Transfer, 1e6, 1.0),
            ("cuda", Bound::Launch, 10.0, 2.0),
            ("wgpu", Bound::Launch, 80.0, 4.0),
            ("cpu", Bound::Arithmetic, 1e6, 1.0),
        ];
        let cases = probes.map(|(engine, bound, ..)| case(engine, [1e6; 3], Some(bound)));
        let summaries = cases
            .iter()
            .zip(probes)
            .map(|(case, (.., call, launch))| timed(case, &[(CALL, call), (LAUNCH, launch)]));
        Roofline::new(&summaries.collect::<Vec<_>>())
    }

    fn share(case: &Case, metric: &str) -> Option<String> {
        let share = roofline().share(&timed(case, &[(metric, 100.0)]), metric);
        share.map(|share| share.to_string())
    }

    #[test]
    fn the_highest_floor_names_the_limit() {
        for (engine, amount, metric, expected) in [
            ("cuda", [8000.0, 100.0, 90.0], LAUNCH, "80% of arithmetic"),
            ("wgpu", [8000.0, 100.0, 90.0], LAUNCH, "80% of arithmetic"),
            ("cuda", [8000.0, 100.0, 90.0], CALL, "90% of transfer"),
            ("cuda", [1000.0, 500.0, 1.0], LAUNCH, "50% of memory"),
            ("cuda", [1000.0, 5000.0, 1.0], LAUNCH, "10% of arithmetic"),
            ("cuda", [1.0; 3], LAUNCH, "2% of launch"),
            ("wgpu", [1.0; 3], CALL, "80% of launch"),
            ("ort-cuda", [1.0; 3], CALL, "10% of launch"),
            ("ort-cpu", [25.0, 1e9, 1e9], CALL, "25% of arithmetic"),
        ] {
            assert_eq!(
                share(&case(engine, amount, None), metric).as_deref(),
                Some(expected)
            );
        }
    }

    #[test]
    fn a_table_that_a_cache_may_hold_does_not_set_the_bandwidth() {
        let [small, large] = [1e6, 4e6].map(|bytes| case("cuda", [bytes; 3], Some(Bound::Memory)));
        let probes = [
            timed(&small, &[(LAUNCH, 1e3)]),
            timed(&large, &[(LAUNCH, 1e4)]),
        ];
        assert_eq!(
            Roofline::new(&probes).rate(&small, Bound::Memory),
            Some(4e11)
        );
    }

    #[test]
    fn a_case_that_the_probes_do_not_speak_for_has_no_share() {
        let changes: [fn(&mut Case); 5] = [
            |case| case.axes = [("precision".into(), "f16".into())].into(),
            |case| case.axes = [("threads".into(), 1.into())].into(),
            |case| case.amount.operations = None,
            |case| case.amount.probes = Some(Bound::Arithmetic),
            |case| case.device.as_mut().unwrap().name = "another".into(),
        ];
        for change in changes {
            let mut case = case("cpu", [50.0; 3], None);
            assert!(share(&case, CALL).is_some() && share(&case, metric::LATENCY_COLD).is_none());
            change(&mut case);
            assert_eq!(share(&case, CALL), None);
        }
    }
}
