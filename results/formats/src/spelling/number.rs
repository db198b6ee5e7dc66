//! Numbers with either decimal mark and with or without separators between thousands.

use benchlab_record::words::is_among;

/// The character before the fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    /// With the decimal mark that its spelling proves, if any.
    Certain(f64, Option<DecimalMark>),
    /// Such as `1,250`: this value if the mark is the decimal one, else 1000 times as much.
    Doubtful(f64, DecimalMark),
}

/// Whether the text is NaN or an infinity, as languages and spreadsheets print them.
pub(crate) fn is_not_finite(text: &str) -> bool {
    let word = text.trim_start_matches(['-', '+']).split(['(', ' ']).next();
    is_among(word.unwrap_or_default(), "nan inf infinity ∞")
}

impl Number {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if let Ok(value) = text.parse::<f64>() {
            return (value.is_finite())
                .then(|| Self::with_one_mark(text, value, DecimalMark::Point));
        }
        let text = super::plain(text).replace('\u{2212}', "-");
        let marks = || text.matches(['.', ',']);
        let last = text.rfind(['.', ',']);
        // The last mark is the decimal one, unless it repeats.
        let decimal =
            last.filter(|&at| marks().filter(|mark| text[at..].starts_with(mark)).count() == 1);
        let (whole, fraction) =
            decimal.map_or((&text[..], ""), |at| (&text[..at], &text[at + 1..]));
        let groups: Vec<_> = whole
            .split(['.', ',', ' ', '\'', '\u{2019}', '_'])
            .collect();
        let is_grouped = |group: &&str| group.len() == 3;
        let first_fits = (1..=3).contains(&groups[0].trim_start_matches(['-', '+']).len());
        if groups.len() > 1 && !(first_fits && groups[1..].iter().all(is_grouped)) {
            return None;
        }
        let point = if decimal.is_some() { "." } else { "" };
        let value = format!("{}{point}{fraction}", groups.concat()).parse().ok();
        let value = value.filter(|value: &f64| value.is_finite())?;
        let mark = last.map(
            |at| match (text[at..].starts_with('.'), decimal.is_some()) {
                (true, true) | (false, false) => DecimalMark::Point,
                _ => DecimalMark::Comma,
            },
        );
        Some(match mark {
            Some(mark) if groups.len() == 1 => Self::with_one_mark(&text, value, mark),
            _ => Self::Certain(value, mark),
        })
    }

    /// Splits `12.5 ms` into the number and the rest.
    pub(crate) fn parse_with_unit(text: &str) -> Option<(Self, &str)> {
        if let Some(number) = Self::parse(text) {
            return Some((number, ""));
        }
        let end = text.rfind(|character: char| character.is_ascii_digit())? + 1;
        Some((Self::parse(&text[..end])?, text[end..].trim()))
    }

    pub(crate) fn value(self, decimal: DecimalMark) -> f64 {
        match self {
            Self::Doubtful(value, mark) if mark != decimal => (value * 1000.0).round(),
            _ => self.face_value(),
        }
    }

    /// The value if a doubtful mark is the decimal one.
    pub(crate) fn face_value(self) -> f64 {
        let (Self::Certain(value, _) | Self::Doubtful(value, _)) = self;
        value
    }

    fn with_one_mark(text: &str, value: f64, mark: DecimalMark) -> Self {
        let digits = match text.as_bytes() {
            [b'-' | b'+', rest @ ..] | rest => rest,
        };
        let Some(at) = digits.iter().position(|byte| matches!(byte, b'.' | b',')) else {
            return Self::Certain(value, None);
        };
        let fraction = &digits[at + 1..];
        let could_be_thousands = (1..=3).contains(&at)
            && digits[0] != b'0'
            && fraction.len() == 3
            && fraction.iter().all(u8::is_ascii_digit);
        if could_be_thousands {
            Self::Doubtful(value, mark)
        } else {
            Self::Certain(value, Some(mark))
        }
    }
}

#[cfg(test)]
mod tests {
    use DecimalMark::{Comma, Point};
    use Number::{Certain, Doubtful};

    use super::*;

    #[test]
    fn a_spelling_proves_its_mark_or_is_doubtful() {
        for (text, expected) in [
            ("12", Certain(12.0, None)),
            ("1.5e3", Certain(1500.0, Some(Point))),
            ("1,5E+03", Certain(1500.0, Some(Comma))),
            ("0,250", Certain(0.25, Some(Comma))),
            ("1,234.5", Certain(1234.5, Some(Point))),
            ("-1.234,5", Certain(-1234.5, Some(Comma))),
            ("1\u{a0}234,567", Certain(1234.567, Some(Comma))),
            ("1,234,567", Certain(1_234_567.0, Some(Point))),
            ("1'234", Certain(1234.0, None)),
            ("１２．５", Certain(12.5, Some(Point))),
            ("1.250", Doubtful(1.25, Point)),
            ("1,250", Doubtful(1.25, Comma)),
        ] {
            assert_eq!(Number::parse(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn other_text_is_no_number() {
        for text in [
            "", "inf", "NaN", "1e999", "1.2.3", "12 5", "1,23,4", "about 3", "-",
        ] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
    }
}
