//! Carries out a plan on this host: one fresh worker process for each replicate.

mod cases;
pub mod host;
mod lock;
mod process;
mod reference;
mod roster;
mod skipping;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail};
use benchlab_datasets::{cache, hash};
use benchlab_record::{Header, Line, Outcome, Pass, Replicate, Runner, Status};
use jiff::Timestamp;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

pub use cases::{Prospect, Ready, is_selected, of_job as cases_of_job, recorded};
pub use lock::DeviceLock;
pub use process::{Phase, log_tail, outcome_without_reply, redirect_driver_caches};
pub use roster::{Roster, Workers};
pub use skipping::reason_to_skip;

use crate::check::Answers;
use crate::find_engine;
use crate::lifecycle::{Visit, visits};
use crate::mix;
use crate::plan::Plan;
use crate::protocol::{Assignment, Reply, Request};

/// Set from a signal handler or another thread to end a run early, keeping what was finished.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// Takes the replicate with this index of one mix, and gives an outcome for each of its models.
pub type LoadGenerator<'a> =
    dyn FnMut(&Plan, &[&Ready<'_>], u32, &Workers<'_>) -> Result<Vec<Outcome>> + 'a;

/// Cases that are measured together, each with its id: the models of a mix, or one case alone.
type Group<'a> = Vec<(String, Ready<'a>)>;

/// Writes the record, line by line, as it becomes true.
pub fn run(
    plan: &Plan,
    roster: &Roster,
    runner: Runner,
    generator: &mut LoadGenerator<'_>,
    interrupt: &Interrupt,
    record: &mut dyn Write,
) -> Result<()> {
    plan.ensure_own_version()?;
    let is_optimised = runner.opt_level != "0";
    let mut workers = Workers::new(roster, interrupt);
    let header = header(plan, &mut workers, runner)?;
    let mut write = |line: Line| line.write(&mut *record).context("cannot write the record");
    write(Line::Header(header.into()))?;

    let groups = announce(plan, &mut workers, is_optimised, &mut write)?;
    measure(plan, groups, &workers, generator, &mut write)
}

/// Records every case, and the outcome of those that cannot run. Returns the others.
fn announce<'a>(
    plan: &'a Plan,
    workers: &mut Workers<'a>,
    is_optimised: bool,
    write: &mut dyn FnMut(Line) -> Result<()>,
) -> Result<Vec<Group<'a>>> {
    let first = Visit {
        pass: plan.method.repeats().map_or(Pass::Timing, |_| Pass::Verify),
        index: 0,
        is_reported: true,
    };
    let mut groups = Vec::new();
    for jobs in plan.groups() {
        let (mut group, mut absent) = (Group::new(), Vec::new());
        for job in jobs {
            for (case, prospect) in cases::of_job(job, plan, workers, is_optimised)? {
                let id = case.id();
                write(Line::Case(case.into()))?;
                match prospect {
                    Prospect::Ready(ready) => group.push((id, *ready)),
                    Prospect::Settled(outcome) => {
                        absent.push((id.clone(), outcome.status()));
                        write(line(&id, first, Timestamp::now(), outcome))?;
                    }
                }
            }
        }
        if !plan.method.is_load() {
            groups.extend(group.into_iter().map(|case| vec![case]));
        } else if let Some((failed, _)) = absent.iter().find(|(_, status)| status.is_failure()) {
            for (id, _) in group {
                write(line(&id, first, Timestamp::now(), mix::skipped_for(failed)))?;
            }
        } else {
            let note =
                |(id, status): &(_, _)| format!("the mix ran without {id}, which is {status}");
            for (_, ready) in &mut group {
                ready.evidence.notes.extend(absent.iter().map(note));
            }
            groups.push(group);
        }
    }
    Ok(groups)
}

fn measure(
    plan: &Plan,
    mut groups: Vec<Group<'_>>,
    workers: &Workers<'_>,
    generator: &mut LoadGenerator<'_>,
    write: &mut dyn FnMut(Line) -> Result<()>,
) -> Result<()> {
    let scratch = cache::scratch()?;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(plan.run.seed);
    let mut wrong = Vec::new();
    for (round, visit) in visits(&plan.method).into_iter().enumerate() {
        let is_done = |id: &str| {
            plan.done
                .contains(&(id.to_owned(), visit.pass, visit.index))
        };
        // Every round has its own order, so that drift and neighbours fall on all cases alike.
        groups.shuffle(&mut random);
        for group in &mut groups {
            if group.iter().all(|(id, _)| is_done(id)) {
                continue;
            }
            let (ids, cases): (Vec<_>, Vec<_>) =
                group.iter().map(|(id, ready)| (id.as_str(), ready)).unzip();
            let started = Timestamp::now();
            let mut outcomes = if plan.method.is_load() {
                generator(plan, &cases, visit.index, workers)?
            } else {
                vec![replicate(
                    ids[0],
                    cases[0],
                    visit,
                    plan,
                    workers,
                    scratch.path(),
                )?]
            };
            for (id, outcome) in ids.iter().zip(&mut outcomes) {
                // An engine that started in an earlier round is not missing from this host: it broke.
                if let Outcome::Unavailable { reason } = outcome
                    && round > 0
                    && !is_done(id)
                {
                    *outcome = Outcome::Crashed {
                        reason: format!("the engine no longer starts: {reason}"),
                        log_tail: String::new(),
                    };
                }
            }
            if plan.method.is_load() {
                mix::skip_survivors(&ids, &mut outcomes);
            }
            for ((id, ready), outcome) in std::mem::take(group).into_iter().zip(outcomes) {
                let (status, goes_on) = (outcome.status(), plan.method.goes_on_after(&outcome));
                if visit.is_reported || !goes_on {
                    write(line(&id, visit, started, outcome))?;
                }
                if goes_on {
                    group.push((id, ready));
                } else if status == Status::Wrong {
                    wrong.push((id, ready));
                }
            }
        }
    }
    let Some(timing) = plan.method.timing().filter(|timing| timing.time_wrong) else {
        return Ok(());
    };
    for (id, mut ready) in wrong {
        ready.answers = Answers::None;
        ready.evidence.is_known_wrong = true;
        // These come after the case's own replicates, some of which may have been recorded.
        for index in timing.replicates..2 * timing.replicates {
            let visit = Visit {
                pass: Pass::Timing,
                index,
                is_reported: true,
            };
            let started = Timestamp::now();
            let outcome = replicate(&id, &ready, visit, plan, workers, scratch.path())?;
            let has_answer = outcome.status().has_answer();
            write(line(&id, visit, started, outcome))?;
            if !has_answer {
                break;
            }
        }
    }
    Ok(())
}

