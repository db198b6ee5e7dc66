//! How a test says that it could not run, so that `benchlab test` can list it and CI can refuse it.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Names the file that collects one line for each skip.
pub const LOG_VARIABLE: &str = "BENCHLAB_SKIP_LOG";
/// If set, a missing tool fails the test.
pub const FORBID_VARIABLE: &str = "BENCHLAB_NO_SKIPS";
/// If set, a checkout with no `../shared` skips the tests that read it, even when skips are forbidden.
pub const NO_SHARED_VARIABLE: &str = "BENCHLAB_NO_SHARED";

/// If set, simulated and software devices also run the cases that only a GPU is quick at.
pub const SLOW_VARIABLE: &str = "BENCHLAB_SLOW_TESTS";

/// Whether a test runs all of its cases, and not only those that are quick without a GPU.
pub fn runs_slow_cases(has_gpu: bool) -> bool {
    has_gpu || std::env::var_os(SLOW_VARIABLE).is_some()
}

/// Call this and return, where the host lacks something that CI installs.
pub fn missing(what: &str) {
    assert!(
        std::env::var_os(FORBID_VARIABLE).is_none(),
        "this test needs {what}"
    );
    note(what);
}

/// A file of third-party test data, from the `shared` folder beside the workspace.
pub fn shared(name: &str) -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(3)?
        .join("shared");
    let path = folder.join(name);
    if path.exists() {
        return Some(path);
    }
    let what = format!("../shared/{name}");
    if !folder.exists() && std::env::var_os(NO_SHARED_VARIABLE).is_some() {
        note(&what);
    } else {
        missing(&what);
    }
    None
}

fn note(what: &str) {
    let line = format!(
        "{}: needs {what}\n",
        std::thread::current().name().unwrap_or("a test")
    );
    match std::env::var_os(LOG_VARIABLE) {
        Some(path) => OpenOptions::new()
            .append(true)
            .create(true)
            .open(path)
            .and_then(|mut log| log.write_all(line.as_bytes()))
            .expect("the log of skipped tests is writable"),
        None => eprint!("skipped {line}"),
    }
}
