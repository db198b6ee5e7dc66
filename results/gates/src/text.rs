//! Users' text, made safe for a terminal or for Markdown.

/// One line in which nothing can command a terminal or reorder what surrounds it.
pub fn printable(text: &str) -> String {
    let replace = |character: char| match character {
        '\n' | '\r' | '\t' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '\u{fffd}',
        _ if character.is_control() => '\u{fffd}',
        _ => character,
    };
    text.chars().map(replace).collect()
}

/// One line that Markdown shows as it is, in a paragraph or a table cell.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in printable(text).chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '@' => {
                escaped.extend(['\\', character]);
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

/// One word of a command that a POSIX shell takes as it is.
pub fn shell_word(word: &str) -> String {
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "-_=.,/:@+".contains(character);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A signed percentage with a sensible number of digits: `+5.1%`.
pub fn percent(percent: f64) -> String {
    let decimals = usize::from(percent.abs() < 99.95);
    format!("{percent:+.decimals$}%")
}

/// `1 run`, `2 runs`.
pub fn count(count: usize, noun: &str) -> String {
    let ending = if count == 1 || noun.ends_with('s') {
        ""
    } else {
        "s"
    };
    format!("{count} {noun}{ending}")
}

/// The first ten characters of a commit or a hash.
pub fn abbreviated(hash: &str) -> &str {
    &hash[..hash.floor_char_boundary(10)]
}

/// One bar for each value, from the lowest to the highest.
pub fn sparkline(values: &[f64]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let low = values.iter().copied().fold(f64::INFINITY, f64::min);
    let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    // A flat series divides zero by zero, and NaN casts to the lowest bar.
    let bar = |value: &f64| BARS[((value - low) / (high - low) * 7.0).round() as usize];
    values.iter().map(bar).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        assert_eq!(printable("a\x1b[2Jb\nc\u{202e}"), "a\u{fffd}[2Jb c\u{fffd}");
        assert_eq!(markdown("<b>|[x](y)\n"), r"&lt;b&gt;\|\[x\](y) ");
    }

    #[test]
    fn sparkline_spans_the_values() {
        assert_eq!(sparkline(&[1.0, 8.0, 4.0]), "▁█▄");
        assert_eq!(sparkline(&[3.0, 3.0]), "▁▁");
    }
}
