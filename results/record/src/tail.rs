//! A budget on a percentile, and what a sample can say about it.

use statrs::distribution::{Binomial, DiscreteCDF};

use crate::statistics::{percentile, samples_for_percentile};
use crate::{Budget, Limit, Measurement};

/// The chance that a percentile within its budget looks clearly broken. It is this small because
/// sampling asks again after every burst, and because slow calls come in clusters.
const FALSE_ALARM: f64 = 1e-5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tail<'a> {
    pub budget: &'a Budget,
    /// The metric whose samples it is a percentile of: `latency`, for `latency.p99`.
    pub sampled: &'a str,
    share: f64,
}

impl Budget {
    /// `None` unless its metric is a percentile.
    pub fn tail(&self) -> Option<Tail<'_>> {
        let (sampled, percent) = self.metric.split_once(".p")?;
        let share = percent.parse::<f64>().ok()? / 100.0;
        (share > 0.0 && share < 1.0).then_some(Tail {
            budget: self,
            sampled,
            share,
        })
    }
}

impl Tail<'_> {
    pub fn samples_needed(&self) -> usize {
        samples_for_percentile(self.share)
    }

    /// How many more samples a verdict may take.
    pub fn samples_lacking(&self, samples: &[f64]) -> usize {
        match self.breach(samples) {
            Some(_) => 0,
            None => self.samples_needed().saturating_sub(samples.len()),
        }
    }

    /// A lower confidence bound on the percentile, if even that is over the budget. A few
    /// samples can show this, long before they can give the percentile itself.
    pub fn breach(&self, samples: &[f64]) -> Option<f64> {
        let Limit::Max(limit) = self.budget.limit else {
            return None;
        };
        let count = samples.len() as u64;
        let beyond = Binomial::new(1.0 - self.share, count).ok()?;
        let rank = (0..count).find(|&rank| beyond.sf(rank) <= FALSE_ALARM)?;
        let slowest_first = |one: &f64, other: &f64| other.total_cmp(one);
        let mut samples = samples.to_vec();
        let (_, &mut bound, _) = samples.select_nth_unstable_by(rank as usize, slowest_first);
        (bound > limit).then_some(bound)
    }

    /// The measurement whose samples it is a percentile of.
    pub fn source<'m>(&self, measurements: &'m [Measurement]) -> Option<&'m Measurement> {
        measurements.iter().find(|one| one.metric == self.sampled)
    }

    pub fn is_in(&self, measurements: &[Measurement]) -> bool {
        (measurements.iter()).any(|one| one.metric == self.budget.metric)
    }

    /// Adds the percentile where it is missing and the samples support it, so that a budget can
    /// name one that is not reported otherwise, such as the 95th.
    pub fn add_to(&self, measurements: &mut Vec<Measurement>) {
        if !self.is_in(measurements)
            && let Some(source) = self.source(measurements)
            && let Some(value) = percentile(&source.samples, self.share)
        {
            let (name, unit) = (&self.budget.metric, &source.unit);
            measurements.push(Measurement::new(name, unit, source.direction, vec![value]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_most_ten(metric: &str) -> Budget {
        Budget {
            metric: metric.into(),
            limit: Limit::Max(10.0),
            only_on_gpu: false,
        }
    }

    #[test]
    fn sampling_goes_on_until_the_percentile_is_known_or_clearly_over() {
        for (metric, quick, slow, lacking) in [
            ("latency.p99", 8, 0, 451),
            ("latency.p99", 459, 0, 0),
            ("latency.p99", 0, 3, 0),
            ("latency.p99", 7, 1, 451),
            ("latency.p99", 40, 10, 0),
            ("latency.p99", 396, 4, 59),
            ("latency.p90", 0, 3, 41),
            ("latency.p90", 0, 6, 0),
            ("latency.p99.9", 459, 0, 4144),
        ] {
            let samples = [vec![1.0; quick], vec![20.0; slow]].concat();
            let budget = at_most_ten(metric);
            let found = budget.tail().unwrap().samples_lacking(&samples);
            assert_eq!(found, lacking, "{metric} of {quick} and {slow}");
        }
    }

    #[test]
    fn only_a_percentile_has_a_tail() {
        for metric in ["latency", "latency.cold", "latency.p100", "energy.peak"] {
            assert_eq!(at_most_ten(metric).tail(), None);
        }
    }
}
