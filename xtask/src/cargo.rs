//! Running cargo in a checkout of the lab. `benches/peers` includes this file too.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub(crate) const RUNNER: &str = "benchlab-runner";

/// Without the variables that `cargo run` sets, which build scripts watch and would rebuild for.
pub(crate) fn command(checkout: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    let is_of_package = |name: &str| {
        ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
    };
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_of_package)) {
        cargo.env_remove(name);
    }
    cargo.current_dir(checkout);
    cargo
}

/// Builds every runner that `features` allow, and returns the main one.
pub(crate) fn build_runner(
    checkout: &Path,
    features: &str,
    target: Option<&Path>,
) -> Result<PathBuf> {
    let mut cargo = command(checkout);
    cargo.args([
        "build",
        "--release",
        "--package",
        RUNNER,
        "--features",
        features,
    ]);
    cargo.envs(target.map(|folder| ("CARGO_TARGET_DIR", folder)));
    let failure = || format!("{RUNNER} did not build");
    let mut built = executables(&mut cargo).with_context(failure)?.into_iter();
    let runner = built.find(|(_, program)| program.file_stem() == Some(RUNNER.as_ref()));
    Ok(runner.with_context(failure)?.1)
}

/// Runs a build, and returns the main source and the path of each program that it made.
pub(crate) fn executables(build: &mut Command) -> Result<Vec<(PathBuf, PathBuf)>> {
    let output = build
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(
        output.status.success(),
        "cargo ended with {}",
        output.status
    );
    let program = |line: &[u8]| {
        let message: serde_json::Value = serde_json::from_slice(line).ok()?;
        let source = message["target"]["src_path"].as_str()?;
        Some((source.into(), message["executable"].as_str()?.into()))
    };
    let lines = output.stdout.split(|&byte| byte == b'\n');
    Ok(lines.filter_map(program).collect())
}
