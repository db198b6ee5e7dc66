//! nvbench's `--json` and `--jsonbin`, before and since schema 1.0.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use benchlab_record::metric;
use serde_json::Value;

use super::Format;
use crate::findings::{Findings, Subject};
use crate::reading::Reading;
use crate::repeats::Run;
use crate::source::{Source, read_bytes};
use crate::spelling::unit::Unit;

pub(super) const FORMAT: Format = Format {
    name: "nvbench",
    recognises: |source| source.has_keys(&["benchmarks", "devices", "states"]),
    read,
};

/// A summary's tag, its name before there were tags, our metric and the unit.
const SUMMARIES: [(&str, &str, &str, &str); 8] = [
    (
        "nv/cold/time/gpu/mean",
        "Average GPU Time (Cold)",
        metric::DEVICE_TIME,
        "s",
    ),
    (
        "nv/cold/time/cpu/mean",
        "Average CPU Time (Cold)",
        metric::LATENCY,
        "s",
    ),
    (
        "nv/batch/time/gpu/mean",
        "Average GPU Time (Batch)",
        "device-time.batch",
        "s",
    ),
    (
        "nv/cold/bw/item_rate",
        "Element Throughput",
        metric::THROUGHPUT,
        "items/s",
    ),
    (
        "nv/cold/bw/global/bytes_per_second",
        "Average Global Memory Throughput",
        "bandwidth",
        "bytes/s",
    ),
    ("nv/cpu_only/time/cpu/mean", "", metric::LATENCY, "s"),
    (
        "nv/cpu_only/bw/item_rate",
        "",
        metric::THROUGHPUT,
        "items/s",
    ),
    (
        "nv/cpu_only/bw/global/bytes_per_second",
        "",
        "bandwidth",
        "bytes/s",
    ),
];
const SAMPLES: &str = "nv/json/bin:nv/cold/sample_times";

fn read(source: &Source, findings: &mut Findings) -> Result<()> {
    for document in source.objects::<Value>()? {
        let devices: HashMap<_, _> = members(&document["devices"], "name")
            .map(|(name, device)| (device["id"].as_i64(), name))
            .collect();
        let mut run = Run::default();
        for (benchmark, content) in members(&document["benchmarks"], "name") {
            for (name, state) in members(&content["states"], "name") {
                let name = format!("{benchmark}/{name}");
                let subject = Subject {
                    device: devices
                        .get(&state["device"].as_i64())
                        .map(|&name| name.to_owned()),
                    ..Subject::named(name.trim_end_matches('/'))
                };
                add_state(&source.path, &subject, state, &mut run, findings);
            }
        }
        run.finish(findings)?;
    }
    Ok(())
}

fn add_state(
    path: &Path,
    subject: &Subject,
    state: &Value,
    run: &mut Run,
    findings: &mut Findings,
) {
    if state["is_skipped"] == true {
        let reason = state["skip_reason"].as_str().unwrap_or("no reason given");
        // nvbench turns an exception into a skip that begins with these words.
        if reason.starts_with("Unexpected error") {
            findings.add_failure(subject, reason);
        } else {
            findings.skip(subject);
        }
        return;
    }
    let summaries: HashMap<_, _> = members(&state["summaries"], "tag").collect();
    let mut measured = false;
    for (tag, old_name, name, unit) in SUMMARIES {
        let Some(summary) = summaries.get(tag).or(summaries.get(old_name)) else {
            continue;
        };
        let unit = Unit::new(unit);
        let value = super::number_of(field(summary, "value")).unwrap_or(f64::NAN);
        let mut reading = Reading::new(name, &unit, value);
        if let Some(file) = summaries
            .get(SAMPLES)
            .filter(|_| name == metric::DEVICE_TIME)
        {
            match samples(path, file) {
                Ok(samples) => reading = reading.with_samples(samples),
                Err(error) => {
                    findings.leave("raw samples that cannot be read", &format!("{error:#}"))
                }
            }
        }
        run.add(subject, reading);
        measured = true;
    }
    if !measured {
        findings.add_failure(subject, "it has no times");
    }
}

/// Little-endian `f32` seconds, in a folder beside the JSON. Only the last two parts of the
/// recorded path are used, so a file can name nothing elsewhere and the pair can be moved.
fn samples(json: &Path, summary: &Value) -> Result<Vec<f64>> {
    let recorded = field(summary, "filename").as_str().unwrap_or_default();
    let mut parts = recorded.rsplit(['/', '\\']);
    let (file, folder) = (
        parts.next().unwrap_or_default(),
        parts.next().unwrap_or_default(),
    );
    ensure!(
        folder.ends_with("-bin") && file.ends_with(".bin"),
        "`{recorded}` is not nvbench's"
    );
    let path = json.with_file_name(folder).join(file);
    let bytes = read_bytes(&path).with_context(|| path.display().to_string())?;
    let count = super::number_of(field(summary, "size"));
    ensure!(
        count == Some(bytes.len() as f64 / 4.0),
        "{} has the wrong size",
        path.display()
    );
    let words = bytes.as_chunks().0.iter();
    Ok(words
        .map(|&word| f64::from(f32::from_le_bytes(word)))
        .collect())
}

fn field<'a>(summary: &'a Value, name: &str) -> &'a Value {
    let listed = members(&summary["data"], "name").find(|(key, _)| *key == name);
    &listed.map_or(&summary[name], |(_, item)| item)["value"]
}

/// The old schema has objects where the new one has arrays of items that carry their name.
fn members<'a>(collection: &'a Value, key: &'a str) -> impl Iterator<Item = (&'a str, &'a Value)> {
    let old = collection.as_object().into_iter().flatten();
    let new = collection.as_array().into_iter().flatten();
    let named = move |item: &'a Value| (item[key].as_str().unwrap_or("unnamed"), item);
    old.map(|(name, item)| (name.as_str(), item))
        .chain(new.map(named))
}
