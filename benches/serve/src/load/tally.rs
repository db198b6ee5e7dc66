//! What one model's requests came to in one stretch. Its size does not grow with their number.

use std::time::Duration;

use benchlab_measure::stream::{self, Observation};
use benchlab_record::statistics::supports_percentile;
use benchlab_record::{Direction, Evidence, Finding, FindingResult, Measurement, Outcome, metric};
use hdrhistogram::Histogram;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::names::{ERRORS, GENERATOR_LAG, RATE_UNIT, REQUESTS};

const NO_ERRORS: &str = "no-errors";
const TAILS: [(&str, f64); 3] = [("p90", 0.9), ("p99", 0.99), ("p99.9", 0.999)];
const KEPT_LATENCIES: usize = 1000;
const KEPT_STREAMS: usize = 200;

/// Only right replies have times.
pub struct Tally {
    /// In nanoseconds, from the moment that each request was due.
    pub latency: Histogram<u64>,
    /// How long after it was due, and had a free connection, each request was sent.
    pub lag: Histogram<u64>,
    pub errors: u64,
    pub first_error: Option<String>,
    /// Why the model cannot be measured any further.
    pub fault: Option<Outcome>,
    /// From the start to the last reply.
    pub elapsed: Duration,
    /// From the start to the last request's moment.
    pub last_due: Duration,
    first_token: Histogram<u64>,
    latencies: Reservoir<f64>,
    streams: Reservoir<Observation>,
}

/// A fair sample of fixed size.
struct Reservoir<T> {
    kept: Vec<(u64, T)>,
    capacity: usize,
    seen: u64,
    random: Xoshiro256PlusPlus,
}

impl Tally {
    pub(super) fn new() -> Self {
        let histogram = || Histogram::new(3).expect("three digits are within its range");
        Self {
            latency: histogram(),
            lag: histogram(),
            errors: 0,
            first_error: None,
            fault: None,
            elapsed: Duration::ZERO,
            last_due: Duration::ZERO,
            first_token: histogram(),
            latencies: Reservoir::new(KEPT_LATENCIES),
            streams: Reservoir::new(KEPT_STREAMS),
        }
    }

    /// Right replies a second.
    pub fn throughput(&self) -> f64 {
        self.latency.len() as f64 / self.elapsed.as_secs_f64()
    }

    pub(super) fn median(&self) -> f64 {
        self.latency.value_at_quantile(0.5) as f64
    }

    pub(super) fn add_reply(&mut self, reply: Observation) {
        record(&mut self.latency, reply.elapsed);
        self.latencies.offer(reply.elapsed.as_nanos() as f64);
        if let Some(wait) = reply.timeline.time_to_first_token() {
            record(&mut self.first_token, wait);
            self.streams.offer(reply);
        }
    }

    pub(super) fn add_lag(&mut self, lag: Duration) {
        record(&mut self.lag, lag);
    }

    pub(super) fn add_errors(&mut self, count: u64, reason: impl FnOnce() -> String) {
        self.errors += count;
        self.first_error.get_or_insert_with(reason);
    }

    /// For a tally with at least one reply. What is missing, and why, goes into `evidence`.
    pub(super) fn into_measurements(self, evidence: &mut Evidence) -> Vec<Measurement> {
        let count = |name, count: u64| {
            Measurement::new(name, "requests", Direction::Neither, vec![count as f64])
        };
        // The extremes and the generator's own delays are too noisy to judge by their history.
        let described = |name: &str, value: u64| Measurement {
            direction: Direction::Neither,
            ..Measurement::nanoseconds(name, vec![value as f64])
        };
        let mut measurements = vec![
            Measurement::new(
                metric::THROUGHPUT,
                RATE_UNIT,
                Direction::HigherIsBetter,
                vec![self.throughput()],
            ),
            Measurement::nanoseconds(&format!("{}.p50", metric::LATENCY), vec![self.median()]),
            described(&format!("{}.max", metric::LATENCY), self.latency.max()),
            count(REQUESTS, self.latency.len() + self.errors),
            count(ERRORS, self.errors),
        ];
        let timed = [
            (metric::LATENCY, &self.latency),
            (metric::TIME_TO_FIRST_TOKEN, &self.first_token),
        ];
        for (name, times) in timed.into_iter().filter(|(_, times)| !times.is_empty()) {
            for (suffix, share) in TAILS {
                let (name, count) = (format!("{name}.{suffix}"), times.len());
                if supports_percentile(count as usize, share) {
                    measurements.push(Measurement::nanoseconds(
                        &name,
                        vec![times.value_at_quantile(share) as f64],
                    ));
                } else {
                    evidence.absent.insert(
                        name,
                        format!("{count} replies are too few; raise `duration`"),
                    );
                }
            }
        }
        if !self.lag.is_empty() {
            measurements.push(described(GENERATOR_LAG, self.lag.value_at_quantile(0.5)));
            measurements.push(described(&format!("{GENERATOR_LAG}.max"), self.lag.max()));
        }
        evidence.findings.push(self.finding());
        measurements.push(Measurement::nanoseconds(
            metric::LATENCY,
            self.latencies.into_order(),
        ));
        measurements.extend(stream::measurements(&self.streams.into_order()));
        measurements
    }

    pub(super) fn finding(&self) -> Finding {
        let (errors, all) = (self.errors, self.latency.len() + self.errors);
        let (result, detail) = match &self.first_error {
            Some(first) => (
                FindingResult::Broken,
                format!("{errors} of {all} requests failed; the first: {first}"),
            ),
            None => (FindingResult::Held, "no request failed".into()),
        };
        Finding {
            name: NO_ERRORS.into(),
            result,
            detail,
        }
    }
}

impl<T> Reservoir<T> {
    fn new(capacity: usize) -> Self {
        Self {
            kept: Vec::new(),
            capacity,
            seen: 0,
            random: Xoshiro256PlusPlus::seed_from_u64(1),
        }
    }

    fn offer(&mut self, item: T) {
        self.seen += 1;
        if self.kept.len() < self.capacity {
            self.kept.push((self.seen, item));
        } else if let Some(place) = self
            .kept
            .get_mut(self.random.random_range(0..self.seen) as usize)
        {
            *place = (self.seen, item);
        }
    }

    fn into_order(mut self) -> Vec<T> {
        self.kept.sort_unstable_by_key(|(turn, _)| *turn);
        self.kept.into_iter().map(|(_, item)| item).collect()
    }
}

fn record(histogram: &mut Histogram<u64>, time: Duration) {
    (histogram.record(time.as_nanos() as u64)).expect("it grows to hold any time under a century");
}
