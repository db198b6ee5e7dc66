//! Takes the replicates of mixes for the supervisor, each on a private server of its own.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use benchlab_engine::Work;
use benchlab_engine::remote::{self, Address, Remote};
use benchlab_kapsl::transport::Listener;
use benchlab_measure::check::Answers;
use benchlab_measure::mix::{self, Member};
use benchlab_measure::plan::{Method, Plan};
use benchlab_measure::sampler::Tails;
use benchlab_measure::supervisor::{DeviceLock, Ready, Workers};
use benchlab_record::Outcome;

use super::{Round, Target, names};
use crate::placement;
use crate::server::{self, Server};

/// How often a replicate is made again, for longer, to get the replies that a budget needs.
const MOST_EXTENSIONS: usize = 2;
/// Arrivals are random, so a stretch of just the expected length would fall short half the time.
const EXTENSION_MARGIN: f64 = 1.2;

#[derive(Default)]
pub struct Generator {
    /// The duration of each mix, which its later replicates keep once it has been extended.
    durations: HashMap<usize, Duration>,
}

impl Generator {
    /// Gives an outcome for each of the models, which are those of one mix.
    pub fn replicate(
        &mut self,
        plan: &Plan,
        models: &[&Ready<'_>],
        index: u32,
        workers: &Workers<'_>,
    ) -> Result<Vec<Outcome>> {
        let _lock = DeviceLock::acquire(None, workers.interrupt)?;
        let seed = plan.run.seed.wrapping_add(index.into());
        let first = member(models[0]);
        let duration = self.durations.entry(first.mix).or_insert(first.duration);
        for _ in 0..MOST_EXTENSIONS {
            let outcomes = measure(plan, models, *duration, seed, workers)?;
            let shortfall = (models.iter().zip(&outcomes))
                .map(|(model, outcome)| shortfall(model, outcome))
                .fold(1.0, f64::max);
            if shortfall == 1.0 || outcomes.iter().any(mix::is_ended_by) {
                return Ok(outcomes);
            }
            *duration = duration.mul_f64(shortfall * EXTENSION_MARGIN);
        }
        measure(plan, models, *duration, seed, workers)
    }
}

fn measure(
    plan: &Plan,
    models: &[&Ready<'_>],
    duration: Duration,
    seed: u64,
    workers: &Workers<'_>,
) -> Result<Vec<Outcome>> {
    let folder = server::private_folder()?;
    let address = private_address(folder.path());
    let listener =
        Listener::bind(&address, false).with_context(|| format!("cannot listen on {address}"))?;
    let mut placements = Vec::new();
    for model in models.iter().filter(|model| remote(model).is_none()) {
        placements.push((member(model).id, Ok(placement::place(model, workers)?)));
    }
    let server = Server::start(listener, None, placements, workers.interrupt)?;

    let targets: Vec<_> = (models.iter())
        .map(|model| target(plan, model, &server))
        .collect::<Result<_>>()?;
    let loaded: Vec<_> = (targets.iter().zip(models))
        .filter_map(|(target, model)| Some((target.as_ref().ok()?, member(model).traffic)))
        .collect();
    let mut measured = Round::new(&loaded, duration, seed, workers.interrupt)
        .measure()?
        .into_iter();
    let outcome = |(target, model): (&Result<Target, Outcome>, &&Ready<'_>)| match target {
        Ok(target) => {
            let outcome = measured.next().expect("each model has one");
            conclude(model, outcome, target, &server)
        }
        Err(outcome) => outcome.clone(),
    };
    Ok(targets.iter().zip(models).map(outcome).collect())
}

fn private_address(folder: &std::path::Path) -> Address {
    match folder.file_name().filter(|_| cfg!(windows)) {
        Some(unique) => Address::Pipe(format!(r"\\.\pipe\{}", unique.display())),
        None => Address::Socket(folder.join("socket")),
    }
}

fn member(model: &Ready<'_>) -> Member {
    model.job.member.expect("every job of a load test has one")
}

fn remote<'a>(model: &Ready<'a>) -> Option<&'a Remote> {
    match &model.job.recipe.task.work {
        Work::Remote(remote) => Some(remote),
        _ => None,
    }
}

/// How many times as many replies the model's budgets on percentiles need.
fn shortfall(model: &Ready<'_>, outcome: &Outcome) -> f64 {
    let measurements = outcome.measurements();
    // The samples are only a share of the replies, once there are many.
    let requests = measurements
        .iter()
        .find(|one| one.metric == names::REQUESTS);
    let replies = requests.map_or(0.0, |requests| requests.samples[0]);
    let tails = Tails::of(model.job, model.engine, &model.device);
    let open = tails.iter().filter(|tail| !tail.is_in(measurements));
    open.filter_map(|tail| {
        let samples = &tail.source(measurements)?.samples;
        let had = replies.max(samples.len() as f64);
        (tail.samples_lacking(samples) > 0).then(|| tail.samples_needed() as f64 / had)
    })
    .fold(1.0, f64::max)
}

/// The inner error says why the private server lacks the model.
fn target(plan: &Plan, model: &Ready<'_>, server: &Server) -> Result<Result<Target, Outcome>> {
    let (Ready { job, answers, .. }, Member { id, dialect, .. }) = (model, member(model));
    if let Some(remote) = remote(model) {
        let token = match &plan.method {
            Method::Load {
                typed_address: Some(typed),
                ..
            } if *typed == remote.address => remote::token_for_typed(typed),
            _ => remote::token_for(&remote.address),
        };
        return Target::new(job, answers, remote.clone(), token, None).map(Ok);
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
fn conclude(model: &Ready<'_>, mut outcome: Outcome, target: &Target, server: &Server) -> Outcome {
    let served = remote(model)
        .is_none()
        .then(|| server.model(member(model).id));
    let loaded = match served.transpose() {
        Ok(loaded) => loaded,
        Err(ending) => return ending,
    };
    if let Outcome::Measured {
        measurements,
        evidence,
    } = &mut outcome
    {
        for tail in Tails::of(model.job, model.engine, &model.device).iter() {
            tail.add_to(measurements);
        }
        evidence.merge(&model.evidence);
        evidence
            .notes
            .extend(model.job.recipe.notes.iter().cloned());
        if let Some(loaded) = loaded {
            evidence.merge(&loaded.evidence);
        }
        let has_answers = !matches!(model.answers, Answers::Itself | Answers::None);
        if has_answers && !target.has_reference {
            let note = "under load, replies were compared only with the first of their kind";
            evidence.notes.push(note.into());
        }
    }
    outcome
}
