//! A history as polars frames, for the store's files and for SQL.

use std::collections::BTreeSet;

use anyhow::Result;
use benchlab_record::AxisValue;
use jiff::Timestamp;
use polars::prelude::*;
use serde::Serialize;

use crate::history::{History, Point, SeriesKey, Source};

/// The columns that say which series, source and context a point has.
pub(crate) const SERIES_PLACE: &str = "series_place";
pub(crate) const SOURCE_PLACE: &str = "source_place";
pub(crate) const CONTEXT_PLACE: &str = "context_place";

/// A point and the place of its series.
pub(crate) type Row<'a> = (u32, &'a Point);

pub(crate) fn rows(history: &History) -> impl Iterator<Item = Row<'_>> {
    let numbered = history.series.iter().zip(0..);
    numbered.flat_map(|(series, place)| series.points.iter().map(move |point| (place, point)))
}

pub(crate) fn points(rows: &[Row]) -> Result<DataFrame> {
    let places = |name: &str, place: fn(&Row) -> u32| {
        UInt32Chunked::from_vec(name.into(), rows.iter().map(place).collect()).into_column()
    };
    let reals = |name: &str, real: fn(&Point) -> f64| {
        let values: Vec<f64> = rows.iter().map(|(_, point)| real(point)).collect();
        let validity = values.iter().any(|value| value.is_nan());
        let validity = validity.then(|| values.iter().map(|value| !value.is_nan()).collect());
        Float64Chunked::from_vec_validity(name.into(), values, validity).into_column()
    };
    Ok(DataFrame::new_infer_height(vec![
        reals("value", |point| point.value),
        reals("low", |point| point.low),
        reals("high", |point| point.high),
        places(SERIES_PLACE, |row| row.0),
        places(SOURCE_PLACE, |row| row.1.source),
        places(CONTEXT_PLACE, |row| row.1.context),
    ])?)
}

/// A row for each series.
pub(crate) fn series(history: &History) -> Result<DataFrame> {
    let keys = || history.series.iter().map(|series| &series.key);
    let words = |name, word: fn(&SeriesKey) -> Option<&str>| texts(name, keys().map(word));
    Ok(DataFrame::new_infer_height(vec![
        texts("series", keys().map(|key| Some(key.id()))),
        words("benchmark", |key| Some(&key.benchmark)),
        words("metric", |key| Some(&key.metric)),
        words("unit", |key| Some(&key.unit)),
        texts("direction", keys().map(|key| word_for(key.direction))),
        words("host", |key| Some(&key.host)),
        words("workload", |key| Some(&key.case.as_ref()?.workload)),
        words("engine", |key| Some(&key.case.as_ref()?.engine)),
        words("device", |key| key.device.as_deref()),
    ])?)
}

/// A column for each axis, with a row for each series. An axis of numbers has a numeric type.
pub(crate) fn axes(history: &History) -> Vec<Column> {
    let cases = || history.series.iter().map(|series| series.key.case.as_ref());
    let names: BTreeSet<_> = cases()
        .flatten()
        .flat_map(|case| case.axes.keys())
        .collect();
    let column = |name: &String| {
        let values = || cases().map(|case| case?.axes.get(name));
        let all = |fits: fn(&AxisValue) -> bool| values().flatten().all(fits);
        let column = texts(name, values().map(|value| value.map(AxisValue::to_string)));
        let kind = if all(|value| matches!(value, AxisValue::Integer(_))) {
            DataType::Int64
        } else if all(|value| matches!(value, AxisValue::Integer(_) | AxisValue::Real(_))) {
            DataType::Float64
        } else {
            DataType::String
        };
        column.cast(&kind).unwrap_or(column)
    };
    names.into_iter().map(column).collect()
}

/// A row for each source.
pub(crate) fn sources(history: &History) -> Result<DataFrame> {
    let each = || history.sources.iter();
    let indices: Vec<_> = each().map(|source| source.position.index).collect();
    let dirty: Vec<_> = each().map(Source::is_dirty).collect();
    Ok(DataFrame::new_infer_height(vec![
        texts("run", each().map(|source| Some(source.run()))),
        times("time", each().map(Source::time)),
        Column::new("index".into(), indices),
        texts("commit", each().map(|source| source.commit.as_deref())),
        texts("branch", each().map(Source::branch)),
        texts("purpose", each().map(|source| word_for(source.purpose()))),
        Column::new("dirty".into(), dirty),
    ])?)
}

/// The rows of `table` that `places` name.
pub(crate) fn spread(table: &DataFrame, places: &Column) -> Result<DataFrame> {
    Ok(table.take(places.u32()?)?)
}

pub(crate) fn texts<T: AsRef<str>>(name: &str, values: impl Iterator<Item = Option<T>>) -> Column {
    StringChunked::from_iter_options(name.into(), values).into_column()
}

/// In UTC, but with no zone in the type, so that SQL can compare them with plain dates.
pub(crate) fn times(name: &str, times: impl Iterator<Item = Option<Timestamp>>) -> Column {
    let microseconds = times.map(|time| time.map(Timestamp::as_microsecond));
    let column = Int64Chunked::from_iter_options(name.into(), microseconds);
    column
        .into_datetime(TimeUnit::Microseconds, None)
        .into_column()
}

/// The word that stands for a variant in JSON.
pub(crate) fn word_for(variant: impl Serialize) -> Option<String> {
    Some(serde_json::to_value(variant).ok()?.as_str()?.to_owned())
}
