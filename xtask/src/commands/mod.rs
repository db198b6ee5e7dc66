//! The command line. Each command has a module, whose `Args` carries its help.

mod bench;
mod bisect;
mod cache;
mod compact;
mod compare;
mod completions;
mod doctor;
mod export;
mod gate;
mod gpu_archive;
mod import;
mod init;
mod list;
mod load;
mod mark;
mod nightly;
mod query;
mod report;
mod serve;
mod setup;
mod test;
mod trend;
mod verify;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::exit::Ending;

/// A reproducible benchmark lab for GPU and inference code.
#[derive(Parser)]
#[command(name = "benchlab", version, max_term_width = 100)]
#[command(after_help = "Start with `benchlab bench`, or `benchlab bench your-model.onnx`.")]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log each step to standard error, from every process and host
    #[arg(long, short, global = true, display_order = 900)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    Bench(Box<bench::Args>),
    Verify(Box<verify::Args>),
    Compare(Box<compare::Args>),
    Bisect(Box<bisect::Args>),
    Gate(Box<gate::Args>),
    Trend(Box<trend::Args>),
    Query(Box<query::Args>),
    Mark(Box<mark::Args>),
    Compact(Box<compact::Args>),
    Report(Box<report::Args>),
    Import(Box<import::Args>),
    Export(Box<export::Args>),
    Serve(Box<serve::Args>),
    Load(Box<load::Args>),
    Nightly(Box<nightly::Args>),
    Init(Box<init::Args>),
    List(Box<list::Args>),
    Doctor(Box<doctor::Args>),
    Setup(Box<setup::Args>),
    Cache(Box<cache::Args>),
    Test(Box<test::Args>),
    GpuArchive(Box<gpu_archive::Args>),
    Completions(Box<completions::Args>),
}

impl Cli {
    pub(crate) fn run(self) -> Result<Ending> {
        benchlab_measure::verbose::start(self.verbose);
        match self.command {
            Command::Bench(args) => bench::run(*args),
            Command::Verify(args) => verify::run(*args),
            Command::Compare(args) => compare::run(*args),
            Command::Bisect(args) => bisect::run(*args),
            Command::Gate(args) => gate::run(*args),
            Command::Trend(args) => trend::run(*args),
            Command::Query(args) => query::run(*args),
            Command::Mark(args) => mark::run(*args),
            Command::Compact(args) => compact::run(*args),
            Command::Report(args) => report::run(*args),
            Command::Import(args) => import::run(*args),
            Command::Export(args) => export::run(*args),
            Command::Serve(args) => serve::run(*args),
            Command::Load(args) => load::run(*args),
            Command::Nightly(args) => nightly::run(*args),
            Command::Init(args) => init::run(*args),
            Command::List(args) => list::run(*args),
            Command::Doctor(args) => doctor::run(*args),
            Command::Setup(args) => setup::run(*args),
            Command::Cache(args) => cache::run(*args),
            Command::Test(args) => test::run(*args),
            Command::GpuArchive(args) => gpu_archive::run(*args),
            Command::Completions(args) => completions::run(*args),
        }
    }
}