fn line(id: &str, visit: Visit, started: Timestamp, outcome: Outcome) -> Line {
    Line::Replicate(Box::new(Replicate {
        case: id.to_owned(),
        pass: visit.pass,
        index: visit.index,
        started,
        outcome,
    }))
}

/// Looks for the plan's engines.
fn header(plan: &Plan, workers: &mut Workers<'_>, runner: Runner) -> Result<Header> {
    let host = host::describe(plan.host.as_deref(), &plan.required_engines);
    Ok(Header {
        runner: Some(runner),
        engines: workers.report(plan)?,
        ..Header::new(plan.run.clone(), host)
    })
}

fn replicate(
    id: &str,
    ready: &Ready<'_>,
    visit: Visit,
    plan: &Plan,
    workers: &Workers<'_>,
    scratch: &Path,
) -> Result<Outcome> {
    let _lock = DeviceLock::acquire(Some(&ready.device), workers.interrupt)?;
    // Hosts may share a home folder, and must not empty one another's caches.
    let host = plan
        .host
        .clone()
        .or_else(sysinfo::System::host_name)
        .unwrap_or_default();
    let name = folder_name(id, &format!("{} {host}", ready.device.name));
    let cache = Path::new("engines").join(&name);
    if visit.pass == Pass::FirstUse && visit.is_reported {
        let filled = cache::folder(&cache)?;
        std::fs::remove_dir_all(&filled)
            .with_context(|| format!("cannot empty {}", filled.display()))?;
    }
    let (cache, scratch) = (cache::folder(cache)?, scratch.join(&name));
    std::fs::create_dir_all(&scratch)?;
    let mismatch_folder = cache::root()?.join("mismatches").join(name);
    cache::hold(&mismatch_folder);
    let mut command =
        workers.command_to_load(ready.engine, &ready.job.recipe.task, &ready.device)?;
    redirect_driver_caches(&mut command, &cache);
    let request = Request::Replicate(Box::new(Assignment {
        job: ready.job.clone(),
        engine: ready.engine.to_owned(),
        device: ready.device.clone(),
        answers: ready.answers.clone(),
        method: plan.method.clone(),
        pass: visit.pass,
        index: visit.index,
        mismatch_folder,
        cache,
        scratch,
    }));
    tracing::debug!(case = id, pass = ?visit.pass, index = visit.index, "starting a replicate");
    let Reply::Outcome(mut outcome) =
        process::ask(command, &request, ready.job.deadlines, workers.interrupt)?
    else {
        bail!("the worker for {id} gave no outcome");
    };
    tracing::debug!(case = id, status = %outcome.status(), "the replicate ended");
    if let Outcome::Measured { evidence, .. } | Outcome::Verified { evidence } = &mut outcome {
        evidence.merge(&ready.evidence);
    }
    if let Outcome::Wrong(mismatch) = &mut outcome
        && ready.is_own_reference()
    {
        let remedy = find_engine(&workers.roster.engines, ready.engine)?.optimisation_remedy();
        mismatch.reason += &format!(
            "; the reference is this engine with its optimisations off, so an optimisation changes \
            the answer: {}give a `[tolerance]`",
            remedy.map_or(String::new(), |remedy| format!("{remedy}, or "))
        );
    }
    Ok(outcome)
}

/// Readable, safe on every file system, and made unique by a hash.
fn folder_name(id: &str, place: &str) -> PathBuf {
    let readable = id.chars().map(|letter| {
        if letter.is_ascii_alphanumeric() {
            letter
        } else {
            '-'
        }
    });
    let readable: String = readable.take(60).collect();
    format!(
        "{readable}-{}",
        &hash::of_bytes(format!("{id} {place}"))[..12]
    )
    .into()
}

impl Interrupt {
    /// Catches Ctrl-C and termination for the rest of the process's life.
    pub fn on_signals() -> Result<Self> {
        let interrupt = Self::default();
        let handle = interrupt.clone();
        ctrlc::set_handler(move || handle.raise())?;
        Ok(interrupt)
    }

    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> Result<(), Interrupted> {
        if self.is_raised() {
            Err(Interrupted)
        } else {
            Ok(())
        }
    }
}
