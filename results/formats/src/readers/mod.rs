//! The formats that are told by a file's content. A new one is a file here and a line in `ALL`.

pub(super) mod criterion;
mod divan;
mod github_action;
mod google_benchmark;
mod hyperfine;
mod llama_bench;
mod nvbench;
mod plain_csv;
mod pytest_benchmark;
mod record;
mod trtexec;

use anyhow::Result;
use serde_json::Value;

use super::findings::Findings;
use super::source::Source;

pub(super) struct Format {
    pub name: &'static str,
    pub recognises: fn(&Source) -> bool,
    pub read: fn(&Source, &mut Findings) -> Result<()>,
}

/// The first that recognises a file reads it. Those that look only at a file's start come first,
/// and logs, which could quote anything, come last.
pub(super) const ALL: [Format; 13] = [
    record::FORMAT,
    plain_csv::FORMAT,
    llama_bench::CSV,
    github_action::FORMAT,
    nvbench::FORMAT,
    pytest_benchmark::FORMAT,
    google_benchmark::FORMAT,
    hyperfine::FORMAT,
    llama_bench::JSON,
    trtexec::times::FORMAT,
    trtexec::log::FORMAT,
    divan::FORMAT,
    llama_bench::MARKDOWN,
];

/// Some tools write numbers as strings.
fn number_of(value: &Value) -> Option<f64> {
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok());
    number.filter(|number| number.is_finite())
}

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    }
}

/// As the lab names its own cases: `model/batch=8,fp16`.
fn with_settings<T: std::borrow::Borrow<str>>(name: &str, settings: &[T]) -> String {
    match settings {
        [] => name.to_owned(),
        _ => format!("{name}/{}", settings.join(",")),
    }
}
