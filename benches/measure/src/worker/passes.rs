//! What a worker does with its case in each pass.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use benchlab_engine::{Engine, EngineError, Facts};
use benchlab_record::statistics::{median, percentile};
use benchlab_record::{Direction, Evidence, Measurement, Outcome, Pass, Step, metric};

use super::pulse::Pulse;
use super::verify;
use crate::failure::Failure;
use crate::lifecycle::{Lifecycle, why_no_first_use};
use crate::plan::Job;
use crate::protocol::Assignment;
use crate::sampler::self_timed::Burst;
use crate::sampler::{HostClock, Tails, sample};
use crate::trial::Trial;
use crate::{stream, telemetry};

pub(super) fn run(
    assignment: &Assignment,
    engine: &dyn Engine,
    pulse: &Pulse,
) -> Result<Outcome, Failure> {
    let pid = engine.start_process()?;
    let memory_before =
        telemetry::memory_before(&assignment.device, pid, assignment.pass == Pass::Resources);
    let mut trial = load(assignment, &assignment.job, engine, pulse)?;
    let measurements = match assignment.pass {
        Pass::FirstUse => first_use(&mut trial, assignment, pulse)?,
        Pass::Timing => timing(&mut trial, assignment, pid, pulse)?,
        Pass::Resources => resources(&mut trial, assignment, memory_before, pulse)?,
        Pass::Verify => return verify::run(trial, assignment, engine, pulse),
    };
    // Only now, because a line of the log wakes the processes above us.
    tracing::debug!(creation_time = ?trial.creation_time, "the worker has finished measuring");
    for measurement in &measurements {
        if let Some(stop) = &measurement.stop {
            let (metric, samples) = (&measurement.metric, measurement.samples.len());
            tracing::debug!(metric, samples, ?stop, "sampled");
        }
    }
    Ok(Outcome::Measured {
        measurements,
        evidence: evidence(trial).into(),
    })
}

pub(super) fn load<'a>(
    assignment: &Assignment,
    job: &'a Job,
    engine: &dyn Engine,
    pulse: &Pulse,
) -> Result<Trial<'a>, Failure> {
    let Assignment {
        device,
        cache,
        answers,
        ..
    } = assignment;
    let mut trial = pulse.loading(|| Trial::load(job, engine, device, cache, answers.clone()))?;
    trial.checker.mismatch_folder = Some(assignment.mismatch_folder.clone());
    Ok(trial)
}

/// Ends the trial. Drivers write their caches when the instance is dropped.
pub(super) fn evidence(mut trial: Trial<'_>) -> Evidence {
    let facts = trial.instance.facts();
    let mut evidence = trial.checker.evidence;
    evidence.details.extend(facts.details);
    evidence
        .notes
        .extend(trial.job.recipe.notes.iter().cloned().chain(facts.notes));
    evidence
}

/// Not poisoned, since that would do part of a first call's work off the clock.
fn first_call(trial: &mut Trial<'_>, pulse: &Pulse) -> Result<Duration, Failure> {
    let elapsed = match trial.instance.self_timed() {
        Some(timer) => Burst::take(timer, 0, 1, 1)?.samples[0],
        None => {
            let start = Instant::now();
            trial.instance.run(0)?;
            start.elapsed()
        }
    };
    pulse.beat();
    trial.check_outputs(0, "on the first call")?;
    Ok(elapsed)
}

/// The call is made even where it is not reported, as it fills the caches for the cold starts.
fn first_use(
    trial: &mut Trial<'_>,
    assignment: &Assignment,
    pulse: &Pulse,
) -> Result<Vec<Measurement>, Failure> {
    let first_call = first_call(trial, pulse)?;
    let measurements = Lifecycle::FirstUse.start_up(trial.creation_time, first_call);
    let Some(reason) = why_no_first_use(&assignment.device) else {
        return Ok(measurements.into());
    };
    let absent = measurements.map(|measurement| (measurement.metric, reason.to_owned()));
    trial.checker.evidence.absent.extend(absent);
    Ok(Vec::new())
}

