//! The decimal mark and the order of day and month, which a whole column decides together.

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use rayon::prelude::*;

use crate::spelling::date::{DateOrder, Readings, not_a_date};
use crate::spelling::number::{DecimalMark, Number};

/// The first cell of each kind, as `line 3 has 1,5`.
#[derive(Default)]
pub(super) struct MarkEvidence {
    point: Option<String>,
    comma: Option<String>,
    doubtful_point: Option<String>,
    doubtful_comma: Option<String>,
}

impl MarkEvidence {
    pub(super) fn note(&mut self, number: Number, line: usize, text: &str) {
        let first = match number {
            Number::Certain(_, None) => return,
            Number::Certain(_, Some(DecimalMark::Point)) => &mut self.point,
            Number::Certain(_, Some(DecimalMark::Comma)) => &mut self.comma,
            Number::Doubtful(_, DecimalMark::Point) => &mut self.doubtful_point,
            Number::Doubtful(_, DecimalMark::Comma) => &mut self.doubtful_comma,
        };
        first.get_or_insert_with(|| format!("line {line} has `{text}`"));
    }

    pub(super) fn decide(&self, separator: u8) -> Result<DecimalMark> {
        let remedy = "say which mark is the decimal one with --decimal point or --decimal comma";
        let Some(doubtful) = self
            .doubtful_comma
            .as_ref()
            .or(self.doubtful_point.as_ref())
        else {
            return Ok(DecimalMark::Point);
        };
        match (&self.point, &self.comma) {
            (Some(_), None) => Ok(DecimalMark::Point),
            (None, Some(_)) => Ok(DecimalMark::Comma),
            (Some(point), Some(comma)) => {
                bail!("{doubtful}, which is ambiguous because {point} and {comma}; {remedy}")
            }
            // Spreadsheets use semicolons where the comma is the decimal mark.
            (None, None) if self.doubtful_comma.is_none() && separator != b';' => {
                Ok(DecimalMark::Point)
            }
            (None, None) => bail!(
                "{doubtful}, which is ambiguous: the mark could separate decimals or thousands; {remedy}"
            ),
        }
    }
}

/// Reads a column's dates, each with the line on which it stands.
pub(super) fn times(
    dates: &[(usize, String)],
    stated: Option<DateOrder>,
) -> Result<Vec<Timestamp>> {
    let parse = |(line, text): &(usize, String)| {
        Readings::parse(text).ok_or_else(|| anyhow!("line {line}: {}", not_a_date(text)))
    };
    let readings: Vec<_> = dates.par_iter().map(parse).collect();
    // In order, so that the error is always that of the first bad line.
    let readings = readings.into_iter().collect::<Result<Vec<_>>>()?;
    let all_in = |order| -> Result<Vec<_>, usize> {
        (readings.iter().enumerate())
            .map(|(place, one)| one.in_order(order).ok_or(place))
            .collect()
    };
    let cell = |place: usize| format!("line {} has `{}`", dates[place].0, dates[place].1);
    if let Some(order) = stated {
        return all_in(order)
            .map_err(|place| anyhow!("{}, which does not fit --dates", cell(place)));
    }
    match (all_in(DateOrder::DayFirst), all_in(DateOrder::MonthFirst)) {
        (Ok(one), Ok(other)) => {
            match one.iter().zip(other).position(|(one, other)| *one != other) {
                Some(place) => bail!(
                    "{}, which is ambiguous; pass --dates day-first or --dates month-first",
                    cell(place)
                ),
                None => Ok(one),
            }
        }
        (Ok(times), Err(_)) | (Err(_), Ok(times)) => Ok(times),
        (Err(month_first), Err(day_first)) => bail!(
            "{} with the day first, but {} with the month first; write the dates as 2024-01-31",
            cell(day_first),
            cell(month_first)
        ),
    }
}
