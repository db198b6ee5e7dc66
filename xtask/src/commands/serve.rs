//! The `serve` command: plan the models, and let the runner serve them until an interrupt.

use std::path::Path;

use anyhow::{Result, anyhow};
use benchlab_measure::supervisor::Interrupt;
use benchlab_suite::kinds::load::{SERVE_ARGUMENT, ServeOptions};

use crate::exit::{BlameInput, Ending};
use crate::hosts::hand_over;
use crate::project::Project;
use crate::runner::Runner;

/// Put models behind the Kapsl socket protocol, until interrupted
#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchlab serve mnist squeezenet --engine ort-cpu --socket models.sock
  benchlab serve mix --tcp 9000")]
pub(crate) struct Args {
    #[command(flatten)]
    options: ServeOptions,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    let plan = args
        .options
        .plan(&Project::find()?.catalog()?, Path::new(""))
        .bad_input()?;
    let (runner, interrupt) = (Runner::find()?, Interrupt::on_signals()?);
    // The runner prints its own errors.
    let status = hand_over(&runner, SERVE_ARGUMENT, &plan, &interrupt, None)?;
    match status.code() {
        Some(2) => Err(anyhow!("nothing was started")).bad_input(),
        Some(code) => Ok(Ending::passed_if(code == 0)),
        None => Err(anyhow!("the runner ended with {status}")),
    }
}
