//! Quantities as people write and read them. Times are stored in `ns` and sizes in `bytes`.

pub const NANOSECONDS: &str = "ns";
pub const BYTES: &str = "bytes";

#[derive(Clone, Debug, PartialEq)]
pub struct Quantity {
    pub value: f64,
    /// The stored unit; empty for a bare number.
    pub unit: String,
}

/// How many nanoseconds a unit of time is, or `None` for any other unit.
pub fn nanoseconds_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "ps" => 1e-3,
        "ns" => 1.0,
        // The micro sign and the Greek letter look alike.
        "us" | "\u{b5}s" | "\u{3bc}s" => 1e3,
        "ms" => 1e6,
        "s" | "sec" => 1e9,
        "min" => 60e9,
        "h" => 3600e9,
        _ => return None,
    })
}

/// How many bytes a unit of size is, or `None` for any other unit.
pub fn bytes_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "B" | "byte" | "bytes" => 1.0,
        "kB" | "KB" => 1e3,
        "MB" => 1e6,
        "GB" => 1e9,
        "TB" => 1e12,
        "KiB" => 1024.0,
        "MiB" => 1024_f64.powi(2),
        "GiB" => 1024_f64.powi(3),
        "TiB" => 1024_f64.powi(4),
        _ => return None,
    })
}

impl Quantity {
    /// Reads `2 ms`, `32MB` or `250000 states/s`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let number_ends = (1..=text.len().min(40))
            .rev()
            .filter(|&end| text.is_char_boundary(end));
        let (value, unit) = number_ends
            .filter_map(|end| Some((text[..end].parse::<f64>().ok()?, text[end..].trim())))
            .next()
            .filter(|(value, _)| value.is_finite())
            .ok_or_else(|| format!("`{text}` is not a quantity; write one such as \"2 ms\""))?;
        if unit.starts_with(|next: char| next.is_ascii_digit() || ",._'".contains(next)) {
            return Err(format!(
                "`{text}` is ambiguous; write the number with a decimal point and no separators"
            ));
        }
        let (scale, unit) = match (nanoseconds_in(unit), bytes_in(unit)) {
            (Some(scale), _) => (scale, NANOSECONDS),
            (_, Some(scale)) => (scale, BYTES),
            _ => (1.0, unit),
        };
        Ok(Self {
            value: value * scale,
            unit: unit.to_owned(),
        })
    }
}

/// Three significant digits in a fitting multiple: `9.12 µs`, `32.0 MB`, `225 M states/s`.
pub fn display(value: f64, unit: &str) -> String {
    let (size, name) = multiple(value, unit);
    let text = format!("{} {name}", three_digits(value / size));
    text.trim_end().to_owned()
}

/// The ends of an interval, in the multiple in which [`display`] shows `value`: `8.90–10.2`.
pub fn display_range((low, high): (f64, f64), value: f64, unit: &str) -> String {
    let (size, _) = multiple(value, unit);
    format!("{}–{}", three_digits(low / size), three_digits(high / size))
}

/// The size and name of the multiple of `unit` that fits `value`.
fn multiple(value: f64, unit: &str) -> (f64, String) {
    let (amount, per) = unit.split_at(unit.find('/').unwrap_or(unit.len()));
    let multiples: &[&str] = match amount {
        NANOSECONDS => &["ns", "µs", "ms", "s"],
        BYTES => &["B", "kB", "MB", "GB", "TB"],
        _ => &["", "k", "M", "G", "T"],
    };
    let (mut size, mut step) = (1.0, 0);
    while (value / size).abs() >= 999.5 && step + 1 < multiples.len() {
        size *= 1000.0;
        step += 1;
    }
    let name = match multiples[0] {
        "" => format!("{} {unit}", multiples[step]).trim().to_owned(),
        _ => format!("{}{per}", multiples[step]),
    };
    (size, name)
}

fn three_digits(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        ..0.001 => format!("{value:.2e}"),
        size => {
            // The factor moves 9.996 and 99.96, which round up, to the next decade.
            let decimals = (2.0 - (size * 1.0005).log10().floor()).max(0.0) as usize;
            format!("{value:.decimals$}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_convert_to_the_stored_unit() {
        for (text, value, unit) in [
            ("2 ms", 2e6, "ns"),
            ("0.1ms", 1e5, "ns"),
            ("1e3\u{a0}µs", 1e6, "ns"),
            ("32 MB", 32e6, "bytes"),
            ("1 KiB", 1024.0, "bytes"),
            ("250000 states/s", 250e3, "states/s"),
            (" 7 ", 7.0, ""),
        ] {
            let unit = unit.to_owned();
            assert_eq!(
                Quantity::parse(text),
                Ok(Quantity { value, unit }),
                "{text}"
            );
        }
    }

    #[test]
    fn separators_are_refused_because_they_could_mean_two_things() {
        for text in ["1,5 ms", "250,000 states/s", "1 000 ms", "fast", "inf", ""] {
            assert!(Quantity::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn display_keeps_three_digits() {
        assert_eq!(display(9120.0, "ns"), "9.12 µs");
        assert_eq!(display(999_700.0, "ns"), "1.00 ms");
        assert_eq!(display(9.998, "ns"), "10.0 ns");
        assert_eq!(display(32e6, "bytes"), "32.0 MB");
        assert_eq!(display(2.246e8, "states/s"), "225 M states/s");
        assert_eq!(display(12e6, "ns/token"), "12.0 ms/token");
        assert_eq!(display(2e9, "bytes/s"), "2.00 GB/s");
        assert_eq!(display(0.25, "W"), "0.250 W");
        assert_eq!(display_range((940.0, 1.39e6), 120e3, "ns"), "0.940–1390");
    }
}
