//! hyperfine's `--export-json`, in the layouts of versions 1 and 2.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use benchlab_record::{Direction, metric};
use serde::Deserialize;
use serde_json::Value;

use super::Format;
use crate::findings::{Findings, Subject};
use crate::reading::Reading;
use crate::repeats::Run;
use crate::source::Source;
use crate::spelling::unit::Unit;
use crate::{ImportFacts, Omission};

pub(super) const FORMAT: Format = Format {
    name: "hyperfine",
    recognises: |source| {
        let has = |key| source.has_keys(&["results", "command", key]);
        has("mean") || has("times") || has("measurements")
    },
    read,
};

const WALL_CLOCK: &str = "time_wall_clock";

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    metadata: Value,
    results: Vec<Command>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Command {
    command: String,
    name: Option<String>,
    parameters: BTreeMap<String, Value>,
    // Version 1.
    mean: Option<f64>,
    median: Option<f64>,
    user: Option<f64>,
    system: Option<f64>,
    times: Option<Vec<f64>>,
    memory_usage_byte: Option<Vec<f64>>,
    /// Null where a signal ended the command.
    exit_codes: Vec<Value>,
    // Version 2.
    measurements: Vec<BTreeMap<String, Value>>,
    summary: Value,
}

fn read(source: &Source, findings: &mut Findings) -> Result<()> {
    for mut document in source.objects::<Document>()? {
        let shared = Subject {
            time: findings.time(document.metadata["start_time"].as_str()),
            // hyperfine stops at a command that fails, and has exported those before it.
            facts: ImportFacts::omitting(Omission::Doubt),
            ..Subject::default()
        };
        drop_inherited_memory(&mut document.results, findings);
        let mut run = Run::default();
        for command in &document.results {
            let subject = shared.renamed(&command.name());
            command
                .add(&subject, &mut run, findings)
                .with_context(|| format!("`{}`", subject.benchmark))?;
        }
        run.finish(findings)?;
    }
    Ok(())
}

/// hyperfine 1 reports the most memory that any command has used so far, and zero on Windows. A
/// figure is the command's own only if it is not that of an earlier command.
fn drop_inherited_memory(commands: &mut [Command], findings: &mut Findings) {
    let mut most = 0.0;
    for command in commands {
        let Some(sizes) = &command.memory_usage_byte else {
            continue;
        };
        let is_inherited = sizes.contains(&most);
        most = sizes.iter().copied().fold(most, f64::max);
        if is_inherited {
            command.memory_usage_byte = None;
            findings.leave(
                "memory figures that are zero, or an earlier command's",
                &command.name(),
            );
        }
    }
}

/// Whether `text` has `value`, and not as a part of a longer number.
fn shows(text: &str, value: &str) -> bool {
    let is_digit = |letter: char| letter.is_ascii_digit();
    text.match_indices(value).any(|(start, _)| {
        let (before, after) = (&text[..start], &text[start + value.len()..]);
        let is_within_number = before.trim_end_matches('.').ends_with(is_digit)
            || after.trim_start_matches('.').starts_with(is_digit);
        !(is_within_number && value.starts_with(is_digit))
    })
}

impl Command {
    /// A parameter that only `--prepare` uses leaves no trace in the command, and so is added.
    fn name(&self) -> String {
        let label = self.name.as_ref().unwrap_or(&self.command);
        let mut name = label.clone();
        for (parameter, value) in &self.parameters {
            let value = super::text_of(value);
            if !shows(label, &value) {
                name += &format!(" {parameter}={value}");
            }
        }
        name
    }

    fn add(&self, subject: &Subject, run: &mut Run, findings: &mut Findings) -> Result<()> {
        let seconds = Unit::new("s");
        let mean = self.mean.or(self.summary[WALL_CLOCK]["mean"].as_f64());
        let median = self.median.or(self.summary[WALL_CLOCK]["median"].as_f64());
        let times = self
            .times
            .clone()
            .unwrap_or_else(|| self.samples(WALL_CLOCK));
        let wall = Reading::of_samples(metric::LATENCY, &seconds, times)
            .or_else(|| Some(Reading::new(metric::LATENCY, &seconds, median.or(mean)?)))
            .context("it has no times")?
            .with_mean(mean);
        if let Some(reason) = self.failure() {
            findings.add_failure(subject, &reason);
            // How long it took to fail is kept, apart from the times of commands that worked.
            run.add(subject, wall.set_apart("time-to-failure"));
            return Ok(());
        }
        run.add(subject, wall);
        let (bytes, count) = (Unit::new("bytes"), Unit::cost());
        let cpu = seconds.clone().towards(Direction::Neither);
        let one = |mean: Option<f64>| mean.map(|mean| vec![mean]);
        for (name, unit, key, first_layout) in [
            ("user-time", &cpu, "time_user", one(self.user)),
            ("system-time", &cpu, "time_system", one(self.system)),
            (
                metric::PEAK_MEMORY,
                &bytes,
                "memory_peak_resident",
                self.memory_usage_byte.clone(),
            ),
            ("cycles", &count, "cpu_cycles", None),
            ("instructions", &count, "instructions", None),
        ] {
            let samples = first_layout.unwrap_or_else(|| self.samples(key));
            if let Some(reading) = Reading::of_samples(name, unit, samples) {
                run.add(subject, reading);
            }
        }
        Ok(())
    }

    fn samples(&self, key: &str) -> Vec<f64> {
        let runs = self.measurements.iter();
        runs.filter_map(|run| run.get(key)?["value"].as_f64())
            .collect()
    }

    fn failure(&self) -> Option<String> {
        let second_layout = self
            .measurements
            .iter()
            .filter_map(|run| run.get("exit_code"));
        let codes: Vec<_> = self.exit_codes.iter().chain(second_layout).collect();
        let failed: Vec<_> = codes
            .iter()
            .filter(|code| code.as_f64() != Some(0.0))
            .collect();
        let ending = match failed.first()? {
            Value::Null => "a signal".to_owned(),
            code => format!("exit code {code}"),
        };
        Some(format!(
            "{} of {} runs ended with {ending}",
            failed.len(),
            codes.len()
        ))
    }
}
