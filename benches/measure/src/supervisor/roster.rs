//! The engines of a runner, the programs that host them, and the devices that they find.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail, ensure};
use benchlab_engine::{Device, Engine, Task};
use benchlab_record::EngineReport;

use super::{Interrupt, process};
use crate::find_engine;
use crate::plan::{Deadlines, Plan};
use crate::protocol::{Reply, Request};

const DISCOVERY: Deadlines = Deadlines {
    load: Duration::from_secs(60),
    run: Duration::from_secs(60),
};

pub struct Roster {
    /// The supervisor asks these only for their names and kinds of work.
    pub engines: Vec<Box<dyn Engine>>,
    /// The runner itself.
    pub program: PathBuf,
    /// Other builds of the runner, by the one engine that each serves.
    pub delegates: HashMap<String, PathBuf>,
}

/// Starts workers, and remembers what they found.
pub struct Workers<'a> {
    pub roster: &'a Roster,
    pub interrupt: &'a Interrupt,
    devices: HashMap<String, Result<Vec<Device>, String>>,
    /// Of each program, when the run began.
    stamps: HashMap<&'a Path, Option<(u64, SystemTime)>>,
}

impl<'a> Workers<'a> {
    pub fn new(roster: &'a Roster, interrupt: &'a Interrupt) -> Self {
        let programs = roster.delegates.values().chain([&roster.program]);
        Self {
            roster,
            interrupt,
            devices: HashMap::new(),
            stamps: programs.map(|path| (path.as_path(), stamp(path))).collect(),
        }
    }

    /// Fails once the program is another than the record names.
    pub fn command(&self, engine: &str) -> Result<Command> {
        let delegate = self.roster.delegates.get(engine);
        let program = delegate.unwrap_or(&self.roster.program).as_path();
        ensure!(
            stamp(program) == self.stamps[program],
            "{} was replaced during the run; start a new run",
            program.display()
        );
        Ok(Command::new(program))
    }

    /// The command for a worker that will load this task, with the engine's own variables.
    pub fn command_to_load(&self, engine: &str, task: &Task, device: &Device) -> Result<Command> {
        let mut command = self.command(engine)?;
        command.envs(find_engine(&self.roster.engines, engine)?.environment(task, device));
        Ok(command)
    }

    /// Looks for every engine that the plan has work for, or names.
    pub(super) fn report(&mut self, plan: &Plan) -> Result<Vec<EngineReport>> {
        let named = &plan.run.selection.engines;
        let mut reports = Vec::new();
        for engine in &self.roster.engines {
            let name = engine.name().to_owned();
            let has_work = plan.jobs.iter().any(|job| job.belongs_on(engine.as_ref()));
            if named.contains(&name)
                || plan.required_engines.contains(&name)
                || (named.is_empty() && has_work)
            {
                reports.push(EngineReport {
                    unavailable: self.devices(&name)?.clone().err(),
                    name,
                });
            }
        }
        Ok(reports)
    }

    /// The inner error says why the engine is unavailable. A worker looks, because a broken
    /// driver can hang or crash whoever loads it.
    pub(super) fn devices(&mut self, engine: &str) -> Result<&Result<Vec<Device>, String>> {
        if !self.devices.contains_key(engine) {
            tracing::debug!(engine, "looking for devices");
            let fetched = find_engine(&self.roster.engines, engine).map_or(Ok(()), Engine::prepare);
            let request = Request::Devices {
                engine: engine.to_owned(),
            };
            let found = match (
                process::ask(self.command(engine)?, &request, DISCOVERY, self.interrupt)?,
                fetched,
            ) {
                (Reply::Devices(devices), _) => Ok(devices),
                (_, Err(error)) => Err(format!("{error:#}")),
                (Reply::Outcome(outcome), _) => Err(outcome.reason().unwrap_or_default()),
                (reply, _) => bail!("{engine} answered {reply:?} when asked for its devices"),
            };
            self.devices.insert(engine.to_owned(), found);
        }
        Ok(&self.devices[engine])
    }
}

fn stamp(program: &Path) -> Option<(u64, SystemTime)> {
    let metadata = program.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}
