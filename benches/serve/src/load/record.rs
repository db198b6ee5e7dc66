//! Carries out a load plan, and writes its record: a case for each model of each mix.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use benchlab_engine::Work;
use benchlab_engine::remote::{self, Address, Remote};
use benchlab_kapsl::transport::Listener;
use benchlab_measure::cache_limit;
use benchlab_measure::check::Answers;
use benchlab_measure::sampler::Tails;
use benchlab_measure::supervisor::{self, DeviceLock, Interrupt, Prospect, Ready, Roster, Workers};
use benchlab_record::{Checked, Line, Outcome, Pass, Replicate, Runner};
use benchlab_suite::kinds::load::{LoadPlan, Member, names};
use jiff::Timestamp;

use super::{Round, Target, company};
use crate::placement;
use crate::server::{self, Server};

/// How often a replicate is made again, for longer, to get the replies that a budget needs.
const MOST_EXTENSIONS: usize = 2;
/// Arrivals are random, so a stretch of just the expected length would fall short half the time.
const EXTENSION_MARGIN: f64 = 1.2;

/// A model of a mix that has not failed yet.
struct Entrant<'a> {
    case: String,
    member: &'a Member,
    ready: Ready<'a>,
}

/// Writes the record, line by line, as it becomes true.
pub fn run(
    load: &LoadPlan,
    roster: &Roster,
    runner: Runner,
    interrupt: &Interrupt,
    record: &mut dyn Write,
) -> Result<()> {
    cache_limit::enforced_after(|| drive(load, roster, runner, interrupt, record))
}

fn drive(
    load: &LoadPlan,
    roster: &Roster,
    runner: Runner,
    interrupt: &Interrupt,
    record: &mut dyn Write,
) -> Result<()> {
    let plan = &load.plan;
    plan.ensure_own_version()?;
    server::allow_many_descriptors();
    let is_optimised = runner.opt_level != "0";
    let mut workers = Workers::new(roster, interrupt);
    let mut write = |line: Line| line.write(&mut *record).context("cannot write the record");
    let replicate = |case: &str, index, started, outcome| {
        Line::Replicate(
            Replicate {
                case: case.to_owned(),
                pass: Pass::Timing,
                index,
                started,
                outcome,
            }
            .into(),
        )
    };
    write(Line::Header(
        supervisor::header(plan, &mut workers, runner)?.into(),
    ))?;

    let mut mixes = Vec::new();
    for mix in &load.mixes {
        let (mut entrants, mut absent) = (Vec::new(), Vec::new());
        for member in &mix.members {
            let job = &plan.jobs[member.job];
            let (mut case, prospect) = placement::case(job, plan, &mut workers, is_optimised)?;
            // A reference holds a model's outputs, so the text of a stream has only itself.
            if job.recipe.task.work.streams() && case.checked != Checked::None {
                case.checked = Checked::Itself;
            }
            let id = case.id();
            write(Line::Case(case.into()))?;
            match prospect {
                Prospect::Ready(ready) => entrants.push(Entrant {
                    case: id,
                    member,
                    ready: *ready,
                }),
                Prospect::Settled(outcome) => {
                    absent.push((id.clone(), outcome.status()));
                    write(replicate(&id, 0, Timestamp::now(), outcome))?;
                }
            }
        }
        if let Some((failed, _)) = absent.iter().find(|(_, status)| status.is_failure()) {
            for Entrant { case, .. } in entrants.drain(..) {
                write(replicate(
                    &case,
                    0,
                    Timestamp::now(),
                    company::without(failed),
                ))?;
            }
        }
        for entrant in &mut entrants {
            let note =
                |(case, status): &(_, _)| format!("the mix ran without {case}, which is {status}");
            entrant.ready.evidence.notes.extend(absent.iter().map(note));
        }
        mixes.push((mix.duration, entrants));
    }

    for index in 0..plan.method.replicates {
        for (duration, entrants) in mixes
            .iter_mut()
            .filter(|(_, entrants)| !entrants.is_empty())
        {
            let _lock = DeviceLock::acquire(None, interrupt)?;
            let started = Timestamp::now();
            let seed = plan.run.seed.wrapping_add(index.into());
            let mut extensions = 0;
            let (outcomes, is_whole) = loop {
                let mut outcomes = measure(*duration, entrants, &workers, seed)?;
                let cases: Vec<_> = entrants.iter().map(|one| one.case.as_str()).collect();
                let is_whole = company::keep_only_if_whole(&cases, &mut outcomes);
                let shortfall = (entrants.iter().zip(&outcomes))
                    .map(|(entrant, outcome)| entrant.shortfall(outcome))
                    .fold(1.0, f64::max);
                if !is_whole || shortfall == 1.0 || extensions == MOST_EXTENSIONS {
                    break (outcomes, is_whole);
                }
                *duration = duration.mul_f64(shortfall * EXTENSION_MARGIN);
                extensions += 1;
            };
            for (entrant, outcome) in std::mem::take(entrants).into_iter().zip(outcomes) {
                let has_numbers = !outcome.measurements().is_empty();
                write(replicate(&entrant.case, index, started, outcome))?;
                entrants.extend((has_numbers && is_whole).then_some(entrant));
            }
        }
    }
    Ok(())
}

