//! Running benchlab's own programs, as a user would.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use benchlab_record::Part;

use crate::cargo;

/// An optimised `benchlab-runner`.
pub struct Runner {
    path: PathBuf,
}

pub fn workspace() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

/// The program that `BENCHLAB` names, or else `cargo xtask`.
pub fn benchlab() -> Command {
    if let Some(program) = env::var_os("BENCHLAB") {
        return Command::new(program);
    }
    let mut command = cargo::command(workspace());
    // Callers run it in projects of their own.
    command
        .args(["run", "--manifest-path"])
        .arg(workspace().join("Cargo.toml"))
        .args(["--package", "benchlab", "--"]);
    command
}

/// The standard output of a command that must succeed. All that it wrote is shown if it does not.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot start {command:?}"))?;
    let [text, errors] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(
        output.status.success(),
        "{command:?} ended with {}\n{text}{errors}",
        output.status
    );
    Ok(text.into_owned())
}

/// The reported value of a part's only case.
pub fn value(part: &Part, metric: &str) -> Result<f64> {
    let summaries = part.summaries();
    let [summary] = summaries.as_slice() else {
        anyhow::bail!("expected one case, and found {}", summaries.len());
    };
    let estimate = summary.metrics.get(metric).with_context(|| {
        let reason = summary
            .reason
            .as_ref()
            .or(summary.evidence.absent.get(metric));
        format!(
            "{} has no {metric}: {}",
            summary.case.id(),
            reason.map_or("", String::as_str)
        )
    })?;
    Ok(estimate.value)
}

impl Runner {
    /// The one that `BENCHLAB_RUNNER` names, or else a fresh build.
    pub fn find() -> Result<Self> {
        // Without the feature, llama's own runner would stay as it was last built.
        let features = if cfg!(feature = "llama") { "llama" } else { "" };
        let path = match env::var_os("BENCHLAB_RUNNER") {
            Some(path) => path.into(),
            None => cargo::build_runner(workspace(), features, None)?,
        };
        Ok(Self { path })
    }

    /// Takes the targets and options of `benchlab bench`. Nothing is stored, and a missed budget
    /// is no error, because a comparison needs the figure either way.
    pub fn measure(&self, arguments: &[&str]) -> Result<Part> {
        let folder = tempfile::tempdir()?;
        let record = folder.path().join("record.jsonl");
        output(
            Command::new(&self.path)
                .args(["bench", "--no-budgets"])
                .args(arguments)
                .arg("--record")
                .arg(&record),
        )?;
        Ok(Part::read(std::fs::read(record)?.as_slice())?)
    }
}
