//! The `load` command: drive mixes of served models, as `bench` times single ones.

use std::path::Path;

use anyhow::Result;
use benchlab_record::Command;
use benchlab_suite::kinds::load::LoadOptions;

use crate::exit::{BlameInput, Ending};
use crate::measuring::RunArgs;
use crate::provenance::ProvenanceArgs;

/// Drive several served models at once, store the run, and print the gate table
#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchlab load
  benchlab load mix --set mode=poisson --set rate=50,100
  benchlab load mix --set batch=1,8 --host gpu-box
  benchlab load my-mix.toml --address tcp://localhost:9000 --set mode=search --set p99=20ms")]
pub(crate) struct Args {
    #[command(flatten)]
    options: LoadOptions,
    /// Finish this project's latest interrupted load test, as it was asked for
    #[arg(long, conflicts_with_all = ["Choice", "address", "dialect", "duration", "replicates", "quick", "seed", "hosts"])]
    resume: bool,
    /// Hosts from benchlab.toml, or `all`, which both serve and send [default: this machine]
    #[arg(long = "host", value_name = "NAME[,NAME]", value_delimiter = ',')]
    hosts: Vec<String>,
    #[command(flatten)]
    provenance: ProvenanceArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    if args.resume {
        let load = Command::Load {
            address: None,
            engines: Vec::new(),
        };
        return args.run.resume(&load, &args.provenance);
    }
    args.run.start(&args.hosts, &args.provenance, |project, _| {
        let catalog = project.catalog()?;
        args.options.plan(&catalog, Path::new("")).bad_input()
    })
}
