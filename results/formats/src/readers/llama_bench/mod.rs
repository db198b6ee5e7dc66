//! llama-bench's JSON, JSON Lines, CSV and Markdown, which all come down to rows of named fields.

mod markdown;
mod name;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use benchlab_record::metric;
use benchlab_record::model_path::{Folder, naming_tail};
use serde_json::Value;

use super::{Format, number_of, text_of};
use crate::findings::{Findings, Subject};
use crate::reading::Reading;
use crate::source::Source;
use crate::spelling::number::{DecimalMark, Number, is_not_finite};
use crate::spelling::unit::Unit;
use crate::table::Table;

const NAME: &str = "llama-bench";

pub(super) const JSON: Format = Format {
    name: NAME,
    recognises: |source| source.has_keys(&["avg_ts", "n_prompt"]),
    read: read_json,
};
pub(super) const CSV: Format = Format {
    name: NAME,
    recognises: |source| find_table(source).is_some(),
    read: read_csv,
};
pub(super) const MARKDOWN: Format = Format {
    name: NAME,
    recognises: markdown::recognises,
    read: markdown::read,
};

type Row = BTreeMap<String, Value>;

/// One row of JSON or CSV.
struct Test {
    model: String,
    /// Such as `pp512 @ d1024`.
    label: String,
    reading: Reading,
    row: Row,
}

fn read_json(source: &Source, findings: &mut Findings) -> Result<()> {
    let test = |(index, row)| Test::new(row).with_context(|| format!("test {}", index + 1));
    let tests = source.objects()?.into_iter().enumerate().map(test);
    add(tests.collect::<Result<_>>()?, findings)
}

fn find_table(source: &Source) -> Option<Table<'_>> {
    Table::find(&source.text, "avg_ts", |cells| {
        ["avg_ts", "n_prompt"]
            .iter()
            .all(|name| cells.iter().any(|cell| cell == name))
    })
}

fn read_csv(source: &Source, findings: &mut Findings) -> Result<()> {
    let table = find_table(source).context("it has no header")?;
    let (width, mut tests) = (table.width(), Vec::new());
    table.for_each_row(|line, cells| {
        let filled = cells.iter().filter(|cell| !cell.trim().is_empty()).count();
        // Every row of results is quoted and nearly full, which no log line is.
        let is_cut_short = filled > 1 && cells.len() < width && table.line_starts_with(cells, '"');
        ensure!(
            !is_cut_short,
            "it has {} fields, and the header has {width}",
            cells.len()
        );
        if filled < width / 2 || cells.iter().any(|cell| cell == "avg_ts") {
            findings.leave("lines that are not results", &format!("line {line}"));
            return Ok(());
        }
        let values = cells.iter().map(|cell| cell.trim().into());
        tests.push(Test::new(
            table.header.iter().cloned().zip(values).collect(),
        )?);
        Ok(())
    })?;
    add(tests, findings)
}

fn add(tests: Vec<Test>, findings: &mut Findings) -> Result<()> {
    for test in tests {
        let text = |key| text(&test.row, key);
        let subject = Subject {
            time: findings.time(text("test_time").as_deref()),
            tool_commit: text("build_commit").filter(|commit| commit != "unknown"),
            device: text("gpu_info").or(text("cpu_info")),
            ..Subject::named(&name::name(&test.model, &test.label, &test.row))
        };
        findings.add(&subject, test.reading)?;
    }
    Ok(())
}

impl Test {
    fn new(row: Row) -> Result<Self> {
        let missing = |key| format!("`{key}` is missing or not a number");
        let tokens = |key| row.get(key).and_then(count).with_context(|| missing(key));
        let (prompt, generated) = (tokens("n_prompt")?, tokens("n_gen")?);
        let mut label = match (prompt > 0.0, generated > 0.0) {
            (true, true) => format!("pp{prompt}+tg{generated}"),
            (true, false) => format!("pp{prompt}"),
            (false, _) => format!("tg{generated}"),
        };
        if let Some(depth) = tokens("n_depth").ok().filter(|&depth| depth > 0.0) {
            label += &format!(" @ d{depth}");
        }
        let model = text(&row, "model_filename")
            .map(|path| naming_tail(&path, Folder::IfVariant))
            .or(text(&row, "model_type"))
            .context("it names no model")?;
        let mean = match row.get("avg_ts") {
            Some(Value::Null) => Some(f64::NAN),
            mean => mean.and_then(|mean| parse_rate(&text_of(mean))),
        };
        let mean = mean.with_context(|| missing("avg_ts"))?;
        // `samples_ts` has only six digits.
        let times = row
            .get("samples_ns")
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        let rates = times
            .filter_map(number_of)
            .map(|time| (prompt + generated) * 1e9 / time);
        Ok(Self {
            model: model.trim_end_matches(".gguf").to_owned(),
            label,
            reading: rate(mean).with_samples(rates.collect()),
            row,
        })
    }
}

fn text(row: &Row, key: &str) -> Option<String> {
    row.get(key).map(text_of).filter(|text| !text.is_empty())
}

/// No count or setting has three decimals, so a spreadsheet's `2,048` or `2.048` is 2048.
fn count(value: &Value) -> Option<f64> {
    let grouped = |number| match number {
        Number::Doubtful(_, DecimalMark::Point) => number.value(DecimalMark::Comma),
        _ => number.value(DecimalMark::Point),
    };
    value
        .as_f64()
        .or_else(|| Number::parse(value.as_str()?).map(grouped))
}

/// A rate always has a fraction, so its one mark is the decimal one.
fn parse_rate(text: &str) -> Option<f64> {
    let broken = || is_not_finite(text).then_some(f64::NAN);
    Number::parse(text).map(Number::face_value).or_else(broken)
}

fn rate(value: f64) -> Reading {
    Reading::new(metric::TOKENS_PER_SECOND, &Unit::new("tokens/s"), value)
}
