//! pytest-benchmark's `--benchmark-json` and `--benchmark-save`.

use anyhow::{Context, Result};
use benchlab_record::metric;
use serde::Deserialize;
use serde_json::Value;

use super::Format;
use crate::findings::{Findings, Subject};
use crate::reading::Reading;
use crate::source::Source;
use crate::spelling::unit::Unit;
use crate::{DETACHED, ImportFacts, Omission};

pub(super) const FORMAT: Format = Format {
    name: "pytest-benchmark",
    recognises: |source| {
        source.has_keys(&["benchmarks", "machine_info"])
            || source.has_keys(&["benchmarks", "fullname", "stats"])
    },
    read,
};

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    machine_info: Machine,
    #[serde(default)]
    commit_info: Commit,
    datetime: Option<String>,
    benchmarks: Vec<Benchmark>,
}

#[derive(Default, Deserialize)]
struct Machine {
    node: Option<String>,
}

#[derive(Default, Deserialize)]
struct Commit {
    id: Option<String>,
    branch: Option<String>,
    dirty: Option<bool>,
}

#[derive(Deserialize)]
struct Benchmark {
    name: Option<String>,
    fullname: Option<String>,
    stats: Option<Statistics>,
}

#[derive(Deserialize)]
struct Statistics {
    median: Option<f64>,
    mean: Option<f64>,
    /// Seconds for one call, for each round.
    data: Option<Vec<Value>>,
    rounds: Option<usize>,
}

fn read(source: &Source, findings: &mut Findings) -> Result<()> {
    for document in source.objects::<Document>()? {
        let (machine, commit) = (document.machine_info, document.commit_info);
        let shared = Subject {
            time: findings.time(document.datetime.as_deref()),
            // Outside a repository it is one of these words.
            commit: commit
                .id
                .filter(|id| !["unversioned", "unknown"].contains(&id.as_str())),
            node: machine.node,
            facts: ImportFacts {
                branch: match commit.branch.as_deref() {
                    // CI checks out a branch's commit in this way, and then says which branch.
                    Some("(detached head)") if findings.options.branch.is_some() => None,
                    Some("(detached head)") => Some(DETACHED.to_owned()),
                    Some("(unknown)") => None,
                    _ => commit.branch,
                },
                dirty: commit.dirty.unwrap_or(false),
                // A test that fails is left out of the file, with no trace.
                ..ImportFacts::omitting(Omission::Failure)
            },
            ..Subject::default()
        };
        for benchmark in document.benchmarks {
            let name = benchmark
                .fullname
                .or(benchmark.name)
                .context("a benchmark has no name")?;
            let subject = shared.renamed(&name);
            let statistics = benchmark.stats;
            let reading = statistics.and_then(|statistics| statistics.reading(&name, findings));
            match reading {
                Some(reading) => findings.add(&subject, reading)?,
                None => findings.add_failure(&subject, "the test gave no timing"),
            }
        }
    }
    Ok(())
}

impl Statistics {
    fn reading(self, name: &str, findings: &mut Findings) -> Option<Reading> {
        let (seconds, data) = (Unit::new("s"), self.data.unwrap_or_default());
        let mut samples: Vec<_> = data.iter().filter_map(super::number_of).collect();
        // People cut long lists short, and the summary still speaks for all rounds.
        if !data.is_empty() && samples.len() != self.rounds.unwrap_or(data.len()) {
            findings.leave("lists of raw samples that are incomplete", name);
            samples.clear();
        }
        let summary = || {
            Some(Reading::new(
                metric::LATENCY,
                &seconds,
                self.median.or(self.mean)?,
            ))
        };
        let reading = Reading::of_samples(metric::LATENCY, &seconds, samples).or_else(summary)?;
        Some(reading.with_mean(self.mean))
    }
}
