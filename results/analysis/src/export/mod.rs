//! The history, or one run's results and verdicts, in other tools' formats.

mod bencher;
mod csv;
mod junit;
mod mozilla;

use anyhow::{Result, ensure};
use benchlab_record::Estimate;
use polars::prelude::ParquetWriter;
use serde::Serialize;

use crate::gate::{CaseRow, Judgement};
use crate::history::{History, short_hash};
use crate::store::Store;
use crate::{query, text};

/// Formats with a row for each point.
#[derive(Clone, Copy, Debug)]
pub enum TableFormat {
    Csv,
    Parquet,
    Json,
}

/// Formats for one run.
#[derive(Clone, Copy, Debug)]
pub enum RunFormat<'a> {
    Junit {
        strict: bool,
    },
    Bencher,
    Perfherder {
        framework: &'a str,
        as_log_line: bool,
    },
    PerfMetrics,
}

#[derive(Debug)]
pub struct Exported {
    pub bytes: Vec<u8>,
    /// What the format had no room for.
    pub notes: Vec<String>,
}

/// One metric of one case.
struct Figure<'a> {
    /// With the host, if the run has several.
    name: String,
    case: &'a CaseRow,
    metric: &'a str,
    estimate: &'a Estimate,
}

/// The table that `query` calls `points`.
pub fn points(store: &Store, history: &History, format: TableFormat) -> Result<Vec<u8>> {
    match format {
        TableFormat::Csv => csv::write(&query::points(history)?),
        TableFormat::Json => pretty(&query::run(store, history, "select * from points")?),
        TableFormat::Parquet => {
            let mut bytes = Vec::new();
            ParquetWriter::new(&mut bytes).finish(&mut query::points(history)?)?;
            Ok(bytes)
        }
    }
}

pub fn run(judgement: &Judgement, format: RunFormat) -> Result<Exported> {
    let mut notes = judgement.notes.clone();
    let bytes = match format {
        RunFormat::Junit { strict } => junit::write(judgement, strict)?,
        RunFormat::Bencher => pretty(&bencher::document(&figures(judgement, &mut notes)?))?,
        RunFormat::PerfMetrics => {
            mozilla::perf_metrics(&figures(judgement, &mut notes)?)?.into_bytes()
        }
        RunFormat::Perfherder {
            framework,
            as_log_line,
        } => {
            let document =
                mozilla::perfherder(&figures(judgement, &mut notes)?, framework, &mut notes);
            match as_log_line {
                true => format!("PERFHERDER_DATA: {document}\n").into_bytes(),
                false => pretty(&document)?,
            }
        }
    };
    Ok(Exported { bytes, notes })
}

fn figures<'a>(judgement: &'a Judgement, notes: &mut Vec<String>) -> Result<Vec<Figure<'a>>> {
    // The reader would file an earlier run's values under this run's commit.
    let mut cases: Vec<_> = judgement.cases.iter().collect();
    cases.retain(|case| case.earlier_run.is_none());
    let has_several_hosts = cases.iter().any(|case| case.host != cases[0].host);
    let mut figures = Vec::new();
    for &case in &cases {
        let name = match has_several_hosts {
            true => format!("{} on {}", case.benchmark, case.host),
            false => case.benchmark.clone(),
        };
        let finite = case
            .metrics
            .iter()
            .filter(|(_, estimate)| estimate.value.is_finite());
        figures.extend(finite.map(|(metric, estimate)| Figure {
            name: name.clone(),
            case,
            metric,
            estimate,
        }));
    }
    ensure!(
        !figures.is_empty(),
        "the run has no measured values to export"
    );
    if let failed @ 1.. = cases.iter().filter(|case| case.status.is_failure()).count() {
        let failed = text::count(failed, "failed case");
        notes.push(format!(
            "Left out {failed}: this format holds only values. JUnit XML holds failures."
        ));
    }
    Ok(figures)
}

/// A long name ends in a hash of the whole, so that names stay distinct and stable.
fn shortened(name: &str, most_bytes: usize) -> String {
    if name.len() <= most_bytes {
        return name.to_owned();
    }
    let start = &name[..name.floor_char_boundary(most_bytes - 9)];
    format!("{start}~{}", &short_hash(&name)[..8])
}

fn pretty(document: &impl Serialize) -> Result<Vec<u8>> {
    Ok(format!("{}\n", serde_json::to_string_pretty(document)?).into_bytes())
}
