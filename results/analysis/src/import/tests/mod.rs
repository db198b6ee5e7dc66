//! Every format on small files of our own, read back from a store.

mod csv;
mod fuzz;
mod names;
mod tools;
mod values;

use std::path::Path;

use super::*;
use crate::history::{Filter, History};
use crate::store::Depth;

const FIXTURES: [(&str, &str); 12] = [
    (
        "google_benchmark.json",
        include_str!("fixtures/google_benchmark.json"),
    ),
    (
        "pytest_benchmark.json",
        include_str!("fixtures/pytest_benchmark.json"),
    ),
    (
        "hyperfine_1.json",
        include_str!("fixtures/hyperfine_1.json"),
    ),
    (
        "hyperfine_2.json",
        include_str!("fixtures/hyperfine_2.json"),
    ),
    ("nvbench.json", include_str!("fixtures/nvbench.json")),
    (
        "github_action.txt",
        include_str!("fixtures/github_action.txt"),
    ),
    ("divan.txt", include_str!("fixtures/divan.txt")),
    ("llama_bench.md", include_str!("fixtures/llama_bench.md")),
    ("llama_bench.csv", include_str!("fixtures/llama_bench.csv")),
    (
        "llama_bench.json",
        include_str!("fixtures/llama_bench.json"),
    ),
    ("trtexec.txt", include_str!("fixtures/trtexec.txt")),
    (
        "trtexec.timing.json",
        include_str!("fixtures/trtexec.timing.json"),
    ),
];

fn read<'a>(name: &str, text: &str, options: &'a Options) -> Result<File<'a>> {
    File::from_text(Path::new(name), text.to_owned(), options)
}

fn stored(file: File) -> (History, Taken) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path().to_str().unwrap()).unwrap();
    let (taken, offer) = offer(file);
    store.take(vec![offer], false).unwrap();
    (
        store
            .history(&Filter::default(), Depth::Everything)
            .unwrap(),
        taken,
    )
}

/// The [`lines`] of a file with this name and text.
fn results(name: &str, text: &str) -> Vec<String> {
    let options = Options::default();
    let file = read(name, text, &options).unwrap_or_else(|error| panic!("{text}: {error:#}"));
    lines(&stored(file).0)
}

/// A line for each point and failure.
fn lines(history: &History) -> Vec<String> {
    let mut lines = Vec::new();
    for series in &history.series {
        let key = &series.key;
        let line = |value| format!("{} | {} | {value} {}", key.benchmark, key.metric, key.unit);
        lines.extend(series.values().into_iter().map(line));
    }
    let failures = history.failures.iter();
    lines.extend(
        failures.map(|failure| format!("{} failed: {}", failure.benchmark, failure.reason)),
    );
    lines
}

/// The host, time and commit of the first point.
fn origin(history: &History) -> String {
    let series = &history.series[0];
    let source = history.source(&series.points[0]);
    let time = source.time().map(|time| time.to_string());
    let [time, commit] = [&time, &source.commit].map(|text| text.as_deref().unwrap_or("-"));
    format!("{} {time} {commit}", series.key.host)
}