fn timing(
    trial: &mut Trial<'_>,
    assignment: &Assignment,
    pid: u32,
    pulse: &Pulse,
) -> Result<Vec<Measurement>, Failure> {
    let (job, sets) = (trial.job, trial.sets());
    let method = (assignment.method.timing()).expect("only this method has a timing pass");
    let first_call = first_call(trial, pulse)?;
    let start = Instant::now();
    trial.checked_call(sets - 1, "before timing")?;
    let mut guess = start.elapsed();
    // An engine's own time is not yet known to be true, and a false one would stretch the first burst.
    if trial.instance.self_timed().is_none() {
        guess = guess.min(first_call);
    }
    pulse.beat();

    let mut watch = telemetry::Watch::new(&assignment.device, pid);
    let mut pause = || {
        pulse.beat();
        watch.disturbed()
    };
    let tails = Tails::of(job, &assignment.engine, &assignment.device);
    let mut measurements = Vec::new();
    let (latency, last_set) = if job.recipe.task.work.streams() {
        let seen = RefCell::new(Vec::new());
        let mut clock = |count, samples: &mut Vec<f64>| {
            let mut seen = seen.borrow_mut();
            for _ in 0..count {
                trial.instance.reset()?;
                let observation = stream::observe(trial.instance.as_mut(), seen.len() % sets)?;
                samples.push(observation.elapsed.as_nanos() as f64);
                seen.push(observation);
            }
            Ok(())
        };
        // Those before the samples were the warm-up.
        let of_tokens = |samples: usize| {
            let seen = seen.borrow();
            stream::measurements(&seen[seen.len() - samples..])
        };
        let latency =
            tails.sample_latency(&mut clock, guess, &method.sampling, &of_tokens, &mut pause)?;
        measurements = of_tokens(latency.samples.len());
        (latency, (seen.into_inner().len() - 1) % sets)
    } else {
        let mut clock = HostClock::new(trial.instance.as_mut(), sets);
        clock.may_batch = tails.iter().next().is_none();
        let latency = tails.sample_latency(
            &mut clock,
            guess,
            &method.sampling,
            &|_| Vec::new(),
            &mut pause,
        )?;
        (latency, clock.set)
    };
    trial.check_outputs(last_set, "on the last timed call")?;

    let call = Duration::from_nanos(median(&latency.samples).unwrap_or_default() as u64);
    let mut launches = |count, samples: &mut Vec<f64>| {
        trial
            .instance
            .device_times(count, job.cache)
            .map(|times| samples.extend(times))
    };
    let device_time = match sample(
        metric::DEVICE_TIME,
        &mut launches,
        call,
        &method.sampling,
        &mut pause,
    ) {
        Ok(times) if times.samples.is_empty() => {
            Err("no reading of the device's clock was valid".to_owned())
        }
        Ok(times) => Ok(times),
        Err(EngineError::Unsupported(reason)) => Err(reason),
        Err(error) => return Err(error.into()),
    };
    trial.check_with_moved_inputs("after timing")?;
    if assignment.index == 0 {
        pulse.beat();
        trial.check_signed_inputs()?;
    }

    match device_time {
        Ok(times) => measurements.push(times),
        Err(reason) => drop(
            trial
                .checker
                .evidence
                .absent
                .insert(metric::DEVICE_TIME.into(), reason),
        ),
    }
    if method.cold {
        measurements.extend(Lifecycle::Cold.start_up(trial.creation_time, first_call));
    }
    measurements.extend(counted_in(&trial.instance.facts()));
    measurements.extend(derived_from(&latency, job));
    measurements.push(latency);
    for tail in tails.iter() {
        tail.add_to(&mut measurements);
    }
    Ok(measurements)
}

fn counted_in(facts: &Facts) -> impl Iterator<Item = Measurement> + use<> {
    let buffers = facts.buffer_bytes;
    let buffers = buffers.map(|bytes| Measurement::bytes(metric::BUFFER_MEMORY, bytes));
    let nodes = facts.details.get(Facts::NODES_ELSEWHERE);
    let nodes = nodes.and_then(|count| count.parse().ok()).map(|count| {
        let direction = Direction::LowerIsBetter;
        Measurement::new(metric::NODES_ELSEWHERE, "nodes", direction, vec![count])
    });
    buffers.into_iter().chain(nodes)
}

/// Throughput, and the percentiles that the sample supports. A mean of several calls has no tail.
fn derived_from(latency: &Measurement, job: &Job) -> Vec<Measurement> {
    let throughput = job
        .recipe
        .amount
        .items
        .as_ref()
        .zip(median(&latency.samples))
        .map(|((count, noun), time)| {
            Measurement::new(
                metric::THROUGHPUT,
                &format!("{noun}/s"),
                Direction::HigherIsBetter,
                vec![count * 1e9 / time],
            )
        });
    let tails = stream::PERCENTILES
        .iter()
        .filter(|_| latency.calls_per_sample == 1)
        .filter_map(|&(name, share)| {
            let value = percentile(&latency.samples, share)?;
            Some(Measurement::nanoseconds(
                &format!("{}.{name}", latency.metric),
                vec![value],
            ))
        });
    throughput.into_iter().chain(tails).collect()
}

/// Checks last, because the reference that a check reads would count as the engine's memory.
fn resources(
    trial: &mut Trial<'_>,
    assignment: &Assignment,
    memory_before: telemetry::Baseline,
    pulse: &Pulse,
) -> Result<Vec<Measurement>, Failure> {
    let sets = trial.sets();
    let mut clock = HostClock::new(trial.instance.as_mut(), sets);
    let mut call = || clock.time(1).map(|_| pulse.beat());
    let measurements = telemetry::resources(memory_before, &mut call, &mut trial.checker.evidence)?;
    let last_set = clock.set;
    trial.check_outputs(last_set, "while memory was measured")?;
    if (assignment.method.timing()).is_some_and(|timing| timing.profile) {
        let evidence = &mut trial.checker.evidence;
        match pulse.loading(|| trial.instance.profile()) {
            Ok(steps) => evidence.profile.extend(steps.into_iter().map(|step| Step {
                name: step.name,
                operation: step.operation,
                nanoseconds: step.nanoseconds,
            })),
            Err(EngineError::Unsupported(reason)) => {
                drop(evidence.absent.insert("profile".into(), reason))
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(measurements)
}
