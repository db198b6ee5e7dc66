//! The `test` command: every test of this workspace, and a list of those that could not run.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use benchlab_datasets::runtimes::{self, Runtime};
use benchlab_record::skip;

use crate::exit::{BlameInput, Ending};
use crate::output::say;
use crate::runner::{self, Runner};

/// Tested apart from the rest, and selected just as `cargo xtask` selects them, because any other
/// selection changes polars' features and builds it again.
const WITH_POLARS: [&str; 2] = ["benchlab", "benchlab-analysis"];
const LLAMA: &str = "benchlab-llama";

/// Run all of the lab's own tests (in its checkout only)
#[derive(clap::Args)]
#[command(after_help = "Example: cargo xtask test --no-skips")]
pub(crate) struct Args {
    /// Only tests whose names contain this
    filter: Option<String>,
    /// Fail a test whose tool or data is missing, in place of skipping it
    #[arg(long)]
    no_skips: bool,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    let checkout = runner::checkout()
        .context("`test` runs the lab's own tests; use `cargo xtask test` in its checkout")
        .bad_input()?;
    for runtime in [Runtime::OnnxRuntime, Runtime::WebGpu, Runtime::Nvrtc] {
        if let Err(error) = runtimes::install(runtime) {
            say(format_args!("{error:#}"));
        }
    }
    let runner = Runner::find()?;
    let has_llama = runner.has_llama();
    let log = tempfile::NamedTempFile::new()?;

    let with_polars = WITH_POLARS
        .iter()
        .flat_map(|package| ["--package", package])
        .collect();
    let mut selections: Vec<Vec<_>> = vec![without_polars(), with_polars];
    // In release, where `setup llama` has built llama.cpp already.
    selections.extend(has_llama.then(|| vec!["--release", "--package", LLAMA]));
    let mut passed = has_llama || !args.no_skips;
    for selection in selections {
        let mut cargo = crate::cargo::command(checkout);
        cargo
            .args(["test", "--no-fail-fast"])
            .args(selection)
            .args(&args.filter);
        cargo
            .env("BENCHLAB_RUNNER", &runner.program)
            .env(skip::LOG_VARIABLE, log.path());
        cargo.envs(args.no_skips.then_some((skip::FORBID_VARIABLE, "1")));
        passed &= cargo.status().context("cannot run cargo")?.success();
    }

    let logged = std::fs::read_to_string(log.path())?;
    let llama =
        (!has_llama).then_some("the tests of benchlab-llama: need `cargo xtask setup llama`");
    let skipped: BTreeSet<_> = logged.lines().chain(llama).collect();
    say(format_args!("\n{} skipped", skipped.len()));
    skipped
        .iter()
        .for_each(|line| say(format_args!("  {line}")));
    say(if passed {
        "all tests that ran passed"
    } else {
        "FAILED"
    });
    Ok(Ending::passed_if(passed))
}

/// cargo's arguments for the packages that need neither polars nor llama.cpp.
pub(super) fn without_polars() -> Vec<&'static str> {
    let others = WITH_POLARS.into_iter().chain([LLAMA]);
    let others = others.flat_map(|package| ["--exclude", package]);
    ["--workspace"].into_iter().chain(others).collect()
}
