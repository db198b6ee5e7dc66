//! llama-bench's default output: a table, followed by the build.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::name::name;
use super::{Row, parse_rate, rate};
use crate::findings::{Findings, Subject};
use crate::repeats::Run;
use crate::source::Source;
use crate::spelling::excerpt;
use crate::{ImportFacts, Omission};

pub(super) fn recognises(source: &Source) -> bool {
    source.text.lines().any(|line| is_header(&cells(line)))
}

fn cells(line: &str) -> Vec<&str> {
    let inside = line
        .trim()
        .strip_prefix('|')
        .and_then(|line| line.strip_suffix('|'));
    inside.map_or(Vec::new(), |inside| {
        inside.split('|').map(str::trim).collect()
    })
}

fn is_header(cells: &[&str]) -> bool {
    ["test", "t/s"]
        .iter()
        .all(|name| cells.iter().any(|cell| cell.eq_ignore_ascii_case(name)))
}

pub(super) fn read(source: &Source, findings: &mut Findings) -> Result<()> {
    let mut header = Vec::new();
    // The build follows the table.
    let mut waiting: Vec<(String, f64)> = Vec::new();
    let mut flush = |waiting: &mut Vec<(String, f64)>, commit: Option<&str>| {
        let shared = Subject {
            tool_commit: commit
                .filter(|&commit| commit != "unknown")
                .map(str::to_owned),
            // llama-bench stops at a test that fails, and has printed those before it.
            facts: ImportFacts::omitting(Omission::Doubt),
            ..Subject::default()
        };
        let mut run = Run::default();
        for (name, value) in waiting.drain(..) {
            run.add(&shared.renamed(&name), rate(value));
        }
        run.finish(findings)
    };
    let mut lines = source.text.lines().enumerate().peekable();
    while let Some((index, line)) = lines.next() {
        let cells = cells(line);
        let heads_a_table = lines.next_if(|(_, next)| is_rule(next)).is_some();
        if let Some(build) = line.trim().strip_prefix("build:") {
            flush(&mut waiting, build.split_whitespace().next())?;
            header.clear();
        } else if is_header(&cells) {
            flush(&mut waiting, None)?;
            header = cells.iter().map(|cell| cell.to_lowercase()).collect();
        } else if heads_a_table && !cells.is_empty() {
            header.clear();
        } else if line.trim_start().starts_with('|') && !header.is_empty() && !is_rule(line) {
            let row = read_row(&header, line).with_context(|| format!("line {}", index + 1))?;
            waiting.push(row);
        }
    }
    flush(&mut waiting, None)
}

fn is_rule(line: &str) -> bool {
    line.contains('|') && line.contains('-') && line.chars().all(|mark| "|-: ".contains(mark))
}

fn read_row(header: &[String], line: &str) -> Result<(String, f64)> {
    let mut cells = cells(line);
    if cells.len() > header.len() {
        // The bars of an `-ot` pattern are not escaped, but only a separator has spaces round it.
        let inside = line.trim().trim_matches('|');
        cells = inside.split(" | ").map(str::trim).collect();
    }
    ensure!(
        cells.len() == header.len(),
        "the row does not have the header's {} cells",
        header.len()
    );
    let row: Row = header
        .iter()
        .cloned()
        .zip(cells.iter().map(|cell| cell.replace("\\|", "|").into()))
        .collect();
    let text = |key| {
        row.get(key)
            .and_then(Value::as_str)
            .unwrap_or_default()
            .trim_matches('*')
    };
    // Whatever follows the mean is skipped, since Windows consoles garble the `±` in many ways.
    let is_after_mean = |mark: char| !mark.is_ascii() || " +*?".contains(mark);
    let spaced = text("t/s").split(['±', '+', '*']).next();
    let first = text("t/s").split(is_after_mean).next();
    let mean = [spaced, first]
        .into_iter()
        .find_map(|mean| parse_rate(mean?.trim()));
    let mean = mean.with_context(|| format!("`{}` is not a rate", excerpt(text("t/s"))))?;
    // Early builds wrote `pp 512`.
    let test = text("test").replace("pp ", "pp").replace("tg ", "tg");
    // The table names no file, and models of one type differ only in these two figures.
    let [count, size] = ["params", "size"].map(|figure| text(figure).replace(' ', ""));
    let model = [text("model"), &count, &size].into_iter();
    let model: Vec<_> = model.filter(|part| !part.is_empty()).collect();
    Ok((name(&model.join(" "), &test, &row), mean))
}
