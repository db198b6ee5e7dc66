//! The lab's own metrics for any engine that streams tokens.

mod timeline;

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use benchlab_engine::Instance;
use benchlab_engine::stream::{Counter, INPUT_TOKENS};
pub use benchlab_record::metric::TIME_BETWEEN_TOKENS;
use benchlab_record::statistics::percentile;
use benchlab_record::{Direction, Measurement, Metric};

pub use timeline::Timeline;

pub(crate) const PERCENTILES: [(&str, f64); 3] = [("p90", 0.9), ("p99", 0.99), ("p99.9", 0.999)];
const EXPECTED_CHUNKS: usize = 1024;

/// One stream, whether it reached its end or was abandoned.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observation {
    pub elapsed: Duration,
    pub timeline: Timeline,
    /// None for an abandoned stream, since an engine gives them only at the end.
    pub counters: Vec<Counter>,
}

/// Times one whole stream.
pub fn observe(instance: &mut dyn Instance, set: usize) -> benchlab_engine::Result<Observation> {
    observe_until(instance, set, |_| false)
}

/// Times one stream, and abandons it as soon as `is_enough` holds.
pub fn observe_until(
    instance: &mut dyn Instance,
    set: usize,
    mut is_enough: impl FnMut(&Timeline) -> bool,
) -> benchlab_engine::Result<Observation> {
    let mut timeline = Timeline::with_capacity(EXPECTED_CHUNKS);
    let start = Instant::now();
    let counters = instance.stream(set, &mut |chunk| {
        timeline.record(start.elapsed(), chunk);
        match is_enough(&timeline) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    })?;
    Ok(Observation {
        elapsed: start.elapsed(),
        timeline,
        counters,
    })
}

/// A stream adds a sample only to the metrics that it showed, and a metric with none is left out.
pub fn measurements(observations: &[Observation]) -> Vec<Measurement> {
    let each = |sample: fn(&Observation) -> Option<f64>| -> Vec<f64> {
        observations.iter().filter_map(sample).collect()
    };
    let first = each(|seen| Some(seen.timeline.time_to_first_token()?.as_nanos() as f64));
    let tokens = each(|seen| Some(seen.timeline.output_tokens() as f64));
    let timelines = observations.iter().map(|seen| &seen.timeline);
    let gaps: Vec<_> = timelines.flat_map(Timeline::times_between_tokens).collect();
    let tails = PERCENTILES.map(|(suffix, share)| {
        let samples = percentile(&gaps, share).into_iter().collect();
        Measurement::nanoseconds(&format!("{TIME_BETWEEN_TOKENS}.{suffix}"), samples)
    });

    let mut measurements = vec![
        Metric::TimeToFirstToken.measured(first),
        Metric::TokensPerSecond.measured(each(|seen| seen.timeline.tokens_per_second())),
        Metric::PromptTokensPerSecond.measured(each(Observation::prompt_rate)),
        Metric::TimeBetweenTokens.measured(gaps),
    ];
    measurements.extend(tails);
    measurements.push(Metric::OutputTokens.measured(tokens));
    measurements.retain(|measurement| !measurement.samples.is_empty());
    measurements.extend(counted(observations));
    measurements
}

impl Observation {
    fn prompt_rate(&self) -> Option<f64> {
        let mut counters = self.counters.iter();
        let tokens = counters.find(|counter| counter.name == INPUT_TOKENS)?.value;
        let wait = self.timeline.time_to_first_token()?;
        (!wait.is_zero()).then(|| tokens / wait.as_secs_f64())
    }
}

/// No gate judges an engine's counters by history: they restate what the lab's clock measures.
fn counted(observations: &[Observation]) -> Vec<Measurement> {
    let mut measurements = Vec::<Measurement>::new();
    for &Counter { name, unit, value } in observations.iter().flat_map(|seen| &seen.counters) {
        match measurements.iter_mut().find(|known| known.metric == name) {
            Some(known) => known.samples.push(value),
            None => measurements.push(Measurement::new(
                name,
                unit,
                Direction::Neither,
                vec![value],
            )),
        }
    }
    measurements
}

#[cfg(test)]
mod tests {
    use benchlab_record::metric::*;

    use benchlab_engine::stream::{Chunk, DECODING_TIME};

    use super::*;

    /// Milliseconds and tokens of each chunk, after an echo of the prompt.
    fn stream(chunks: impl IntoIterator<Item = (u64, usize)>) -> Observation {
        let mut seen = Observation::default();
        for (index, (at, tokens)) in [(1, 9)].into_iter().chain(chunks).enumerate() {
            let chunk = Chunk {
                tokens,
                is_prompt: index == 0,
                bytes: &[],
            };
            seen.timeline.record(Duration::from_millis(at), chunk);
        }
        seen
    }

    fn samples(observations: &[Observation], metric: &str) -> Option<Vec<f64>> {
        let mut all = measurements(observations).into_iter();
        Some(all.find(|found| found.metric == metric)?.samples)
    }

    #[test]
    fn the_rate_starts_after_the_first_chunk_with_a_token() {
        let seen = [stream([(40, 0), (100, 2), (150, 1), (300, 3), (900, 0)])];
        assert_eq!(samples(&seen, TIME_TO_FIRST_TOKEN), Some(vec![100e6]));
        assert_eq!(samples(&seen, TOKENS_PER_SECOND), Some(vec![20.0]));
        assert_eq!(samples(&seen, TIME_BETWEEN_TOKENS), Some(vec![50e6, 50e6]));
        assert_eq!(samples(&seen, OUTPUT_TOKENS), Some(vec![6.0]));
    }

    #[test]
    fn what_a_stream_did_not_show_is_absent() {
        assert_eq!(samples(&[stream([(100, 4)])], TOKENS_PER_SECOND), None);
        assert_eq!(samples(&[stream([])], TIME_TO_FIRST_TOKEN), None);
        assert_eq!(samples(&[stream([])], OUTPUT_TOKENS), Some(vec![0.0]));
    }

    #[test]
    fn an_abandoned_stream_counts_as_a_run_but_has_no_counters() {
        let abandoned = stream([(10, 1), (20, 1)]);
        let mut finished = abandoned.clone();
        finished.counters = vec![
            Counter::time(DECODING_TIME, Duration::from_millis(10)),
            Counter::count(INPUT_TOKENS, "tokens", 2),
        ];
        let seen = [finished, abandoned];
        assert_eq!(samples(&seen, TIME_TO_FIRST_TOKEN), Some(vec![10e6; 2]));
        assert_eq!(samples(&seen, TOKENS_PER_SECOND), Some(vec![100.0; 2]));
        assert_eq!(samples(&seen, OUTPUT_TOKENS), Some(vec![2.0; 2]));
        assert_eq!(samples(&seen, DECODING_TIME), Some(vec![10e6]));
        assert_eq!(samples(&seen, INPUT_TOKENS), Some(vec![2.0]));
        assert_eq!(samples(&seen, PROMPT_TOKENS_PER_SECOND), Some(vec![200.0]));
    }

    #[test]
    fn a_percentile_appears_only_with_enough_gaps() {
        let even = |gaps: u64| [stream((0..=gaps).map(|index| (10 + index, 1)))];
        assert_eq!(samples(&even(43), "time-between-tokens.p90"), None);
        assert_eq!(
            samples(&even(44), "time-between-tokens.p90"),
            Some(vec![1e6])
        );
        assert_eq!(samples(&even(44), "time-between-tokens.p99"), None);
    }
}
