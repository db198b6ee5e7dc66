//! The rows of a CSV, held until the whole file has shown how it spells numbers and dates.

use anyhow::{Context, Result, bail, ensure};
use benchlab_record::{Direction, Status};
use csv::StringRecord;

use super::columns::{Column, Columns};
use super::convention::{self, MarkEvidence};
use super::distinct::Distinct;
use crate::ImportFacts;
use crate::findings::{Breakdown, Findings, Subject, fault};
use crate::points::SeriesId;
use crate::spelling::number::{Number, is_not_finite};
use crate::spelling::{excerpt, unit::Unit};

const NO_VALUE: [&str; 9] = ["", "-", "–", "—", "n/a", "#n/a", "na", "null", "none"];
const FAILURES: [&str; 9] = [
    "fail",
    "failed",
    "failure",
    "error",
    "crashed",
    "wrong",
    "invalid",
    "timed-out",
    "lost",
];
const SKIPS: [&str; 3] = ["skip", "skipped", "ignored"];
const TOTALS: [&str; 6] = ["total", "totals", "grand total", "sum", "average", "mean"];

pub(super) struct Rows {
    columns: Columns,
    series: Distinct<Series>,
    moments: Distinct<Moment>,
    /// Each with its line.
    dates: Vec<(usize, String)>,
    marks: MarkEvidence,
    points: Vec<Point>,
    /// By the place of their point.
    intervals: Vec<(usize, Number, Number)>,
    failures: Vec<FailedRow>,
    sum: f64,
    /// A row that looks like a spreadsheet's total, and is one if no row follows it.
    total: Option<(usize, StringRecord)>,
}

struct Series {
    id: SeriesId,
    metric: String,
    unit: Unit,
}

struct Point {
    series: u32,
    moment: u32,
    value: Number,
}

struct FailedRow {
    /// How many points came before it.
    after: usize,
    subject: Subject,
    moment: u32,
    breakdown: Breakdown,
}

struct Moment {
    line: usize,
    date: Option<usize>,
    index: Option<Number>,
    commit: String,
    facts: ImportFacts,
}

impl Rows {
    pub(super) fn new(columns: Columns) -> Self {
        Self {
            columns,
            series: Distinct::new(),
            moments: Distinct::new(),
            dates: Vec::new(),
            marks: MarkEvidence::default(),
            points: Vec::new(),
            intervals: Vec::new(),
            failures: Vec::new(),
            sum: 0.0,
            total: None,
        }
    }

    pub(super) fn read(
        &mut self,
        line: usize,
        cells: &StringRecord,
        findings: &mut Findings,
    ) -> Result<()> {
        if let Some((line, cells)) = self.total.take() {
            self.read_row(line, &cells, findings)
                .with_context(|| format!("after line {line}"))?;
        }
        if self.looks_like_total(cells) {
            self.total = Some((line, cells.clone()));
            return Ok(());
        }
        self.read_row(line, cells, findings)
    }

    pub(super) fn finish(self, separator: u8, findings: &mut Findings) -> Result<()> {
        if let Some((line, _)) = self.total {
            findings.leave("rows of totals", &format!("line {line}"));
        }
        let decimal = findings
            .options
            .decimal
            .map_or_else(|| self.marks.decide(separator), Ok)?;
        let times = convention::times(&self.dates, findings.options.dates)?;
        let place = |moment: &Moment, subject: Subject| {
            let index = moment.index.map(|index| index.value(decimal));
            ensure!(
                index.is_none_or(|index| index.fract() == 0.0),
                "line {}: the index is not a whole number",
                moment.line
            );
            Ok(Subject {
                time: moment.date.map(|date| times[date]),
                index: index.map(|index| index as i64),
                commit: Some(moment.commit.clone()),
                facts: moment.facts.clone(),
                ..subject
            })
        };
        let register = |moment| Ok(findings.moment(&place(moment, Subject::default())?));
        let moments = self
            .moments
            .values
            .iter()
            .map(register)
            .collect::<Result<Vec<_>>>()?;
        let mut intervals = self.intervals.into_iter().peekable();
        let mut failures = self.failures.into_iter().peekable();
        let mut add_failures = |points: usize, findings: &mut Findings| {
            while let Some(row) = failures.next_if(|row| row.after <= points) {
                let moment = &self.moments.values[row.moment as usize];
                findings.add_failed_row(&place(moment, row.subject)?, row.breakdown);
            }
            anyhow::Ok(())
        };
        for (row, point) in self.points.into_iter().enumerate() {
            add_failures(row, findings)?;
            let Series { id, unit, .. } = &self.series.values[point.series as usize];
            let stored = |number: Number| number.value(decimal) * unit.scale;
            let interval = intervals
                .next_if(|&(of, ..)| of == row)
                .map(|(_, low, high)| (stored(low), stored(high)));
            let moment = moments[point.moment as usize];
            findings
                .points
                .point(*id, moment, stored(point.value), interval, Vec::new());
        }
        add_failures(usize::MAX, findings)
    }