/// One replicate, on a private server of its own.
fn measure(
    duration: Duration,
    entrants: &[Entrant<'_>],
    workers: &Workers<'_>,
    seed: u64,
) -> Result<Vec<Outcome>> {
    let folder = server::private_folder()?;
    let address = private_address(folder.path());
    let listener =
        Listener::bind(&address, false).with_context(|| format!("cannot listen on {address}"))?;
    let place = |entrant: &Entrant<'_>| {
        Ok((
            entrant.member.id,
            Ok(placement::place(&entrant.ready, workers)?),
        ))
    };
    let local = entrants.iter().filter(|entrant| entrant.remote().is_none());
    let placements: Vec<_> = local.map(place).collect::<Result<_>>()?;
    let server = Server::start(listener, None, placements, workers.interrupt)?;

    let targets: Vec<_> = entrants
        .iter()
        .map(|entrant| entrant.target(&server))
        .collect::<Result<_>>()?;
    let models: Vec<_> = (targets.iter().zip(entrants))
        .filter_map(|(target, entrant)| Some((target.as_ref().ok()?, entrant.member.traffic)))
        .collect();
    let mut measured = Round::new(&models, duration, seed, workers.interrupt)
        .measure()?
        .into_iter();
    let outcome = |(target, entrant): (&Result<Target, Outcome>, &Entrant<'_>)| match target {
        Ok(target) => entrant.conclude(
            measured.next().expect("each model has one"),
            target,
            &server,
        ),
        Err(outcome) => outcome.clone(),
    };
    Ok(targets.iter().zip(entrants).map(outcome).collect())
}

fn private_address(folder: &std::path::Path) -> Address {
    match folder.file_name().filter(|_| cfg!(windows)) {
        Some(unique) => Address::Pipe(format!(r"\\.\pipe\{}", unique.display())),
        None => Address::Socket(folder.join("socket")),
    }
}

impl Entrant<'_> {
    fn remote(&self) -> Option<&Remote> {
        match &self.ready.job.recipe.task.work {
            Work::Remote(remote) => Some(remote),
            _ => None,
        }
    }

    fn tails(&self) -> Tails {
        Tails::of(self.ready.job, self.ready.engine, &self.ready.device)
    }

    /// How many times as many replies its budgets on percentiles need.
    fn shortfall(&self, outcome: &Outcome) -> f64 {
        let measurements = outcome.measurements();
        // The samples are only a share of the replies, once there are many.
        let requests = measurements
            .iter()
            .find(|one| one.metric == names::REQUESTS);
        let replies = requests.map_or(0.0, |requests| requests.samples[0]);
        let tails = self.tails();
        let open = tails.iter().filter(|tail| !tail.is_in(measurements));
        open.filter_map(|tail| {
            let samples = &tail.source(measurements)?.samples;
            let had = replies.max(samples.len() as f64);
            (tail.samples_lacking(samples) > 0).then(|| tail.samples_needed() as f64 / had)
        })
        .fold(1.0, f64::max)
    }

    /// The inner error says why the private server lacks the model.
    fn target(&self, server: &Server) -> Result<Result<Target, Outcome>> {
        let (Ready { job, answers, .. }, &Member { id, dialect, .. }) = (&self.ready, self.member);
        if let Some(remote) = self.remote() {
            return Target::new(
                job,
                answers,
                Remote {
                    dialect,
                    ..remote.clone()
                },
                remote::token_for(&remote.address),
                None,
            )
            .map(Ok);
        }
        let output = match server.model(id) {
            Ok(loaded) => loaded.output.clone(),
            Err(outcome) => return Ok(Err(outcome)),
        };
        let remote = Remote {
            address: server.address(),
            dialect,
            model_id: id,
            streams: job.recipe.task.work.streams(),
            prompt: None,
            max_tokens: None,
        };
        Target::new(job, answers, remote, None, Some(output)).map(Ok)
    }

    /// Adds what the server knows. The end of a model's process explains more than its errors do.
    fn conclude(&self, mut outcome: Outcome, target: &Target, server: &Server) -> Outcome {
        let loaded = match self
            .remote()
            .is_none()
            .then(|| server.model(self.member.id))
            .transpose()
        {
            Ok(loaded) => loaded,
            Err(ending) => return ending,
        };
        if let Outcome::Measured {
            measurements,
            evidence,
        } = &mut outcome
        {
            for tail in self.tails().iter() {
                tail.add_to(measurements);
            }
            evidence.merge(&self.ready.evidence);
            evidence
                .notes
                .extend(self.ready.job.recipe.notes.iter().cloned());
            if let Some(loaded) = loaded {
                evidence.merge(&loaded.evidence);
            }
            let has_answers = !matches!(self.ready.answers, Answers::Itself | Answers::None);
            if has_answers && !target.has_reference {
                evidence.notes.push(
                    "under load, replies were compared only with the first of their kind".into(),
                );
            }
        }
        outcome
    }
}
