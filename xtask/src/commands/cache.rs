//! The `cache` command.

use anyhow::{Context, Result};
use benchlab_measure::cache_limit;
use benchlab_suite::CacheOptions;

use crate::exit::{BlameInput, Ending};
use crate::hosts::Host;
use crate::output::{print, printable};
use crate::project::Project;

/// Show what the cache holds, or clear it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchlab cache
  benchlab cache clear --host all

After each run, what was used longest ago is removed until the rest fits in BENCHLAB_CACHE_LIMIT.")]
pub(crate) struct Args {
    #[command(flatten)]
    options: CacheOptions,
    /// Hosts from benchlab.toml, or `all` [default: this machine]
    #[arg(
        long = "host",
        value_name = "NAME[,NAME]",
        value_delimiter = ',',
        global = true
    )]
    hosts: Vec<String>,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    cache_limit::read().bad_input()?;
    for host in Host::select(&Project::find()?, &args.hosts, None)? {
        let label = host.label();
        let text = host
            .cache(args.options)
            .with_context(|| format!("host {label}"))?;
        let prefix = if args.hosts.is_empty() {
            String::new()
        } else {
            format!("{label}: ")
        };
        print(printable(&(prefix + &text)))?;
    }
    Ok(Ending::Passed)
}
