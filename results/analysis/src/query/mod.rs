//! SQL over points, samples, runs and failures.

mod literals;
mod tables;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use polars::prelude::{AnyValue, DataFrame, TimeUnit};
use polars::sql::SQLContext;
use serde::ser::{Serialize, Serializer};
use serde_json::Value;

use crate::document::{Cell, Document};
use crate::history::History;
use crate::store::{Damage, Store};
use crate::text;

const TABLES: &str = "points, samples, runs and failures";

/// It serialises as an array of row objects.
pub struct Answer {
    pub(crate) frame: DataFrame,
    /// Files of samples that could not be read.
    pub damage: Vec<Damage>,
}

/// The table `points`, whole.
pub fn points(history: &History) -> Result<DataFrame> {
    Ok(tables::points(history)?.collect()?)
}

/// An error here is the query's fault: the history has been read already.
pub fn run(store: &Store, history: &History, sql: &str) -> Result<Answer> {
    let words = sql.to_lowercase();
    // Polars would fetch the address itself, and look for credentials wherever it likes.
    let reads_file = ["read_parquet", "read_csv", "read_ipc", "read_json"]
        .iter()
        .any(|name| words.contains(name));
    ensure!(
        !(reads_file && words.contains("://")),
        "a query reads no address; its tables are {TABLES}"
    );
    let mut context = SQLContext::new();
    let mut damage = Vec::new();
    // A table is built only if the query can mean it.
    let wants = |table: &str| words.contains(table) || words.trim_start().starts_with("show");
    if wants("points") {
        context.register("points", tables::points(history)?);
    }
    if wants("samples") {
        context.register("samples", tables::samples(store, history, &mut damage)?);
    }
    if wants("runs") {
        context.register("runs", tables::runs(history)?);
    }
    context.register("failures", tables::failures(history)?);
    let mut frame = context
        .execute(literals::with_decimal_points(sql).as_deref().unwrap_or(sql))
        .and_then(|plan| plan.collect())
        .map_err(|error| {
            // What follows the first paragraph is polars' own plan.
            let message = error.to_string();
            anyhow!(
                "cannot run the query: {}\nThe tables are {TABLES}.",
                message.split("\n\n").next().unwrap_or_default()
            )
        })?;
    // Finding a row walks the chunks, and `samples` has one for each part.
    frame.rechunk_mut();
    Ok(Answer { frame, damage })
}

impl Answer {
    pub fn document(&self) -> Document {
        let cell = |value: Value| match value {
            Value::Null => Cell::default(),
            Value::String(text) => text.into(),
            other => other.to_string().into(),
        };
        let rows = (0..self.frame.height())
            .map(|row| self.row(row).map(|(_, value)| cell(value)).collect());
        let mut document = Document::default();
        document.table(
            &self
                .frame
                .get_column_names()
                .iter()
                .map(|name| name.as_str())
                .collect::<Vec<_>>(),
            rows.collect(),
        );
        document.line(text::count(self.frame.height(), "row"));
        document
    }

    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (&str, Value)> {
        self.frame.columns().iter().map(move |column| {
            (
                column.name().as_str(),
                column.get(row).map_or(Value::Null, to_json),
            )
        })
    }
}

impl Serialize for Answer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        /// Keeps the columns in the query's order.
        struct Row<'a>(&'a Answer, usize);
        impl Serialize for Row<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.row(self.1))
            }
        }
        serializer.collect_seq((0..self.frame.height()).map(|row| Row(self, row)))
    }
}

fn to_json(value: AnyValue) -> Value {
    match value {
        AnyValue::Null => Value::Null,
        AnyValue::Boolean(flag) => flag.into(),
        AnyValue::Datetime(count, unit, _) | AnyValue::DatetimeOwned(count, unit, _) => {
            let time = match unit {
                TimeUnit::Nanoseconds => Timestamp::from_nanosecond(count.into()),
                TimeUnit::Microseconds => Timestamp::from_microsecond(count),
                TimeUnit::Milliseconds => Timestamp::from_millisecond(count),
            };
            time.ok().map(|time| time.to_string()).into()
        }
        AnyValue::List(items) => items.rechunk().iter().map(to_json).collect(),
        _ if value.is_integer() => value.extract::<i64>().into(),
        _ if value.is_float() => value.extract::<f64>().into(),
        _ => value.str_value().into_owned().into(),
    }
}
