//! Google Benchmark's `--benchmark_format=json`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use benchlab_record::{Direction, metric};
use serde::Deserialize;
use serde_json::Value;

use super::Format;
use crate::findings::{CPU_TIME, Findings, Subject};
use crate::reading::Reading;
use crate::source::Source;
use crate::spelling::{direction, unit::Unit};

pub(super) const FORMAT: Format = Format {
    name: "google-benchmark",
    recognises: |source| {
        source.has_keys(&["benchmarks", "context"]) || source.has_keys(&["benchmarks", "real_time"])
    },
    read,
};

/// Fields of a row that are not counters.
const BOOKKEEPING: [&str; 7] = [
    "label",
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
];

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    context: Machine,
    benchmarks: Vec<Row>,
}

#[derive(Default, Deserialize)]
struct Machine {
    date: Option<String>,
    host_name: Option<String>,
}

#[derive(Deserialize)]
struct Row {
    name: String,
    run_name: Option<String>,
    aggregate_name: Option<String>,
    time_unit: Option<String>,
    #[serde(default)]
    error_occurred: bool,
    #[serde(default)]
    skipped: bool,
    error_message: Option<String>,
    /// The two times and the user's counters.
    #[serde(flatten)]
    numbers: BTreeMap<String, Value>,
}

fn read(source: &Source, findings: &mut Findings) -> Result<()> {
    for mut document in source.objects::<Document>()? {
        name_old_aggregates(&mut document.benchmarks);
        let time = findings.time(document.context.date.as_deref());
        let mut by_name: BTreeMap<&str, Vec<&Row>> = BTreeMap::new();
        for row in &document.benchmarks {
            if row.numbers.contains_key("big_o") || row.numbers.contains_key("rms") {
                findings.leave("fits of complexity", &row.name);
            } else {
                let name = row.run_name.as_ref().unwrap_or(&row.name);
                by_name.entry(name).or_default().push(row);
            }
        }
        for (name, rows) in by_name {
            let subject = Subject {
                time,
                node: document.context.host_name.clone(),
                ..Subject::named(name)
            };
            add_benchmark(&subject, &rows, findings).with_context(|| format!("`{name}`"))?;
        }
    }
    Ok(())
}

/// Before `run_name`, only a suffix marked an aggregate, and `_stddev` always came with it.
fn name_old_aggregates(rows: &mut [Row]) {
    let stems = rows
        .iter()
        .filter_map(|row| row.name.strip_suffix("_stddev"));
    let repeated: BTreeSet<_> = stems.map(str::to_owned).collect();
    for row in rows.iter_mut().filter(|row| row.run_name.is_none()) {
        if let Some((stem, suffix)) = row.name.rsplit_once('_')
            && ["mean", "median", "stddev", "cv"].contains(&suffix)
            && repeated.contains(stem)
        {
            row.run_name = Some(stem.to_owned());
            row.aggregate_name = Some(suffix.to_owned());
        }
    }
}

fn add_benchmark(subject: &Subject, rows: &[&Row], findings: &mut Findings) -> Result<()> {
    if let Some(row) = rows.iter().find(|row| row.error_occurred) {
        findings.add_failure(
            subject,
            row.error_message.as_deref().unwrap_or("no reason given"),
        );
        return Ok(());
    }
    if rows.iter().any(|row| row.skipped) {
        findings.skip(subject);
        return Ok(());
    }
    let repetitions: Vec<_> = rows
        .iter()
        .filter(|row| row.aggregate_name.is_none())
        .collect();
    let aggregates: HashMap<_, _> = (rows.iter())
        .filter_map(|row| Some((row.aggregate_name.as_deref()?, row)))
        .collect();
    let keys: BTreeSet<_> = rows.iter().flat_map(|row| row.numbers.keys()).collect();
    let time_unit = Unit::new(rows[0].time_unit.as_deref().unwrap_or("ns"));
    ensure!(
        time_unit.metric() == metric::LATENCY,
        "`{}` is not a unit of time",
        time_unit.name
    );
    let is_timed = |row: &&Row| {
        row.numbers
            .get("real_time")
            .and_then(super::number_of)
            .is_some()
    };
    if !repetitions.iter().copied().all(is_timed) || !rows.iter().any(is_timed) {
        findings.add_failure(subject, "its real_time is missing or not a number");
        return Ok(());
    }
    for key in keys
        .into_iter()
        .filter(|key| !BOOKKEEPING.contains(&key.as_str()))
    {
        let number = |row: &&Row| super::number_of(row.numbers.get(key)?);
        let aggregate = |name| aggregates.get(name).and_then(|row| number(row));
        let samples: Vec<_> = repetitions.iter().filter_map(|row| number(row)).collect();
        let (name, unit) = meaning(key, &time_unit);
        let reading = Reading::of_samples(name, &unit, samples).or_else(|| {
            Some(Reading::new(
                name,
                &unit,
                aggregate("median").or(aggregate("mean"))?,
            ))
        });
        let is_null = |row: &&Row| row.numbers.get(key).is_some_and(Value::is_null);
        let broken = || {
            let is_broken = unit.is_judged() && rows.iter().any(is_null);
            is_broken.then(|| Reading::new(name, &unit, f64::NAN))
        };
        let Some(reading) = reading.or_else(broken) else {
            continue;
        };
        let mean = aggregate("mean").filter(|_| name == metric::LATENCY);
        findings.add(subject, reading.with_mean(mean))?;
    }
    Ok(())
}

fn meaning<'a>(key: &'a str, time_unit: &Unit) -> (&'a str, Unit) {
    match key {
        "real_time" => (metric::LATENCY, time_unit.clone()),
        "cpu_time" => (CPU_TIME, time_unit.clone()),
        "items_per_second" => (metric::THROUGHPUT, Unit::new("items/s")),
        "bytes_per_second" => ("bandwidth", Unit::new("bytes/s")),
        "allocs_per_iter" => ("allocations", Unit::cost()),
        "max_bytes_used" => (metric::PEAK_MEMORY, Unit::new("bytes")),
        // The file does not say which way is better for a user's counter, but its name may.
        _ if direction::suggested_by(key).is_some() => (key, Unit::new("")),
        _ => (key, Unit::new("").towards(Direction::Neither)),
    }
}
