//! Warm-up, then samples in bursts until the stopping rule is met.

pub(crate) mod self_timed;
mod stopping;
mod tails;

use std::time::{Duration, Instant};

use benchlab_engine::{Instance, Result};
use benchlab_record::statistics::median_in_place;
use benchlab_record::{Measurement, Stop};

use crate::plan::Sampling;
use self_timed::Burst;
pub use tails::Tails;

/// About a hundred times what reading the clock costs and resolves.
const SHORTEST_SAMPLE: Duration = Duration::from_micros(2);
/// A window that beats the best before it by less than this is no longer warming up.
const STEADY: f64 = 0.99;

/// Something to time, such as whole calls by the host's clock or launches by the device's.
pub trait Clock {
    /// Appends up to `count` samples, in nanoseconds a call.
    fn take(&mut self, count: usize, samples: &mut Vec<f64>) -> Result<()>;

    /// Lets the clock batch calls as short as this, and returns how many now make a sample.
    fn batch(&mut self, _call: Duration) -> u32 {
        1
    }
}

/// Whole calls, by the host's clock, which an engine in another process reads itself. Input sets take turns.
pub struct HostClock<'a> {
    instance: &'a mut dyn Instance,
    sets: usize,
    /// The set of the latest call.
    pub set: usize,
    /// Whether very short calls may be timed several at once, which hides their tail.
    pub may_batch: bool,
    calls_per_sample: u32,
}

/// Takes samples between which `pause` may do what must stay off the clock; it returns whether
/// the burst before it was disturbed. `call` is a first guess at the time of one call.
pub fn sample(
    metric: &str,
    clock: &mut dyn Clock,
    call: Duration,
    sampling: &Sampling,
    pause: &mut dyn FnMut() -> bool,
) -> Result<Measurement> {
    let mut measurement = Measurement::nanoseconds(metric, Vec::new());
    let (typical, mut cost) = warm_up(clock, call, sampling.warm_up_budget, pause)?;
    measurement.calls_per_sample = clock.batch(typical);
    cost *= measurement.calls_per_sample;

    let start = Instant::now();
    let mut attempts = 0;
    let stop: Stop = loop {
        let taken = measurement.samples.len();
        let count = stopping::next_burst(sampling, taken, start.elapsed(), cost);
        cost = burst(clock, count, &mut measurement, pause)?;
        attempts += count;
        if let Some(stop) =
            stopping::should_stop(sampling, &measurement.samples, attempts, start.elapsed())
        {
            break stop;
        }
    };
    measurement.stop = Some(stop);
    Ok(measurement)
}

/// Adds up to `count` samples, and returns what taking one of them cost.
fn burst(
    clock: &mut dyn Clock,
    count: usize,
    measurement: &mut Measurement,
    pause: &mut dyn FnMut() -> bool,
) -> Result<Duration> {
    let (before, start) = (measurement.samples.len(), Instant::now());
    clock.take(count, &mut measurement.samples)?;
    let cost = start.elapsed() / count as u32;
    if pause() {
        let taken = before as u32..measurement.samples.len() as u32;
        measurement.disturbed.extend(taken);
    }
    Ok(cost)
}

/// Runs windows of calls until two in a row are no faster, and returns a call's typical time and
/// what taking a sample of it costs. A call longer than the budget has been its own warm-up.
fn warm_up(
    clock: &mut dyn Clock,
    call: Duration,
    budget: Duration,
    pause: &mut dyn FnMut() -> bool,
) -> Result<(Duration, Duration)> {
    let (start, window) = (Instant::now(), (budget / 12).min(stopping::LONGEST_BURST));
    let (mut typical, mut cost) = (call, call);
    let (mut best, mut steady_windows) = (f64::INFINITY, 0);
    let mut samples = Vec::new();
    while steady_windows < 2 && start.elapsed() + cost < budget {
        let (count, window_start) = (stopping::samples_in(window, cost), Instant::now());
        samples.clear();
        clock.take(count, &mut samples)?;
        let spent = window_start.elapsed();
        cost = spent / count as u32;
        pause();
        let Some(median) = median_in_place(&mut samples) else {
            break;
        };
        // A window that a poor guess made too short proves nothing.
        let is_steady =
            median > best * STEADY && (spent > window / 2 || count == stopping::SAMPLE_LIMIT);
        steady_windows = if is_steady { steady_windows + 1 } else { 0 };
        best = best.min(median);
        typical = Duration::from_nanos(median as u64);
    }
    Ok((typical, cost))
}

impl<'a> HostClock<'a> {
    pub fn new(instance: &'a mut dyn Instance, sets: usize) -> Self {
        Self {
            instance,
            sets,
            set: sets - 1,
            may_batch: true,
            calls_per_sample: 1,
        }
    }

    /// The timed region.
    pub fn time(&mut self, calls: u64) -> Result<Duration> {
        if self.instance.self_timed().is_some() {
            return Ok(self.self_timed_burst(1, calls)?.samples[0]);
        }
        self.instance.reset()?;
        let start = Instant::now();
        for _ in 0..calls {
            self.set = if self.set + 1 == self.sets {
                0
            } else {
                self.set + 1
            };
            self.instance.run(self.set)?;
        }
        Ok(start.elapsed())
    }

    fn self_timed_burst(&mut self, count: usize, calls: u64) -> Result<Burst> {
        self.instance.reset()?;
        let first_set = (self.set + 1) % self.sets;
        self.set = (self.set + count * calls as usize) % self.sets;
        let timer = self.instance.self_timed().expect("the caller checked");
        Burst::take(timer, first_set, count, calls)
    }
}

impl Clock for HostClock<'_> {
    fn take(&mut self, count: usize, samples: &mut Vec<f64>) -> Result<()> {
        samples.reserve(count);
        if self.instance.self_timed().is_some() {
            let calls = self.calls_per_sample;
            let take = |count| self.self_timed_burst(count, calls.into());
            let times = self_timed::accounted_samples(count, take)?;
            samples.extend(
                times
                    .iter()
                    .map(|time| time.as_nanos() as f64 / f64::from(calls)),
            );
            return Ok(());
        }
        for _ in 0..count {
            let elapsed = self.time(self.calls_per_sample.into())?;
            samples.push(elapsed.as_nanos() as f64 / f64::from(self.calls_per_sample));
        }
        Ok(())
    }

    fn batch(&mut self, call: Duration) -> u32 {
        // Half as much again, because so short a call's time was mostly the clock's own.
        if self.may_batch && call < SHORTEST_SAMPLE {
            self.calls_per_sample = stopping::samples_in(SHORTEST_SAMPLE * 3 / 2, call) as u32;
        }
        self.calls_per_sample
    }
}

impl<F: FnMut(usize, &mut Vec<f64>) -> Result<()>> Clock for F {
    fn take(&mut self, count: usize, samples: &mut Vec<f64>) -> Result<()> {
        self(count, samples)
    }
}
