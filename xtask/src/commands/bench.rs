//! The `bench` command: measure, store, judge, and measure suspects again.

use std::path::Path;

use anyhow::Result;
use benchlab_record::Command;
use benchlab_suite::MeasureOptions;

use crate::exit::{BlameInput, Ending};
use crate::measuring::RunArgs;
use crate::planning::{CaseArgs, known_memory};

/// Measure, store the run, and print the gate table
#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchlab bench
  benchlab bench model.onnx --set batch=1,64 --set precision=f32,f16
  benchlab bench --suite nightly --host all")]
pub(crate) struct Args {
    #[command(flatten)]
    selection: CaseArgs,
    #[command(flatten)]
    measuring: MeasureOptions,
    /// Finish this project's latest interrupted run, as it was asked for
    #[arg(long, conflicts_with_all = ["Choice", "shard", "timeout", "seed", "MeasureOptions", "hosts"])]
    resume: bool,
    #[command(flatten)]
    run: RunArgs,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    let (selection, measuring) = (&args.selection, &args.measuring);
    if args.resume {
        return args.run.resume(&Command::Bench, &selection.provenance);
    }
    args.run
        .start(&selection.hosts, &selection.provenance, |project, hosts| {
            let (purpose, method) = (measuring.purpose(), measuring.method());
            let (catalog, memory) = (project.catalog()?, known_memory(hosts));
            (selection
                .cases
                .plan(&catalog, Path::new(""), purpose, method, memory))
            .bad_input()
        })
}
