//! The process that holds one model, as the front sees it.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use benchlab_measure::plan::Deadlines;
use benchlab_measure::supervisor::{
    Interrupt, Phase, outcome_without_reply, redirect_driver_caches,
};
use benchlab_process::{Child, Echo, NoReply};
use benchlab_record::Outcome;

use super::Loaded;
use crate::worker::{Assignment, Report};

/// Dropping it ends the process.
pub(super) struct Process {
    pub id: u32,
    pub link: PathBuf,
    pub loaded: Loaded,
    child: Arc<Child<Report>>,
    ending: Arc<OnceLock<Outcome>>,
}

impl Process {
    /// The inner error says why the model did not load.
    pub(super) fn start(
        mut command: Command,
        assignment: &Assignment,
        interrupt: &Interrupt,
    ) -> Result<Result<Self, Outcome>> {
        redirect_driver_caches(&mut command, &assignment.model.cache);
        // It stays in our process group, so that suspending the group suspends the whole server.
        let child = Arc::new(Child::spawn(command, Echo::On)?);
        child.send(assignment)?;
        let deadlines = assignment.model.job.deadlines;
        let report = child.receive_within(deadlines.load, || interrupt.is_raised());
        let loaded = match settle(&child, report, Phase::Loading, deadlines)? {
            Ok(loaded) => loaded,
            Err(outcome) => return Ok(Err(outcome)),
        };
        let ending = Arc::new(OnceLock::new());
        let (watched, slot) = (Arc::clone(&child), Arc::clone(&ending));
        thread::spawn(move || {
            let report = watched.receive();
            if let Ok(Err(outcome)) = settle(&watched, report, Phase::Calling, deadlines) {
                let _ = slot.set(outcome);
            }
        });
        Ok(Ok(Self {
            id: child.id(),
            link: assignment.link.clone(),
            loaded,
            child,
            ending,
        }))
    }

    /// How the process ended, once it has.
    pub(super) fn ending(&self) -> Option<Outcome> {
        self.ending.get().cloned()
    }

    /// A dying process closes its sockets a moment before its status can be had.
    pub(super) fn wait_briefly_for_ending(&self) {
        let start = Instant::now();
        while self.ending().is_none() && start.elapsed() < Duration::from_secs(2) {
            thread::sleep(Duration::from_millis(1));
        }
    }

    pub(super) fn stop(&self) {
        let _ = self.child.kill();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Any failure ends the process, and a crash or a time-out gains the tail of its log.
fn settle(
    child: &Child<Report>,
    report: Result<Report, NoReply>,
    phase: Phase,
    deadlines: Deadlines,
) -> Result<Report> {
    let mut report = match report {
        Ok(report) => report,
        Err(cause) => Err(outcome_without_reply(child, cause, phase, deadlines)?),
    };
    if let Err(outcome) = &mut report {
        let log = child.kill_for_log();
        if let Outcome::Crashed { log_tail, .. } | Outcome::TimedOut { log_tail, .. } = outcome {
            *log_tail = log;
        }
    }
    Ok(report)
}
