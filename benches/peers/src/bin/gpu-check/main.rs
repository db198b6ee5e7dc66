//! The one command in the GPU archive: it tries everything that only a GPU can show.

mod job;
mod kit;
mod report;
mod steps;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use benchlab_measure::supervisor::Interrupt;
use clap::{Parser, ValueEnum};

use kit::Kit;
use report::Report;
use steps::Step;

/// Kept back from the time allowed, for ending what still runs and writing the report.
const RESERVE: Duration = Duration::from_secs(10);

/// Checks the lab's engines on this host's first GPU, and writes one report. It needs no network,
/// carries on after failures, and exits with 1 if anything failed.
#[derive(Parser)]
#[command(name = "check")]
struct Arguments {
    /// The folder for `report.md` and the default suite's records
    #[arg(long, value_name = "DIR", default_value = "gpu-report")]
    out: PathBuf,
    /// The longest that it all may take
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..))]
    minutes: u32,
    /// Only these steps [default: all]
    #[arg(long, value_name = "STEP[,STEP]", value_delimiter = ',')]
    only: Vec<Step>,
    /// Every comparison with the peers, with PyTorch's compiler. Allow an hour with `--minutes`
    #[arg(long)]
    full: bool,
    /// Tests that run at once. Give 1 for a GPU in exclusive mode [default: half the cores, 2 to 6]
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..))]
    jobs: Option<u8>,
    /// An interpreter that has the peers' packages
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// Run on the simulated CUDA driver and a software Vulkan driver, to try the archive itself
    #[arg(long)]
    software: bool,
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let (start, interrupt) = (Instant::now(), Interrupt::on_signals()?);
    let allowed = Duration::from_secs(60) * arguments.minutes - RESERVE;
    fs::create_dir_all(&arguments.out)
        .with_context(|| format!("cannot make {}", arguments.out.display()))?;
    let mut kit = Kit::open(&arguments)?;
    let mut report = Report::new(arguments.out.join("report.md"), arguments.software);
    for &step in Step::value_variants() {
        let is_wanted = arguments.only.is_empty() || arguments.only.contains(&step);
        if !is_wanted && step != Step::Devices {
            continue;
        }
        let began = Instant::now();
        let deadline = (began + allowed.mul_f64(step.share())).min(start + allowed);
        let results = step.run(&mut kit, deadline, &interrupt);
        report.add(step, results, began.elapsed())?;
    }
    report.finish()
}
