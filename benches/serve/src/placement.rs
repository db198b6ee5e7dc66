//! From a job that names its engine to the process that will serve it.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use benchlab_datasets::{cache, hash};
use benchlab_measure::supervisor::{Ready, Workers};

use crate::server::Model;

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
