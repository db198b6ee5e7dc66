//! Finds the answers that a job's cases are checked against.

use anyhow::Result;
use benchlab_datasets::cache;
use benchlab_engine::{Device, Engine, Task, Work, WorkKind};
use benchlab_record::{Checked, Evidence, FindingResult, Outcome};

use super::roster::Workers;
use super::{DeviceLock, process};
use crate::check::{Answers, Oracle, Source};
use crate::plan::{Job, Reference};
use crate::protocol::{Reply, Request};

/// Serves all cases of one job, so that a reference that fails is tried only once.
pub(super) struct Finder<'a> {
    job: &'a Job,
    failure: Option<String>,
}

/// Why an oracle gave no answers.
enum Lack {
    /// The case's own engine cannot load the job, so none were computed.
    Refused(Outcome),
    Failed(String),
}

impl<'a> Finder<'a> {
    pub(super) fn new(job: &'a Job) -> Self {
        Self { job, failure: None }
    }

    /// The inner error is the outcome of a case that must not run. A declared reference has no
    /// substitute, because a weaker check would pass what it was declared to catch.
    pub(super) fn answers(
        &mut self,
        case: (&str, &Device),
        workers: &mut Workers<'_>,
        evidence: &mut Evidence,
    ) -> Result<Result<(Answers, Checked), Outcome>> {
        let job = self.job;
        let (found, checked) = match &job.recipe.reference {
            Reference::None => return Ok(Ok((Answers::None, Checked::None))),
            Reference::Itself => return Ok(Ok((Answers::Itself, Checked::Itself))),
            Reference::Expected(files) => (Ok(Source::Files(files.clone())), Checked::Expected),
            Reference::Builtin => {
                let found = self.consult(Ok(Oracle::Builtin), case, workers)?;
                (found, Checked::Reference)
            }
            Reference::Trusted { engine, task } => {
                let oracle = oracle(engine, Task::clone(task), workers)?;
                (self.consult(oracle, case, workers)?, Checked::Reference)
            }
            Reference::OtherEngine => match self.consult_others(case, workers)? {
                Some(found) => (found, Checked::CrossEngine),
                None => return Ok(Ok((Answers::Itself, Checked::Itself))),
            },
        };
        let answers = found.and_then(|source| {
            Answers::new(source, job, evidence).map_err(|error| Lack::Failed(format!("{error:#}")))
        });
        Ok(match answers {
            Ok(answers) => Ok((answers, checked)),
            Err(Lack::Refused(outcome)) => Err(outcome),
            Err(Lack::Failed(reason)) => Err(Outcome::Invalid {
                reason: format!("its reference failed: {reason}"),
            }),
        })
    }

    /// `None` if no other engine of this host answers.
    fn consult_others(
        &self,
        case: (&str, &Device),
        workers: &mut Workers<'_>,
    ) -> Result<Option<Result<Source, Lack>>> {
        let job = self.job;
        for other in &workers.roster.engines {
            let has_broken_source = job.recipe.findings.iter().any(|(language, finding)| {
                other.runs(*language) && finding.result == FindingResult::Broken
            });
            if other.name() == case.0 || !job.belongs_on(other.as_ref()) || has_broken_source {
                continue;
            }
            let oracle = oracle(other.name(), task_for(other.as_ref(), job), workers)?;
            if oracle.is_ok() {
                match Self::new(job).consult(oracle, case, workers)? {
                    Err(Lack::Failed(_)) => {}
                    found => return Ok(Some(found)),
                }
            }
        }
        Ok(None)
    }

    fn consult(
        &mut self,
        oracle: Result<Oracle, String>,
        case: (&str, &Device),
        workers: &Workers<'_>,
    ) -> Result<Result<Source, Lack>> {
        let job = self.job;
        if let Ok(oracle) = &oracle
            && let Some(source) = oracle.cached(job)?
        {
            return Ok(Ok(source));
        }
        // Built-in work loads anywhere, and a server is not this host's to try.
        let may_be_refused =
            oracle != Ok(Oracle::Builtin) && !matches!(job.recipe.task.work, Work::Remote(_));
        if may_be_refused && let Some(outcome) = refusal(job, case, workers)? {
            return Ok(Err(Lack::Refused(outcome)));
        }
        let computed = match (self.failure.take(), oracle) {
            (Some(reason), _) | (None, Err(reason)) => Err(reason),
            (None, Ok(oracle)) => compute(&oracle, job, workers)?,
        };
        self.failure = computed.as_ref().err().cloned();
        Ok(computed.map_err(Lack::Failed))
    }
}

/// On the engine's first device. The inner error says why it has none.
fn oracle(engine: &str, task: Task, workers: &mut Workers<'_>) -> Result<Result<Oracle, String>> {
    let devices = workers.devices(engine)?.clone();
    Ok(devices.and_then(|devices| {
        let device = devices.into_iter().next();
        Ok(Oracle::Engine {
            name: engine.to_owned(),
            device: device.ok_or(format!("{engine} has no device"))?,
            task: Box::new(task),
        })
    }))
}

/// Without the source that this engine does not run, so that editing it keeps the cached answers.
fn task_for(engine: &dyn Engine, job: &Job) -> Task {
    let mut task = job.recipe.task.clone();
    if let Work::Kernel(kernel) = &mut task.work {
        kernel.wgsl.take_if(|_| !engine.runs(WorkKind::Wgsl));
        kernel.cuda.take_if(|_| !engine.runs(WorkKind::Cuda));
    }
    task
}

/// Loads the job on the case's device, with caches that are then thrown away.
fn refusal(
    job: &Job,
    (engine, device): (&str, &Device),
    workers: &Workers<'_>,
) -> Result<Option<Outcome>> {
    let _lock = DeviceLock::acquire(Some(device), workers.interrupt)?;
    let cache = cache::scratch()?;
    let mut command = workers.command_to_load(engine, &job.recipe.task, device)?;
    process::redirect_driver_caches(&mut command, cache.path());
    let request = Request::Load {
        task: job.recipe.task.clone().into(),
        engine: engine.to_owned(),
        device: device.clone(),
        cache: cache.path().to_owned(),
    };
    let reply = process::ask(command, &request, job.deadlines, workers.interrupt)?;
    Ok(match reply {
        Reply::Outcome(outcome) => Some(outcome),
        _ => None,
    })
}

fn compute(oracle: &Oracle, job: &Job, workers: &Workers<'_>) -> Result<Result<Source, String>> {
    let (command, device) = match oracle {
        Oracle::Builtin => (workers.command("")?, None),
        Oracle::Engine { name, device, task } => {
            (workers.command_to_load(name, task, device)?, Some(device))
        }
    };
    tracing::debug!(job = job.point(), "computing the reference");
    let _lock = DeviceLock::acquire(device, workers.interrupt)?;
    let request = Request::Answer {
        job: job.clone().into(),
        oracle: oracle.clone(),
    };
    let reply = process::ask(command, &request, job.deadlines, workers.interrupt)?;
    Ok(match reply {
        Reply::Outcome(outcome) => Err(outcome.reason().unwrap_or_default()),
        _ => (oracle.cached(job)?).ok_or_else(|| "it vanished from the cache".to_owned()),
    })
}
