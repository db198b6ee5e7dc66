//! A file's text, and the JSON documents in it.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Some ten million rows of CSV. The whole file is held in memory.
const LARGEST_FILE: u64 = 1 << 30;
/// A parsed document takes up to twenty times the room of its text.
const LARGEST_JSON: usize = 256 << 20;

pub(crate) struct Source {
    pub path: PathBuf,
    /// Without terminal colours or no-break spaces, and with `\n` for every line end.
    pub text: String,
}

/// A file of which the format cannot even be asked.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unreadable(&'static str);

impl Source {
    /// UTF-8, or whatever a byte-order mark says.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let bytes = read_bytes(path)?;
        let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(
            !damaged,
            Unreadable("it is not UTF-8 text; save it as UTF-8")
        );
        ensure!(!text.trim_start().is_empty(), Unreadable("it is empty"));
        Ok(Self::new(path, text.into_owned()))
    }

    pub(crate) fn new(path: &Path, mut text: String) -> Self {
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        if !text.is_ascii() {
            text = text.replace('\u{a0}', " ");
        }
        if text.contains('\x1b') {
            text = console::strip_ansi_codes(&text).into_owned();
        }
        Self {
            path: path.to_owned(),
            text,
        }
    }

    /// Whether this is JSON with all these keys. It holds for a damaged file too, whose error
    /// can then name the place.
    pub(crate) fn has_keys(&self, keys: &[&str]) -> bool {
        let has = |key| {
            let quoted = format!("\"{key}\"");
            self.text
                .split(&quoted)
                .skip(1)
                .any(|after| after.trim_start().starts_with(':'))
        };
        keys.iter().all(has) && next_document(&self.text, 0).is_some()
    }

    /// Every JSON object in the text, with those of a top-level array taken one by one. Tools
    /// write logs around them when both of their streams go to one file.
    pub(crate) fn objects<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        ensure!(
            self.text.len() <= LARGEST_JSON,
            "it is larger than the limit of 256 MiB for JSON"
        );
        let text = with_null_for_non_numbers(&self.text);
        let mut values = Vec::new();
        let mut position = 0;
        while let Some(start) = next_document(&text, position) {
            let mut stream = serde_json::Deserializer::from_str(&text[start..]).into_iter();
            match stream.next().context("the JSON is empty")? {
                Ok(Value::Array(items)) => values.extend(items),
                Ok(value) => values.push(value),
                Err(error) => return Err(damage(&error, text[..start].matches('\n').count())),
            }
            position = start + stream.byte_offset();
        }
        ensure!(!values.is_empty(), "it holds no JSON object");
        let typed = |(index, value)| {
            T::deserialize(value).with_context(|| format!("JSON object {}", index + 1))
        };
        values.into_iter().enumerate().map(typed).collect()
    }
}

pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let too_large = Unreadable("it is larger than the limit of 1 GiB; split it");
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    ensure!(size <= LARGEST_FILE, too_large);
    // A pipe has no size until it is read.
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST_FILE, too_large);
    Ok(bytes)
}

/// Where the next `{"` or `[{` opens a line, or follows an assignment as in `data.js`.
fn next_document(text: &str, from: usize) -> Option<usize> {
    let mut position = from;
    for line in text[from..].split_inclusive('\n') {
        let value = match line.split_once('=') {
            Some((name, value)) if name.trim_start().starts_with("window.") => value,
            _ => line,
        };
        let value = value.trim_start_matches([' ', '\t', ',']);
        let start = position + line.len() - value.len();
        let opens = |first, second| {
            value.starts_with(first) && text[start + 1..].trim_start().starts_with(second)
        };
        if opens('{', '"') || opens('[', '{') {
            return Some(start);
        }
        position += line.len();
    }
    None
}

fn damage(error: &serde_json::Error, lines_before: usize) -> anyhow::Error {
    let line = lines_before + error.line();
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    if error.is_eof() {
        anyhow!("the JSON is cut short at line {line}; did the tool finish?")
    } else if cause.contains("recursion limit") {
        anyhow!("line {line}: the JSON is nested deeper than the limit of 128 levels")
    } else {
        anyhow!("line {line}: the JSON is damaged: {cause}")
    }
}

/// Google Benchmark and Python write these bare, which JSON forbids.
fn with_null_for_non_numbers(text: &str) -> Cow<'_, str> {
    const WORDS: [&str; 7] = ["NaN", "-Infinity", "Infinity", "-nan", "nan", "-inf", "inf"];
    let mut mended = String::new();
    let (mut copied, mut in_string, mut escaped, mut previous) = (0, false, false, b'\n');
    for (position, byte) in text.bytes().enumerate() {
        match byte {
            // No JSON string spans lines, so a stray quote in a log line does no harm.
            b'\n' => (in_string, escaped) = (false, false),
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'N' | b'I' | b'n' | b'i' | b'-' if !in_string && b":,[".contains(&previous) => {
                let rest = &text[position..];
                if let Some(word) = WORDS.iter().find(|word| rest.starts_with(**word)) {
                    mended.push_str(&text[copied..position]);
                    mended.push_str("null");
                    copied = position + word.len();
                }
            }
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            previous = byte;
        }
    }
    if copied == 0 {
        return Cow::Borrowed(text);
    }
    Cow::Owned(mended + &text[copied..])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn objects(text: &str) -> Result<Vec<Value>> {
        Source::new(Path::new("file"), text.to_owned()).objects()
    }

    #[test]
    fn bare_non_numbers_are_null_and_strings_are_untouched() {
        let found = objects(r#"{"a": NaN, "b": [-Infinity, -1], "c": "x\": NaN", "d": null}"#);
        let expected = json!({"a": null, "b": [null, -1], "c": "x\": NaN", "d": null});
        assert_eq!(found.unwrap(), [expected]);
    }

    #[test]
    fn objects_are_found_among_log_lines() {
        let text = "[12:00] a \"log\n[\nloading\n  {\"a\": 1},\n  {\"a\": 2}\n]\ndone\n";
        assert_eq!(objects(text).unwrap(), [json!({"a": 1}), json!({"a": 2})]);
    }

    #[test]
    fn damage_is_named_with_its_line() {
        let deep = format!("{{\"a\": {}", "[".repeat(100_000));
        for (text, message) in [
            ("log\n{\"a\":\n 1,,}", "line 3: the JSON is damaged"),
            ("[{\"a\": 1},\n", "cut short at line 2"),
            (&deep, "limit of 128 levels"),
        ] {
            let error = objects(text).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
