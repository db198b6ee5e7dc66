//! Checks the times that an engine in another process reports against this process's clock.

use std::time::{Duration, Instant};

use benchlab_engine::{EngineError, Result, SelfTimed};

use super::stopping::LONGEST_BURST;

/// The least share of a burst, less the allowances below, that its samples must account for.
const LEAST_SHARE: f64 = 0.8;
/// The allowance for one request and its reply.
const ROUND_TRIP: Duration = Duration::from_millis(1);
/// The allowance for reading the clock, and for writing and parsing one sample.
const PER_SAMPLE: Duration = Duration::from_micros(2);
/// This many full-length bursts in a row with time missing are no accident of scheduling.
const MOST_SHORTFALLS: u32 = 3;

/// The samples of one request, and how long the request took by our clock.
pub(crate) struct Burst {
    pub samples: Vec<Duration>,
    pub elapsed: Duration,
}

impl Burst {
    pub(crate) fn take(
        timer: &mut dyn SelfTimed,
        first_set: usize,
        count: usize,
        calls: u64,
    ) -> Result<Self> {
        let start = Instant::now();
        let samples = timer.time(first_set, count, calls)?;
        let elapsed = start.elapsed();
        if samples.len() != count {
            return Err(EngineError::Misbehaved(format!(
                "the engine gave {} samples when asked for {count}",
                samples.len()
            )));
        }
        let burst = Self { samples, elapsed };
        within(burst.total(), elapsed).map(|_| burst)
    }

    fn total(&self) -> Duration {
        let samples = self.samples.iter().copied();
        samples.fold(Duration::ZERO, Duration::saturating_add)
    }

    fn is_accounted_for(&self) -> bool {
        let allowance = ROUND_TRIP + PER_SAMPLE * self.samples.len() as u32;
        self.total() >= self.elapsed.saturating_sub(allowance).mul_f64(LEAST_SHARE)
    }
}

/// Gives `count` samples from a burst whose time they account for. A busy machine can delay a
/// reply, so a burst with time missing is dropped and taken again, at twice the length.
pub(super) fn accounted_samples(
    count: usize,
    mut take: impl FnMut(usize) -> Result<Burst>,
) -> Result<Vec<Duration>> {
    let (mut length, mut shortfalls) = (count, 0);
    loop {
        let mut burst = take(length)?;
        if burst.is_accounted_for() {
            burst.samples.truncate(count);
            return Ok(burst.samples);
        }
        if burst.elapsed < LONGEST_BURST {
            length *= 2;
            continue;
        }
        shortfalls += 1;
        if shortfalls == MOST_SHORTFALLS {
            return Err(mismatch(burst.total(), burst.elapsed));
        }
    }
}

/// Accepts a reported time that fits in the time that passed. Two clocks may differ a little.
pub(crate) fn within(reported: Duration, elapsed: Duration) -> Result<Duration> {
    if reported > elapsed.mul_f64(1.01) {
        return Err(mismatch(reported, elapsed));
    }
    Ok(reported)
}

fn mismatch(reported: Duration, elapsed: Duration) -> EngineError {
    EngineError::Misbehaved(format!(
        "the engine's own times are false: it reported {reported:.1?} for work that took \
        {elapsed:.1?} by the runner's clock"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ten samples of calls that take 1 ms, are reported as `reported`, and arrive after `delay`.
    fn sample(reported: Duration, delay: Duration) -> Result<Vec<Duration>> {
        accounted_samples(10, |count| {
            Ok(Burst {
                samples: vec![reported; count],
                elapsed: Duration::from_millis(count as u64) + delay,
            })
        })
    }

    #[test]
    fn late_replies_are_not_lies_and_short_times_are() {
        let call = Duration::from_millis(1);
        for delay in [0, 5, 40].map(Duration::from_millis) {
            assert_eq!(sample(call, delay).unwrap(), [call; 10]);
            assert!(sample(call * 2 / 3, delay).is_err());
        }
    }
}
