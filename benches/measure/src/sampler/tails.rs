//! The further samples that budgets on percentiles need.

use std::time::Duration;

use benchlab_engine::{Device, DeviceKind, Result};
use benchlab_record::{Budget, Measurement, Stop, Tail, metric};

use super::{Clock, burst, stopping};
use crate::plan::Job;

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

    /// Samples on until each percentile is known or clearly over its budget. `others` gives the
    /// metrics that the same calls have shown, such as the times between tokens.
    pub fn complete(
        &self,
        latency: &mut Measurement,
        clock: &mut dyn Clock,
        others: &dyn Fn() -> Vec<Measurement>,
        pause: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        let lacking = |latency: &Measurement| {
            let each = self.iter().filter_map(|tail| {
                if tail.sampled == latency.metric {
                    return Some(tail.samples_lacking(&latency.samples));
                }
                Some(tail.samples_lacking(&tail.source(&others())?.samples))
            });
            each.max().unwrap_or(0)
        };
        let last = latency.samples.last().copied().unwrap_or_default();
        let mut cost = Duration::from_nanos(last as u64);
        while let count @ 1.. = lacking(latency) {
            // Short bursts at first, so that a broken budget is soon seen.
            let count = count
                .min(latency.samples.len() / 4 + 1)
                .min(stopping::samples_in(stopping::LONGEST_BURST, cost));
            cost = burst(clock, count, latency, pause)?;
            latency.stop = Some(Stop::Percentile);
        }
        Ok(())
    }
}
