//! The further samples that budgets on percentiles need.

use std::time::Duration;

use benchlab_engine::{Device, DeviceKind, Result};
use benchlab_record::{Budget, Measurement, Stop, Tail, metric};

use super::{Clock, burst, sample, stopping};
use crate::plan::{Job, Sampling};

/// A case's budgets on percentiles.
pub struct Tails(Vec<Budget>);

impl Tails {
    pub fn of(job: &Job, engine: &str, device: &Device) -> Self {
        let mut budgets = job
            .case(engine, None, benchlab_record::Checked::None)
            .budgets;
        budgets.retain(|budget| !budget.only_on_gpu || device.kind == DeviceKind::Gpu);
        Self(budgets)
    }

    /// A device's clock may give the mean of several launches, which has no tail.
    pub fn iter(&self) -> impl Iterator<Item = Tail<'_>> {
        let tails = self.0.iter().filter_map(Budget::tail);
        tails.filter(|tail| tail.sampled != metric::DEVICE_TIME)
    }

    /// Samples the latency as usual, and then until each percentile is known or clearly over its
    /// budget. `others` gives the metrics that so many of the latest calls have shown, such as the
    /// times between tokens.
    pub(crate) fn sample_latency(
        &self,
        clock: &mut dyn Clock,
        call: Duration,
        sampling: &Sampling,
        others: &dyn Fn(usize) -> Vec<Measurement>,
        pause: &mut dyn FnMut() -> bool,
    ) -> Result<Measurement> {
        let mut latency = sample(metric::LATENCY, clock, call, sampling, pause)?;
        let lacking = |latency: &Measurement| {
            let each = self.iter().filter_map(|tail| {
                if tail.sampled == latency.metric {
                    return Some(tail.samples_lacking(&latency.samples));
                }
                Some(tail.samples_lacking(&tail.source(&others(latency.samples.len()))?.samples))
            });
            each.max().unwrap_or(0)
        };
        let last = latency.samples.last().copied().unwrap_or_default();
        let mut cost = Duration::from_nanos(last as u64);
        while let count @ 1.. = lacking(&latency) {
            // Short bursts at first, so that a broken budget is soon seen.
            let count = count
                .min(latency.samples.len() / 4 + 1)
                .min(stopping::samples_in(stopping::LONGEST_BURST, cost));
            cost = burst(clock, count, &mut latency, pause)?;
            latency.stop = Some(Stop::Percentile);
        }
        Ok(latency)
    }
}

#[cfg(test)]
mod tests {
    use benchlab_record::Limit;

    use super::*;

    #[test]
    fn streams_go_on_until_their_gaps_settle_the_budget() {
        let streams_taken = |gap: f64| {
            let tails = Tails(vec![Budget {
                metric: "gap.p99".into(),
                limit: Limit::Max(10.0),
                only_on_gpu: false,
            }]);
            let mut clock = |count, samples: &mut Vec<f64>| {
                samples.extend(vec![1.0; count]);
                Ok(())
            };
            let hurried = Sampling {
                time_budget: Duration::ZERO,
                warm_up_budget: Duration::ZERO,
                ..Sampling::default()
            };
            let ten_each = |streams| vec![Measurement::nanoseconds("gap", vec![gap; 10 * streams])];
            let latency =
                tails.sample_latency(&mut clock, Duration::ZERO, &hurried, &ten_each, &mut || {
                    false
                });
            latency.unwrap().samples.len()
        };
        assert!((46..60).contains(&streams_taken(1.0)));
        assert_eq!(streams_taken(20.0), 3);
    }
}
