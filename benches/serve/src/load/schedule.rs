//! When each request is due. The schedule never looks at replies, so a stall cannot thin it out.

use std::time::Duration;

use benchlab_measure::mix::Arrivals;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Gives times since the start.
pub(super) struct Schedule {
    rate: f64,
    /// For Poisson arrivals.
    random: Option<Xoshiro256PlusPlus>,
    left: usize,
    /// In units of the mean gap, in which even arrivals are whole numbers and so never drift.
    position: f64,
}

impl Schedule {
    /// A closed loop has none.
    pub(super) fn new(arrivals: Arrivals, duration: Duration, seed: u64) -> Option<Self> {
        let rate = arrivals.rate()?;
        let is_random = matches!(arrivals, Arrivals::Poisson(_));
        Some(Self {
            rate,
            random: is_random.then(|| Xoshiro256PlusPlus::seed_from_u64(seed)),
            left: (rate * duration.as_secs_f64()).ceil() as usize,
            position: 0.0,
        })
    }
}

impl Iterator for Schedule {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        self.left = self.left.checked_sub(1)?;
        let exponential = |random: &mut Xoshiro256PlusPlus| -(1.0 - random.random::<f64>()).ln();
        self.position += self.random.as_mut().map_or(1.0, exponential);
        Some(Duration::from_secs_f64(self.position / self.rate))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Schedule {}

#[cfg(test)]
mod tests {
    use super::*;

    fn gaps(arrivals: Arrivals, seed: u64) -> Vec<f64> {
        let schedule = Schedule::new(arrivals, Duration::from_secs(100), seed).unwrap();
        let times: Vec<_> = [Duration::ZERO].into_iter().chain(schedule).collect();
        times
            .windows(2)
            .map(|pair| (pair[1] - pair[0]).as_secs_f64())
            .collect()
    }

    #[test]
    fn constant_arrivals_are_evenly_spaced() {
        let gaps = gaps(Arrivals::Constant(200.0), 1);
        assert_eq!(gaps.len(), 20_000);
        assert!(gaps.iter().all(|gap| (gap - 0.005).abs() < 1e-8));
    }

    #[test]
    fn poisson_gaps_are_exponential_and_follow_the_seed() {
        let drawn = gaps(Arrivals::Poisson(200.0), 1);
        for means in [0.1_f64, 1.0, 3.0] {
            let longer = drawn.iter().filter(|&&gap| gap > means * 0.005).count();
            assert!(
                (longer as f64 / 20_000.0 - (-means).exp()).abs() < 0.01,
                "{means}"
            );
        }
        assert_eq!(drawn, gaps(Arrivals::Poisson(200.0), 1));
        assert_ne!(drawn, gaps(Arrivals::Poisson(200.0), 2));
    }
}
