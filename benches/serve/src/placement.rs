//! From a job that names its engine to the process that will serve it.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use benchlab_datasets::{cache, hash};
use benchlab_measure::plan::{Job, Plan};
use benchlab_measure::supervisor::{Prospect, Ready, Workers, cases_of_job};
use benchlab_record::Case;

use crate::server::Model;

/// On the first device that the plan's selection admits.
pub(crate) fn case<'a>(
    job: &'a Job,
    plan: &Plan,
    workers: &mut Workers<'a>,
    is_optimised: bool,
) -> Result<(Case, Prospect<'a>)> {
    let cases = cases_of_job(job, plan, workers, is_optimised)?;
    cases
        .into_iter()
        .next()
        .with_context(|| format!("{} has no engine to run on", job.point()))
}

pub(crate) fn place(ready: &Ready<'_>, workers: &Workers<'_>) -> Result<(Model, Command)> {
    // By what is loaded and not by the case, so that a slow build serves every rate and mode.
    let identity = serde_json::to_vec(&(&ready.job.recipe.task, ready.engine, &ready.device))?;
    let model = Model {
        job: ready.job.clone(),
        engine: ready.engine.to_owned(),
        device: ready.device.clone(),
        answers: ready.answers.clone(),
        cache: cache::folder(Path::new("served").join(&hash::of_bytes(identity)[..16]))?,
    };
    let mut command =
        workers.command_to_load(ready.engine, &ready.job.recipe.task, &ready.device)?;
    command.arg(crate::worker::ARGUMENT);
    Ok((model, command))
}
