//! Which column of a CSV means what.

use anyhow::{Result, ensure};
use csv::StringRecord;

use crate::findings::Findings;
use crate::formula_guard::without_formula_guard;
use crate::table::{Table, unquoted};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Column {
    Name,
    Value,
    Unit,
    Date,
    Clock,
    Index,
    Commit,
    Branch,
    Dirty,
    Host,
    Metric,
    Device,
    Direction,
    Low,
    High,
    Status,
    Reason,
}

/// Where a file has two headings for one column, the first here is used.
const HEADINGS: [(Column, &[&str]); 17] = [
    (Column::Name, &["benchmark", "series", "name"]),
    (Column::Value, &["value"]),
    (Column::Unit, &["unit", "units"]),
    (Column::Date, &["date", "datetime", "timestamp", "time"]),
    (Column::Clock, &["time"]),
    (Column::Index, &["index"]),
    (Column::Commit, &["commit", "sha", "revision"]),
    (Column::Branch, &["branch"]),
    (Column::Dirty, &["dirty"]),
    (Column::Host, &["host", "hostname", "machine"]),
    (Column::Metric, &["metric"]),
    (Column::Device, &["device"]),
    (Column::Direction, &["direction"]),
    (Column::Low, &["low"]),
    (Column::High, &["high"]),
    (Column::Status, &["status"]),
    (Column::Reason, &["reason"]),
];

pub(super) struct Columns {
    places: [Option<usize>; HEADINGS.len()],
    /// Up to the last heading.
    pub width: usize,
    /// From a heading such as `value (ms)`.
    pub unit: String,
}

pub(super) fn is_header(cells: &[String]) -> bool {
    let has = |names: &[&str]| cells.iter().any(|cell| names.contains(&split(cell).0));
    has(HEADINGS[0].1) && has(HEADINGS[1].1)
}

impl Columns {
    pub(super) fn new(table: &Table, findings: &mut Findings) -> Result<Self> {
        let header: Vec<_> = table.header.iter().map(|cell| split(cell).0).collect();
        let mut places = [None; HEADINGS.len()];
        for (column, names) in HEADINGS {
            let place = names
                .iter()
                .find_map(|name| header.iter().position(|cell| cell == name));
            let Some(place) = place.filter(|_| !places.contains(&place)) else {
                continue;
            };
            let name = header[place];
            ensure!(
                !header[place + 1..].contains(&name),
                "two columns are headed `{name}`; rename or remove one"
            );
            places[column as usize] = Some(place);
        }
        for (place, heading) in table.headings.iter().enumerate() {
            if !heading.is_empty() && !places.contains(&Some(place)) {
                findings.leave("columns that benchlab does not know", heading);
            }
        }
        let value = places[Column::Value as usize].map_or("", |place| &table.headings[place]);
        Ok(Self {
            places,
            width: table.width(),
            unit: split(value).1.to_owned(),
        })
    }

    /// Trimmed, and empty where the file has no such column.
    pub(super) fn cell<'a>(&self, cells: &'a StringRecord, column: Column) -> &'a str {
        match self.places[column as usize].and_then(|place| cells.get(place)) {
            Some(cell) => without_formula_guard(unquoted(cell).trim()),
            None => "",
        }
    }

    pub(super) fn has(&self, column: Column) -> bool {
        self.places[column as usize].is_some()
    }

    /// How many fields a row needs to reach every column that is read.
    pub(super) fn needed(&self) -> usize {
        self.places
            .iter()
            .flatten()
            .max()
            .map_or(0, |last| last + 1)
    }
}

/// `value (ms)` as `value` and `ms`.
fn split(heading: &str) -> (&str, &str) {
    let (name, unit) = heading.split_once(['(', '[']).unwrap_or((heading, ""));
    (
        name.trim_matches(['#', ' ']),
        unit.trim_end_matches([')', ']']).trim(),
    )
}
