//! A history as one Parquet file: a row for each point, series after series.
//!
//! The text columns serve other programs. The lab reads only numbers, and takes the names of
//! series and sources from the footer, where each stands once.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use polars::prelude::DataFrame;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::parquet::{self, ParquetFile, numbers};
use crate::frames::{self, Row};
use crate::history::{Context, Failure, History, Point, Series, SeriesKey, Source};

const ROWS_PER_GROUP: usize = 1 << 18;

/// How much of each point to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Sources and failures, and no series.
    Sources,
    /// And the series, with their values.
    Values,
    /// And each point's context, whose hashes tell a gate that the code changed.
    Contexts,
    /// And its interval.
    Everything,
}

#[derive(Serialize, Deserialize)]
struct Description<'a> {
    /// Each with its number of rows.
    series: Vec<(Cow<'a, SeriesKey>, usize)>,
    sources: Cow<'a, [Source]>,
    contexts: Cow<'a, [Context]>,
    failures: Cow<'a, [Failure]>,
    /// The files that a compaction merged. They make its name differ from any that it removes.
    merged: Cow<'a, [String]>,
}

pub(super) fn encode(history: &History, merged: &[String]) -> Result<Vec<u8>> {
    let counted = history
        .series
        .iter()
        .map(|series| (Cow::Borrowed(&series.key), series.points.len()));
    let description = Description {
        series: counted.collect(),
        sources: Cow::Borrowed(&history.sources),
        contexts: Cow::Borrowed(&history.contexts),
        failures: Cow::Borrowed(&history.failures),
        merged: Cow::Borrowed(merged),
    };
    let series =
        frames::series(history)?.select(["benchmark", "metric", "unit", "host", "device"])?;
    let sources = frames::sources(history)?.select([
        "run", "time", "index", "commit", "branch", "purpose", "dirty",
    ])?;
    let mut rows = frames::rows(history);
    let count: usize = description.series.iter().map(|(_, count)| count).sum();
    let group = |_| -> Result<DataFrame> {
        let rows: Vec<Row> = rows.by_ref().take(ROWS_PER_GROUP).collect();
        let points = frames::points(&rows)?;
        let mut frame = frames::spread(&series, points.column(frames::SERIES_PLACE)?)?;
        frame.hstack_mut(
            frames::spread(&sources, points.column(frames::SOURCE_PLACE)?)?.columns(),
        )?;
        frame.hstack_mut(points.drop(frames::SERIES_PLACE)?.columns())?;
        Ok(frame)
    };
    parquet::write(
        &description,
        (0..count.div_ceil(ROWS_PER_GROUP).max(1)).map(group),
    )
}

pub(super) fn decode(bytes: &[u8], depth: Depth) -> Result<History> {
    let mut file = ParquetFile::new(bytes);
    let description: Description = file.description()?;
    let mut history = History {
        sources: description.sources.into_owned(),
        contexts: description.contexts.into_owned(),
        failures: description.failures.into_owned(),
        ..History::default()
    };
    let names = [
        "value",
        frames::SOURCE_PLACE,
        frames::CONTEXT_PLACE,
        "low",
        "high",
    ];
    let frame = file.columns(match depth {
        _ if description.series.is_empty() => return Ok(history),
        Depth::Sources => return Ok(history),
        Depth::Values => &names[..2],
        Depth::Contexts => &names[..3],
        Depth::Everything => &names,
    })?;
    let reals = |name| {
        frame
            .column(name)
            .and_then(|column| Ok(numbers(column.f64()?, f64::NAN)))
            .unwrap_or_default()
    };
    let places = |name| {
        frame
            .column(name)
            .and_then(|column| Ok(numbers(column.u32()?, 0)))
            .unwrap_or_default()
    };
    let (values, lows, highs) = (reals(names[0]), reals(names[3]), reals(names[4]));
    let (sources, contexts) = (places(names[1]), places(names[2]));
    drop(frame);

    let mut end = 0;
    let ranged = |(key, count): (Cow<SeriesKey>, usize)| {
        end += count;
        (key.into_owned(), end - count..end)
    };
    let ranges: Vec<_> = description.series.into_iter().map(ranged).collect();
    ensure!(
        values.len() == end && sources.len() == end,
        "its rows do not fit its footer"
    );
    let point = |row: usize| Point {
        source: sources[row],
        context: contexts.get(row).copied().unwrap_or(0),
        value: values[row],
        low: lows.get(row).copied().unwrap_or(f64::NAN),
        high: highs.get(row).copied().unwrap_or(f64::NAN),
    };
    let series = ranges.into_par_iter().map(|(key, rows)| Series {
        key,
        points: rows.map(point).collect(),
    });
    history.series = series.collect();
    Ok(history)
}
