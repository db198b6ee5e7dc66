//! The process that holds one model. An instance stays on its thread, so that thread also does the
//! reading and writing, and never blocks on a client.

mod answer;
mod outbox;
mod session;
mod sessions;
mod watchdog;

use std::path::PathBuf;

use anyhow::{Context, Result};
use benchlab_engine::Engine;
use benchlab_measure::Failure;
use benchlab_process::parent::{accept_request, reply};
use benchlab_record::Outcome;
use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;
use crate::link::Listener;
use crate::server::{Loaded, Model};
use answer::Answerer;

/// The runner's argument that makes it the process of one served model.
pub const ARGUMENT: &str = "serve-worker";

/// An error is the worker's last word.
pub(crate) type Report = Result<Loaded, Outcome>;

/// One line on standard input, which then stays open for as long as the worker may live.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub id: u32,
    pub model: Model,
    pub token: Option<String>,
    pub link: PathBuf,
    pub ledger: PathBuf,
}

/// The whole life of the process that a [`crate::Placement`]'s command starts.
pub fn run(engines: &[Box<dyn Engine>]) -> Result<()> {
    let assignment: Assignment = accept_request()?;
    if let Err(failure) = serve(&assignment, engines) {
        reply(&Report::Err(failure.into()));
    }
    Ok(())
}

fn serve(assignment: &Assignment, engines: &[Box<dyn Engine>]) -> Result<(), Failure> {
    let (mut answerer, loaded) = Answerer::load(assignment, engines)?;
    let ledger = Ledger::open(&assignment.ledger).context("cannot map the connections' ledger")?;
    let path = &assignment.link;
    let listener = Listener::bind(path)
        .with_context(|| format!("cannot listen on {}; try a shorter TMPDIR", path.display()))?;
    reply(&Report::Ok(loaded));
    Ok(sessions::run(listener, &ledger, &mut answerer).context("cannot wait for requests")?)
}