    fn read_row(
        &mut self,
        line: usize,
        cells: &StringRecord,
        findings: &mut Findings,
    ) -> Result<()> {
        let Columns { width, .. } = self.columns;
        ensure!(
            cells.len() <= width || cells.iter().skip(width).all(|cell| cell.trim().is_empty()),
            "it has {} fields, and the header has {width}; put quotes around a name or a number that holds the separator",
            cells.len()
        );
        let (text, status) = (
            self.columns.cell(cells, Column::Value),
            self.columns.cell(cells, Column::Status),
        );
        if is_among(status, &FAILURES) {
            let reason =
                Some(self.columns.cell(cells, Column::Reason)).filter(|reason| !reason.is_empty());
            return self.fail(line, cells, Breakdown::whole(reason.unwrap_or(status)));
        }
        let Some((value, suffix)) = Number::parse_with_unit(text) else {
            return self.read_row_without_number(line, cells, findings);
        };
        ensure!(
            cells.len() >= self.columns.needed(),
            "it has {} fields, and the header has {width}; is the file cut short?",
            cells.len()
        );
        let series = self.series(cells, suffix, findings)?;
        let Series { metric, unit, .. } = &self.series.values[series as usize];
        if let Some(reason) = fault(metric, unit, value.face_value()) {
            return self.fail(line, cells, Breakdown::of_metric(Some(metric), &reason));
        }
        ensure!(
            (value.face_value() * 1e3 * unit.scale).is_finite(),
            "`{}` is too large",
            excerpt(text)
        );
        self.marks.note(value, line, text);
        self.sum += value.face_value();
        if self.columns.has(Column::Low) {
            let mut end = |column| {
                let text = self.columns.cell(cells, column);
                Number::parse(text).inspect(|end| self.marks.note(*end, line, text))
            };
            let ends = end(Column::Low).zip(end(Column::High));
            self.intervals
                .extend(ends.map(|(low, high)| (self.points.len(), low, high)));
        }
        let moment = self.moment(line, cells)?;
        self.points.push(Point {
            series,
            moment,
            value,
        });
        Ok(())
    }

    fn fail(&mut self, line: usize, cells: &StringRecord, breakdown: Breakdown) -> Result<()> {
        let (subject, moment) = (subject(&self.columns, cells), self.moment(line, cells)?);
        ensure!(!subject.benchmark.is_empty(), "a failure has no name");
        self.failures.push(FailedRow {
            after: self.points.len(),
            subject,
            moment,
            breakdown,
        });
        Ok(())
    }

    /// Of the metric that the row would have given, if it shows that.
    fn breakdown(&self, cells: &StringRecord, reason: &str) -> Breakdown {
        let cell = |column| self.columns.cell(cells, column);
        let units = [cell(Column::Unit), &self.columns.unit];
        let unit = units.into_iter().find(|unit| !unit.is_empty());
        let metric = Some(cell(Column::Metric)).filter(|metric| !metric.is_empty());
        Breakdown::of_metric(metric.or(unit.map(|unit| Unit::new(unit).metric())), reason)
    }

    fn read_row_without_number(
        &mut self,
        line: usize,
        cells: &StringRecord,
        findings: &mut Findings,
    ) -> Result<()> {
        let text = self.columns.cell(cells, Column::Value);
        let unit = text.trim_matches(['(', ')', '[', ']']);
        let could_be_units =
            self.points.is_empty() && is_among(self.columns.cell(cells, Column::Name), &NO_VALUE);
        let name = self.columns.cell(cells, Column::Name);
        let is_result = cells.len() >= self.columns.needed()
            && !is_among(name, &NO_VALUE)
            && !is_among(self.columns.cell(cells, Column::Status), &SKIPS);
        if is_result && is_not_finite(text) {
            let breakdown = self.breakdown(cells, "its value is not a finite number");
            self.fail(line, cells, breakdown)?;
        } else if is_among(text, &NO_VALUE) || is_not_finite(text) {
            findings.leave("rows without a value", &format!("line {line}"));
            // It may never have run, so this is no failure, but no older value may pass for it.
            if is_result {
                let blank = Breakdown {
                    status: Status::Skipped,
                    ..self.breakdown(cells, "its newest row has no value")
                };
                self.fail(line, cells, blank)?;
            }
        } else if text.to_lowercase().starts_with("value") {
            findings.leave("repeated headers", &format!("line {line}"));
        } else if could_be_units && Unit::new(unit).is_known() {
            unit.clone_into(&mut self.columns.unit);
        } else {
            bail!(
                "the value `{}` is not a finite number; mend it, or leave the cell empty",
                excerpt(text)
            );
        }
        Ok(())
    }

