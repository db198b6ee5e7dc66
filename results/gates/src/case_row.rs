//! One case's results on one host, and which of several is the fastest.

use std::collections::BTreeMap;

use benchlab_record::{
    Axes, CaseId, CaseSummary, Checked, DeviceKind, Direction, Estimate, Evidence, Status,
};
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CaseRow {
    pub id: String,
    /// The name of its series.
    pub benchmark: String,
    pub workload: String,
    pub axes: Axes,
    /// Empty for an imported case.
    pub engine: String,
    pub host: String,
    pub device: Option<String>,
    pub device_kind: Option<DeviceKind>,
    pub status: Status,
    pub checked: Checked,
    pub reason: Option<String>,
    /// The run that it comes from, where that is not its host's newest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_run: Option<String>,
    pub metrics: BTreeMap<String, Estimate>,
    /// Of a wrong case that was timed on request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_while_wrong: Option<Estimate>,
    /// By metric, how near it comes to what the probes say the device can do; for a probe, what
    /// it found.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub roofline: BTreeMap<String, String>,
    #[serde(flatten)]
    pub evidence: Evidence,
}

/// The best of several cases by one metric.
#[derive(Clone, Debug, PartialEq)]
pub enum Fastest<'a> {
    /// Its interval is clear of every other.
    Alone(&'a CaseRow),
    /// The best and those whose intervals overlap its own, best first.
    Tie(Vec<&'a CaseRow>),
    /// The best value, with too few replicates for an interval.
    Unsure(&'a CaseRow),
}

impl CaseRow {
    pub fn new(host: &str, summary: &CaseSummary) -> Self {
        let case = summary.case;
        Self {
            id: case.id(),
            benchmark: case.benchmark(),
            workload: case.workload.clone(),
            axes: case.axes.clone(),
            engine: case.engine.clone(),
            host: host.to_owned(),
            device: case.device.as_ref().map(|device| device.name.clone()),
            device_kind: case.device.as_ref().map(|device| device.kind),
            status: summary.status,
            // A case with no answer was checked against nothing, whatever the plan was.
            checked: if summary.status.has_answer() || summary.status == Status::Wrong {
                case.checked
            } else {
                Checked::None
            },
            reason: summary.reason.clone(),
            earlier_run: None,
            metrics: summary.metrics.clone(),
            latency_while_wrong: summary.latency_while_wrong.clone(),
            roofline: BTreeMap::new(),
            evidence: summary.evidence.clone(),
        }
    }

    /// With no metrics yet.
    pub fn imported(benchmark: &str, host: &str) -> Self {
        Self {
            id: benchmark.to_owned(),
            benchmark: benchmark.to_owned(),
            workload: benchmark.to_owned(),
            axes: Axes::new(),
            engine: String::new(),
            host: host.to_owned(),
            device: None,
            device_kind: None,
            status: Status::Measured,
            checked: Checked::None,
            reason: None,
            earlier_run: None,
            metrics: BTreeMap::new(),
            latency_while_wrong: None,
            roofline: BTreeMap::new(),
            evidence: Evidence::default(),
        }
    }

    /// The engine, with the device's number if that is not its first.
    pub fn engine_label(&self) -> &str {
        CaseId::parse(&self.id).map_or(&self.engine, |id| id.engine_label)
    }

    /// The label, and a warning if the device only imitates a GPU.
    pub fn engine_title(&self) -> String {
        let label = self.engine_label();
        let warning = if self.device_kind == Some(DeviceKind::Software) {
            " (software)"
        } else {
            ""
        };
        format!("{label}{warning}")
    }
}

/// `None` unless at least two of the cases have the metric, and it has a direction.
pub fn fastest<'a>(cases: &[&'a CaseRow], metric: &str) -> Option<Fastest<'a>> {
    let cost = |case: &&'a CaseRow| {
        let estimate = case.metrics.get(metric)?;
        let (value, interval) = match estimate.direction {
            Direction::LowerIsBetter => (estimate.value, estimate.interval),
            Direction::HigherIsBetter => (
                -estimate.value,
                estimate.interval.map(|(low, high)| (-high, -low)),
            ),
            Direction::Neither => return None,
        };
        Some((*case, value, interval))
    };
    let mut ranked: Vec<_> = cases.iter().filter_map(cost).collect();
    ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
    let &[(best, _, interval), _, ..] = ranked.as_slice() else {
        return None;
    };
    let (Some((_, reach)), true) = (
        interval,
        ranked.iter().all(|(.., interval)| interval.is_some()),
    ) else {
        return Some(Fastest::Unsure(best));
    };
    ranked.retain(|(.., interval)| interval.is_some_and(|(low, _)| low <= reach));
    Some(match ranked.len() {
        1 => Fastest::Alone(best),
        _ => Fastest::Tie(ranked.into_iter().map(|(case, ..)| case).collect()),
    })
}
