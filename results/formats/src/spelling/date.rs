//! Dates in the spellings of tools and spreadsheets. One without an offset is in UTC.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

/// How to read `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// What a text means in each order. Most mean the same in both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Readings {
    day_first: Option<Timestamp>,
    month_first: Option<Timestamp>,
}

const CERTAIN: [&str; 13] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%b %d %Y",
    "%B %d %Y",
    "%a %d %b %Y",
    "%Y年%m月%d日",
];
const DAY_FIRST: [&str; 3] = ["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"];
const MONTH_FIRST: [&str; 3] = ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"];
const CLOCKS: [&str; 5] = [
    "%I:%M:%S %p",
    "%I:%M %p",
    "%H:%M:%S%.f",
    "%H:%M",
    "%H.%M.%S",
];

/// Without an `order`, the spelling must leave no doubt.
pub fn parse_time(text: &str, order: Option<DateOrder>) -> Result<Timestamp, String> {
    let readings = Readings::parse(text).ok_or_else(|| not_a_date(text))?;
    if let Some(order) = order {
        return readings.in_order(order).ok_or_else(|| not_a_date(text));
    }
    match (readings.day_first, readings.month_first) {
        (Some(one), Some(other)) if one != other => Err(format!(
            "`{text}` could have the day or the month first; write it as 2024-01-31"
        )),
        (one, other) => one.or(other).ok_or_else(|| not_a_date(text)),
    }
}

pub(crate) fn not_a_date(text: &str) -> String {
    let text = super::excerpt(text);
    format!("`{text}` is not a date; write it as 2024-01-31 or 2024-01-31T14:30:00Z")
}

impl Readings {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let certain = standard(text).or_else(|| by_patterns(text, &CERTAIN));
        let readings = Self {
            day_first: certain.or_else(|| by_patterns(text, &DAY_FIRST)),
            month_first: certain.or_else(|| by_patterns(text, &MONTH_FIRST)),
        };
        readings
            .day_first
            .or(readings.month_first)
            .map(|_| readings)
    }

    pub(crate) fn in_order(self, order: DateOrder) -> Option<Timestamp> {
        match order {
            DateOrder::DayFirst => self.day_first,
            DateOrder::MonthFirst => self.month_first,
        }
    }
}

fn standard(text: &str) -> Option<Timestamp> {
    if !text.contains('-')
        && let Ok(number) = text.replacen(',', ".", 1).parse()
    {
        return from_number(number, text);
    }
    let time = (text.parse().ok()).or_else(|| in_offset(text.parse().ok()?, Offset::UTC));
    // The parser also takes forms such as `240131T10`, which no tool writes.
    time.filter(|_| text.as_bytes().get(4) == Some(&b'-') || text.len() >= 15)
}

/// The ranges do not overlap, and each spans the years in which results could have been taken.
fn from_number(number: f64, text: &str) -> Option<Timestamp> {
    match number {
        25_569.0..73_051.0 => {
            // Spreadsheets count days, and 25,569 is the first of 1970.
            let seconds = ((number - 25_569.0) * 86_400.0).round();
            Timestamp::UNIX_EPOCH
                .checked_add(SignedDuration::from_secs(seconds as i64))
                .ok()
        }
        19_700_101.0..21_000_101.0 => in_offset(text.parse::<Date>().ok()?.into(), Offset::UTC),
        1e8..5e9 => Timestamp::from_millisecond((number * 1e3).round() as i64).ok(),
        1e11..5e12 => Timestamp::from_millisecond(number as i64).ok(),
        _ => None,
    }
}

fn by_patterns(text: &str, patterns: &[&str]) -> Option<Timestamp> {
    let text = super::plain(text).replace(", ", " ");
    patterns.iter().find_map(|pattern| {
        let (fields, used) = BrokenDownTime::parse_prefix(pattern, &text).ok()?;
        // `%Y` also takes the `24` of `31/01/24`.
        let date = fields.to_date().ok().filter(|date| date.year() >= 1900)?;
        let rest = text.get(used..)?;
        if rest.is_empty() {
            return in_offset(date.into(), Offset::UTC);
        }
        let (time, offset) = clock(rest.strip_prefix([' ', 'T', '-', '_'])?.trim())?;
        in_offset(date.to_datetime(time), offset)
    })
}

fn clock(text: &str) -> Option<(Time, Offset)> {
    CLOCKS.iter().find_map(|pattern| {
        let (fields, used) = BrokenDownTime::parse_prefix(pattern, text).ok()?;
        let offset = match text.get(used..)?.trim() {
            "" | "Z" | "UTC" | "GMT" => Offset::UTC,
            offset => ["%z", "%:z"]
                .iter()
                .find_map(|pattern| BrokenDownTime::parse(pattern, offset).ok()?.offset())?,
        };
        Some((fields.to_time().ok()?, offset))
    })
}

fn in_offset(time: DateTime, offset: Offset) -> Option<Timestamp> {
    offset.to_timestamp(time).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_day() {
        let expected: Timestamp = "2024-03-14T00:00:00Z".parse().unwrap();
        for text in [
            "2024-03-14",
            "2024-3-14",
            "2024/03/14",
            "14.03.2024",
            "14.3.24",
            "14/03/2024",
            "3/14/24",
            "14 Mar 2024",
            "14-Mar-24",
            "March 14, 2024",
            "20240314",
            "45365",
            "1710374400",
            "1710374400000",
            "2024-03-14T01:00:00+01:00",
            "2024-03-13 19:00:00 -0500",
            "Thu, 14 Mar 2024 00:00:00 GMT",
            "3/14/2024 12:00 AM",
            "03/14/2024-00:00:00",
            "2024-03-14 00:00:00 UTC",
            "2024年3月14日",
        ] {
            assert_eq!(parse_time(text, None), Ok(expected), "{text}");
        }
    }

    #[test]
    fn doubt_and_nonsense_are_refused() {
        assert!(
            parse_time("01/02/2024", None)
                .unwrap_err()
                .contains("day or the month")
        );
        for text in [
            "",
            "7",
            "2024",
            "yesterday",
            "2024-02-30",
            "14.03.2024 25:00",
            "NaN",
        ] {
            assert!(parse_time(text, None).is_err(), "{text}");
        }
    }
}
