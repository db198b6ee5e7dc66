//! What a unit converts to, and which way is better in it.

use benchlab_record::words::is_among;
use benchlab_record::{Direction, metric, units};

/// Things that are counted with a prefix attached, as in `Mops`. Any other word keeps its first
/// letter, because `tokens` and `msgs` have no prefix.
const COUNTED: &str = "bit call cell char cycle edge elem element eval event flip flop frame h \
    hash image img inf inference instr instruction io item iter iteration it key line lup mac \
    message msg node op operation packet pix pixel pkt point px queries query ray record req \
    request row sample state step teps tok token transaction txn update voxel word";
/// Units that are rates by themselves.
const RATES: &str = "qps fps rps tps ips pps ops iops flops bps hz";
/// Units that take small prefixes too, so that the case of `m` matters.
const PHYSICAL: [&str; 5] = ["J", "W", "Wh", "V", "A"];
const EACH_CALL: [&str; 7] = ["", "iter", "iteration", "it", "op", "call", "run"];
const BITS: &str = "bits";

#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    /// As it is stored.
    pub name: String,
    /// Turns a value as written into one as stored.
    pub scale: f64,
    pub direction: Direction,
    /// Whether neither the unit nor the file shows which way is better.
    pub is_direction_open: bool,
}

impl Unit {
    /// Takes out every prefix, so that a series stays one when its tool moves to the next multiple.
    /// Times become `ns`, sizes `bytes`, and rates count by the second.
    pub fn new(text: &str) -> Self {
        let text = super::name(text);
        let plain = super::plain(&text);
        let plain = plain.trim_end_matches('.');
        let per = plain.to_ascii_lowercase().find(" per ");
        let (above, below) = (plain.split_once('/'))
            .or(per.map(|at| (&plain[..at], &plain[at + " per ".len()..])))
            .unwrap_or((plain, ""));
        let (above, below) = (above.trim(), below.trim());
        let period = nanoseconds_in(below);
        let (top_scale, top) = unprefixed(above, period.is_some());
        let (bottom_scale, bottom) = match period {
            Some(period) => (period / 1e9, "s"),
            None => unprefixed(below, false),
        };
        let is_time = top == units::NANOSECONDS;
        let is_cost = is_time || top == units::BYTES || PHYSICAL.contains(&top);
        let is_rate = period.is_some() || (below.is_empty() && is_among(top, RATES));
        let name = if is_time && EACH_CALL.contains(&below.to_lowercase().as_str()) {
            top.to_owned()
        } else if is_cost || top == BITS || bottom_scale != 1.0 {
            format!("{top}/{bottom}").trim_end_matches('/').to_owned()
        } else if top_scale != 1.0 {
            format!("{top}{}", &plain[above.len()..])
        } else {
            text.to_string()
        };
        Self {
            name,
            scale: top_scale / bottom_scale,
            direction: if is_rate {
                Direction::HigherIsBetter
            } else {
                Direction::LowerIsBetter
            },
            is_direction_open: !is_rate && !is_cost,
        }
    }

    /// A bare count of something of which fewer is better.
    pub(crate) fn cost() -> Self {
        Self::new("").towards(Direction::LowerIsBetter)
    }

    pub(crate) fn towards(self, direction: Direction) -> Self {
        Self {
            direction,
            is_direction_open: false,
            ..self
        }
    }

    /// Whether the text is surely a unit, and not some other word.
    pub(crate) fn is_known(&self) -> bool {
        self.metric() != "value" || !self.is_direction_open || self.name == "%"
    }

    pub(crate) fn is_judged(&self) -> bool {
        self.direction != Direction::Neither
    }

    /// A time for each call, token or anything else.
    pub(crate) fn is_time(&self) -> bool {
        self.name.split('/').next() == Some(units::NANOSECONDS)
    }

    /// The name for a metric of which only the unit is known.
    pub fn metric(&self) -> &'static str {
        if self.name == units::NANOSECONDS {
            metric::LATENCY
        } else if self.direction == Direction::HigherIsBetter {
            metric::THROUGHPUT
        } else if self.name.trim_end_matches("/op") == units::BYTES {
            "size"
        } else {
            "value"
        }
    }
}

/// One side of a unit as a multiple of its base.
fn unprefixed(text: &str, is_rate: bool) -> (f64, &str) {
    if let Some(scale) = nanoseconds_in(text) {
        return (scale, units::NANOSECONDS);
    }
    let split = |at| text.is_char_boundary(at).then(|| text.split_at(at));
    let spaced = text.split_once([' ', '-']);
    let known = |(prefix, base)| multiple_of_known(prefix, base, is_rate);
    let attached = (0..=4).filter_map(split).chain(spaced).find_map(known);
    // A prefix that stands apart, or alone as in `M/s`, cannot be the start of a word.
    let apart = || {
        let (prefix, base) = spaced.unwrap_or((text, ""));
        // Alone, `m` is more likely minutes and `T` tokens.
        let is_prefix = prefix.len() > 1
            || ["k", "K", "M", "G"].contains(&prefix)
            || (prefix == "T" && !base.is_empty());
        Some((multiple(prefix).filter(|_| is_prefix)?, base))
    };
    attached.or_else(apart).unwrap_or((1.0, text))
}

