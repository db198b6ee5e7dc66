//! The JSON Lines that `benchlab-runner` writes.

use std::collections::HashSet;

use anyhow::Result;
use benchlab_record::{Part, Pass};

use super::Format;
use crate::findings::{Failed, Findings};
use crate::source::Source;

pub(super) const FORMAT: Format = Format {
    name: "benchlab",
    recognises: |source| {
        let inside = source.text.trim_start().strip_prefix('{');
        inside.is_some_and(|inside| inside.trim_start().starts_with("\"benchlab\""))
    },
    read,
};

/// What a runner calls its host when nobody has named it.
const UNNAMED_HOST: &str = "local";

fn read(source: &Source, findings: &mut Findings) -> Result<()> {
    let mut part = Part::read(source.text.as_bytes())?;
    let lines = source
        .text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .count();
    if lines > 1 + part.cases.len() + part.replicates.len() {
        findings.leave("lines that a killed runner cut short", "the last");
    }
    part.header.interrupted |= stops_early(&part);
    let header = &mut part.header;
    if header.run.project.commit.is_none() {
        header
            .run
            .project
            .commit
            .clone_from(&findings.options.commit);
    }
    if header.run.project.branch.is_none() {
        (header.run.project.branch).clone_from(&findings.options.branch);
    }
    if let Some(host) = &findings.options.host
        && (header.host.name == UNNAMED_HOST
            || header.host.node.as_ref() == Some(&header.host.name))
    {
        header.host.name.clone_from(host);
    }
    for summary in part.summaries() {
        let benchmark = summary.case.benchmark();
        if summary.status.is_failure() {
            let reason = summary.reason.unwrap_or_default();
            findings.failures.push(Failed { benchmark, reason });
        } else if summary.status.has_answer() {
            findings.benchmarks.insert(benchmark);
        }
    }
    findings.part = Some(part);
    Ok(())
}

/// A runner writes its header first, and so cannot say there that it was stopped.
fn stops_early(part: &Part) -> bool {
    let settled: HashSet<_> = (part.replicates.iter())
        .filter(|one| one.pass != Pass::FirstUse || !one.outcome.status().has_answer())
        .map(|one| &one.case)
        .collect();
    part.cases.iter().any(|case| !settled.contains(&case.id()))
}
