//! The `data.js` in which github-action-benchmark keeps a whole history.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use benchlab_record::Direction;
use serde::Deserialize;
use serde_json::Value;

use super::Format;
use crate::findings::{Findings, Subject};
use crate::reading::Reading;
use crate::repeats;
use crate::source::Source;
use crate::spelling::unit::Unit;
use crate::{ImportFacts, Omission};

pub(super) const FORMAT: Format = Format {
    name: "github-action-benchmark",
    recognises: |source| source.has_keys(&["entries", "benches"]),
    read,
};

/// What the action calls a suite that its user did not name.
const DEFAULT_SUITE: &str = "Benchmark";

#[derive(Deserialize)]
struct Document {
    entries: BTreeMap<String, Vec<Run>>,
}

#[derive(Deserialize)]
struct Run {
    #[serde(default)]
    commit: Value,
    /// Milliseconds since 1970.
    #[serde(default)]
    date: Value,
    tool: Option<String>,
    benches: Vec<Bench>,
}

#[derive(Deserialize)]
struct Bench {
    name: String,
    #[serde(default)]
    value: Value,
    unit: Option<String>,
    #[serde(default)]
    range: Value,
}

fn read(source: &Source, findings: &mut Findings) -> Result<()> {
    for document in source.objects::<Document>()? {
        for (suite, runs) in &document.entries {
            for (index, run) in runs.iter().enumerate() {
                add_run(suite, run, findings)
                    .with_context(|| format!("run {} of `{suite}`", index + 1))?;
            }
        }
    }
    Ok(())
}

fn add_run(suite: &str, run: &Run, findings: &mut Findings) -> Result<()> {
    let date = if run.date.is_null() {
        &run.commit["timestamp"]
    } else {
        &run.date
    };
    let shared = Subject {
        time: findings.time(Some(&super::text_of(date))),
        commit: run.commit["id"].as_str().map(str::to_owned),
        facts: ImportFacts::omitting(match run.tool.as_deref() {
            Some("pytest") => Omission::Failure,
            _ => Omission::Doubt,
        }),
        ..Subject::default()
    };
    let mut results = repeats::Run::default();
    for bench in &run.benches {
        // For Go the action leaves the line's other figures in the unit, after a tab.
        let unit = bench
            .unit
            .as_deref()
            .and_then(|unit| unit.split('\t').next());
        let unit = Unit::new(unit.unwrap_or_default());
        let metric = unit.metric();
        let unit = match run.tool.as_deref() {
            Some("customBiggerIsBetter") => unit.towards(Direction::HigherIsBetter),
            Some("customSmallerIsBetter") => unit.towards(Direction::LowerIsBetter),
            _ => unit,
        };
        let name = match suite {
            DEFAULT_SUITE => bench.name.clone(),
            _ => format!("{suite}/{}", bench.name),
        };
        let subject = shared.renamed(&name);
        if !bench.range.is_null() {
            findings.leave(
                "ranges, whose meaning differs from tool to tool",
                &super::text_of(&bench.range),
            );
        }
        match super::number_of(&bench.value) {
            Some(value) => results.add(&subject, Reading::new(metric, &unit, value)),
            None => findings.add_failure(&subject, &format!("its value is {}", bench.value)),
        }
    }
    results.finish(findings)
}