    fn series(
        &mut self,
        cells: &StringRecord,
        suffix: &str,
        findings: &mut Findings,
    ) -> Result<u32> {
        let cell = |column| self.columns.cell(cells, column);
        let [name, unit, metric, host, device, direction] = [
            Column::Name,
            Column::Unit,
            Column::Metric,
            Column::Host,
            Column::Device,
            Column::Direction,
        ]
        .map(cell);
        self.series.place(
            &[name, unit, metric, host, device, direction, suffix],
            || {
                let unit = unit_of(
                    if unit.is_empty() {
                        &self.columns.unit
                    } else {
                        unit
                    },
                    suffix,
                )?;
                let metric = if metric.is_empty() {
                    unit.metric()
                } else {
                    metric
                };
                let unit = match direction.to_lowercase().split(['-', ' ', '_']).next() {
                    Some("") | None => unit,
                    Some("lower" | "smaller") => unit.towards(Direction::LowerIsBetter),
                    Some("higher" | "bigger") => unit.towards(Direction::HigherIsBetter),
                    Some("neither") => unit.towards(Direction::Neither),
                    _ => bail!(
                        "the direction `{}` is not `lower`, `higher` or `neither`",
                        excerpt(direction)
                    ),
                };
                Ok(Series {
                    id: findings.series(&subject(&self.columns, cells), metric, &unit)?,
                    metric: metric.to_owned(),
                    unit,
                })
            },
        )
    }

    fn moment(&mut self, line: usize, cells: &StringRecord) -> Result<u32> {
        let cell = |column| self.columns.cell(cells, column);
        let [date, clock, index, commit] =
            [Column::Date, Column::Clock, Column::Index, Column::Commit].map(cell);
        let [branch, dirty] = [Column::Branch, Column::Dirty].map(cell);
        // Beside a date, a column `time` may also be a duration.
        let clock = if clock.contains(':') && !date.contains(':') {
            clock
        } else {
            ""
        };
        self.moments
            .place(&[date, clock, index, commit, branch, dirty], || {
                if !date.is_empty() {
                    let text = if clock.is_empty() {
                        date.to_owned()
                    } else {
                        format!("{date} {clock}")
                    };
                    self.dates.push((line, text));
                }
                let number = || {
                    Number::parse(index)
                        .with_context(|| format!("the index `{}` is not a number", excerpt(index)))
                };
                Ok(Moment {
                    line,
                    date: (!date.is_empty()).then(|| self.dates.len() - 1),
                    index: (!index.is_empty()).then(number).transpose()?,
                    commit: commit.to_owned(),
                    facts: ImportFacts {
                        branch: Some(branch.to_owned()),
                        dirty: is_dirty(dirty)?,
                        is_sample: !date.is_empty() && commit.is_empty(),
                        omission: None,
                    },
                })
            })
    }

    /// A benchmark may be called `total` too, but then it is filled in like the others.
    fn looks_like_total(&self, cells: &StringRecord) -> bool {
        let cell = |column| self.columns.cell(cells, column);
        let name = cell(Column::Name).trim_end_matches(':');
        if !(name.is_empty() || is_among(name, &TOTALS)) || self.points.len() < 2 {
            return false;
        }
        let mut others = [
            Column::Unit,
            Column::Date,
            Column::Index,
            Column::Commit,
            Column::Host,
        ]
        .into_iter();
        if others.clone().any(|column| self.columns.has(column)) && !name.is_empty() {
            return others.all(|column| cell(column).is_empty());
        }
        let value = Number::parse(cell(Column::Value)).map(Number::face_value);
        value.is_some_and(|value| (value - self.sum).abs() <= 1e-3 * self.sum.abs())
    }
}

fn subject(columns: &Columns, cells: &StringRecord) -> Subject {
    Subject {
        host: Some(columns.cell(cells, Column::Host).to_owned()),
        device: Some(columns.cell(cells, Column::Device).to_owned()),
        ..Subject::named(columns.cell(cells, Column::Name))
    }
}

/// From the unit's cell and whatever follows the number in the value's.
fn unit_of(stated: &str, suffix: &str) -> Result<Unit> {
    ensure!(
        stated == "1" || Number::parse(stated).is_none(),
        "the unit `{stated}` is a number; put quotes around a value that has a decimal comma"
    );
    if suffix.is_empty() {
        return Ok(Unit::new(stated));
    }
    let unit = Unit::new(suffix);
    let fits = if stated.is_empty() {
        unit.is_known()
    } else {
        unit == Unit::new(stated)
    };
    ensure!(
        fits,
        "the value ends in `{}`; keep only the number there, and its unit in a column `unit`",
        excerpt(suffix)
    );
    Ok(unit)
}

fn is_dirty(cell: &str) -> Result<bool> {
    let is_dirty = is_among(cell, &["true", "yes", "1", "dirty"]);
    ensure!(
        is_dirty || is_among(cell, &["", "false", "no", "0", "clean"]),
        "`dirty` is `{}`; write `true` or `false`",
        excerpt(cell)
    );
    Ok(is_dirty)
}

fn is_among(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}