fn multiple_of_known<'a>(prefix: &str, base: &'a str, is_rate: bool) -> Option<(f64, &'a str)> {
    if PHYSICAL.contains(&base) {
        let scale = match prefix {
            "p" => 1e-12,
            "n" => 1e-9,
            "u" | "\u{3bc}" => 1e-6,
            "m" => 1e-3,
            _ => multiple(prefix)?,
        };
        return Some((scale, base));
    }
    // `Mb/s` is the usual spelling for bits, while `Mb` and `mb/s` are careless ones for bytes.
    let means_bits = base == "b" && is_rate && !["m", "g", "t"].contains(&prefix);
    let base = if means_bits || is_among(base, "bit bits") {
        BITS
    } else if is_among(base, "b byte bytes") {
        units::BYTES
    } else {
        let singular = base.strip_suffix(['s', 'S']).unwrap_or(base);
        let is_counted = is_among(singular, COUNTED) || is_among(base, COUNTED);
        // One letter after another, as in `ph` or `kit`, is more likely a word of its own.
        let is_clear = base.len() > 2 || prefix.starts_with(['k', 'K', 'M', 'G', 'T']);
        ((is_counted && is_clear) || is_among(base, RATES)).then_some(base)?
    };
    Some((multiple(prefix)?, base))
}

fn multiple(prefix: &str) -> Option<f64> {
    const PREFIXES: [(&str, &str); 5] = [
        ("k kilo thousand", "ki kibi"),
        ("m mega million", "mi mebi"),
        ("g giga billion", "gi gibi"),
        ("t tera trillion", "ti tebi"),
        ("p peta", "pi pebi"),
    ];
    let mut powers = PREFIXES.into_iter().zip(1..);
    let prefixed = powers.find_map(|((decimal, binary), power)| {
        let decimal = is_among(prefix, decimal).then(|| 1e3_f64.powi(power));
        decimal.or(is_among(prefix, binary).then(|| 1024_f64.powi(power)))
    });
    prefixed.or(prefix.is_empty().then_some(1.0))
}

fn nanoseconds_in(text: &str) -> Option<f64> {
    let lower = text.to_lowercase();
    units::nanoseconds_in(match lower.strip_suffix('s').unwrap_or(&lower) {
        "picosecond" | "psec" => "ps",
        "nanosecond" | "nsec" | "nano" => "ns",
        "microsecond" | "usec" | "\u{3bc}sec" | "micro" => "us",
        "millisecond" | "msec" | "milli" => "ms",
        "second" | "sec" => "s",
        "minute" | "min" => "min",
        "hour" | "hr" => "h",
        // `H/s` counts hashes.
        _ if text == "H" => return None,
        _ => &lower,
    })
}

#[cfg(test)]
mod tests {
    use Direction::{HigherIsBetter, LowerIsBetter};

    use super::*;

    #[test]
    fn prefixes_are_taken_out_and_rates_are_better_higher() {
        for (text, name, scale, direction) in [
            ("MS", "ns", 1e6, LowerIsBetter),
            ("ｍｓ.", "ns", 1e6, LowerIsBetter),
            ("µs/op", "ns", 1e3, LowerIsBetter),
            ("Seconds", "ns", 1e9, LowerIsBetter),
            ("ms/token", "ns/token", 1e6, LowerIsBetter),
            ("ms/MB", "ns/bytes", 1.0, LowerIsBetter),
            ("B", "bytes", 1.0, LowerIsBetter),
            ("kb", "bytes", 1e3, LowerIsBetter),
            ("MiB", "bytes", 1048576.0, LowerIsBetter),
            ("Megabytes", "bytes", 1e6, LowerIsBetter),
            ("KB/op", "bytes/op", 1e3, LowerIsBetter),
            ("mJ/token", "J/token", 1e-3, LowerIsBetter),
            ("MW", "W", 1e6, LowerIsBetter),
            ("M", "", 1e6, LowerIsBetter),
            ("Ki", "", 1024.0, LowerIsBetter),
            ("GB/sec", "bytes/s", 1e9, HigherIsBetter),
            ("MB per second", "bytes/s", 1e6, HigherIsBetter),
            ("Gb/s", "bits/s", 1e9, HigherIsBetter),
            ("Mbit/s", "bits/s", 1e6, HigherIsBetter),
            ("Mbps", "bps", 1e6, HigherIsBetter),
            ("ops/ms", "ops/s", 1e3, HigherIsBetter),
            ("Mops/sec", "ops/sec", 1e6, HigherIsBetter),
            ("Kelem/s", "elem/s", 1e3, HigherIsBetter),
            ("k widgets/s", "widgets/s", 1e3, HigherIsBetter),
            ("kQPS", "QPS", 1e3, HigherIsBetter),
            ("TFLOPS", "FLOPS", 1e12, HigherIsBetter),
            ("GFLOP/s", "FLOP/s", 1e9, HigherIsBetter),
            ("MH/s", "H/s", 1e6, HigherIsBetter),
        ] {
            let unit = Unit::new(text);
            let found = (unit.name.as_str(), unit.scale, unit.direction);
            assert_eq!(found, (name, scale, direction), "{text}");
            let again = Unit::new(name);
            assert_eq!((again.name.as_str(), again.scale), (name, 1.0), "{text}");
        }
    }

    #[test]
    fn a_word_that_starts_like_a_prefix_is_kept() {
        for text in [
            "tokens/s",
            "msgs/s",
            "Packets/s",
            "iter/sec",
            "T/s",
            "tps",
            "pps",
            "points",
            "m",
            "%",
            "",
        ] {
            let unit = Unit::new(text);
            assert_eq!((unit.name.as_str(), unit.scale), (text, 1.0));
        }
    }
}
