//! The verifying pass: right answers, then the same answers again and again.

use std::ops::Range;

use benchlab_datasets::tensor_file;
use benchlab_engine::{Engine, TensorView, Work};
use benchlab_record::{Finding, FindingResult, Mismatch, Outcome};

use super::pulse::Pulse;
use super::{passes, sweep};
use crate::check::{self, Answers, Checker, Expected};
use crate::determinism::{self, Difference, Report, Worker};
use crate::failure::Failure;
use crate::lifecycle::VERIFY_PROCESSES;
use crate::plan::{Job, Reference};
use crate::protocol::Assignment;
use crate::trial::Trial;

const REPEATABILITY: &str = "repeatability";

pub(super) fn run(
    mut trial: Trial<'_>,
    assignment: &Assignment,
    engine: &dyn Engine,
    pulse: &Pulse,
) -> Result<Outcome, Failure> {
    let job = &assignment.job;
    if let Work::Kernel(_) = job.recipe.task.work {
        ensure_integers_are_written(&mut trial, pulse)?;
    }
    for set in 0..trial.sets() {
        trial.checked_call(set, "on poisoned outputs")?;
        pulse.beat();
    }
    // With only itself to check against, a difference is the harness's to find and locate.
    if assignment.answers != Answers::Itself {
        trial.check_with_moved_inputs("after its inputs changed")?;
        pulse.beat();
        trial.check_signed_inputs()?;
        pulse.beat();
    }
    let mut evidence = passes::evidence(trial);
    let Some(repeats) = assignment
        .method
        .repeats()
        .filter(|_| job.recipe.reference != Reference::None)
    else {
        return Ok(Outcome::Verified {
            evidence: evidence.into(),
        });
    };

    let mine = determinism::share(
        0..repeats.iterations,
        assignment.index.into(),
        VERIFY_PROCESSES.into(),
    );
    let mut report = repeat(assignment, job, mine, repeats.threads, engine, pulse)?;
    let baseline = std::mem::take(&mut report.baseline);
    let baseline: Vec<_> = baseline.into_iter().map(Expected::Close).collect();
    // The threads had instances of their own, which may all agree on a wrong answer.
    if report.is_deterministic() && assignment.answers != Answers::Itself {
        let mut checker = Checker::new(assignment.answers.clone(), job.tolerance);
        checker.mismatch_folder = Some(assignment.mismatch_folder.clone());
        checker.check(0, &check::views_of(&baseline), "when loaded again")?;
        pulse.beat();
    }
    let is_last = assignment.index + 1 == VERIFY_PROCESSES;
    let across = if assignment.index > 0 {
        disagreement(&check::read_set(&assignment.scratch, 0)?, &baseline, job)
    } else {
        check::write_set(&assignment.scratch, 0, &baseline)?;
        None
    };
    let within = (job.repeats_exactly && !report.is_deterministic()).then(|| report.to_string());
    let verdict = match within.or(across) {
        Some(detail) => Some((FindingResult::Broken, detail)),
        None => is_last.then(|| {
            let sameness = if job.repeats_exactly { "gave the same bytes" } else { "agreed within the tolerance" };
            let (iterations, threads) = (repeats.iterations, report.threads);
            (FindingResult::Held, format!("{iterations} iterations on {threads} threads in each of {VERIFY_PROCESSES} processes {sameness}"))
        }),
    };
    evidence
        .findings
        .extend(verdict.map(|(result, detail)| Finding {
            name: REPEATABILITY.into(),
            result,
            detail,
        }));
    if is_last {
        evidence
            .findings
            .extend(sweep::run(assignment, &baseline, repeats, engine, pulse));
    }
    if is_last
        && evidence
            .findings
            .iter()
            .all(|finding| finding.result != FindingResult::Broken)
    {
        evidence
            .notes
            .extend(record_expected(job, &check::views_of(&baseline))?);
    }
    Ok(Outcome::Verified {
        evidence: evidence.into(),
    })
}

/// Poison is a valid integer, so an element that a kernel leaves out would agree with itself, with
/// the same mistake in the other language, and then with the file that `--save-expected` wrote.
/// Only a first call, on buffers that were never poisoned, shows how many really have that value.
fn ensure_integers_are_written(trial: &mut Trial<'_>, pulse: &Pulse) -> Result<(), Failure> {
    trial.instance.run(0)?;
    let rightly = check::poisoned_integers(&trial.instance.outputs()?);
    pulse.beat();
    trial.poisoned_call(0)?;
    pulse.beat();
    let outputs = trial.instance.outputs()?;
    let counts = check::poisoned_integers(&outputs).into_iter().zip(rightly);
    for (TensorView { spec, .. }, (found, rightly)) in outputs.iter().zip(counts) {
        if found > rightly {
            let reason = format!(
                "{} of {} elements of output `{}` were never written; if that is meant, give the buffer a `fill`",
                found - rightly,
                spec.elements(),
                spec.name
            );
            return Err(Failure::Wrong(Mismatch {
                reason,
                saved: None,
            }));
        }
    }
    Ok(())
}

/// Never overwrites, so of several engines the first is the one recorded.
fn record_expected(job: &Job, outputs: &[TensorView<'_>]) -> anyhow::Result<Vec<String>> {
    let mut notes = Vec::new();
    for (name, path) in job
        .recipe
        .unrecorded
        .iter()
        .filter(|(_, path)| !path.exists())
    {
        if let Some(output) = outputs.iter().find(|output| &output.spec.name == name) {
            tensor_file::write_npy(path, *output)?;
            notes.push(format!("saved output `{name}` as {}", path.display()));
        }
    }
    Ok(notes)
}

/// Each thread loads its own instance, and calls it on the first data set with poisoned outputs.
pub(super) fn repeat(
    assignment: &Assignment,
    job: &Job,
    iterations: Range<u64>,
    threads: usize,
    engine: &dyn Engine,
    pulse: &Pulse,
) -> Result<Report, Failure> {
    let start = |_| {
        Ok(Repeater {
            trial: passes::load(assignment, job, engine, pulse)?,
            pulse,
        })
    };
    determinism::repeat(iterations, threads, start).map_err(|error| match error {
        determinism::Error::Worker {
            thread,
            iteration,
            cause,
        } => match Failure::from(cause) {
            Failure::Engine(benchlab_engine::EngineError::Failed(cause)) => cause
                .context(format!("thread {thread} failed in iteration {iteration}"))
                .into(),
            failure => failure,
        },
        error => anyhow::Error::from(error).into(),
    })
}

/// With the process before this one.
fn disagreement(earlier: &[Expected], baseline: &[Expected], job: &Job) -> Option<String> {
    let outputs = check::views_of(baseline);
    let across = if job.repeats_exactly {
        Difference::between(&check::views_of(earlier), &outputs)?.to_string()
    } else {
        check::compare(earlier, &outputs, job.tolerance).err()?
    };
    Some(format!("two processes disagree: {across}"))
}

struct Repeater<'a> {
    trial: Trial<'a>,
    pulse: &'a Pulse,
}

impl Worker for Repeater<'_> {
    fn call(&mut self, iteration: u64) -> anyhow::Result<Vec<TensorView<'_>>> {
        self.trial.poisoned_call(0)?;
        self.pulse.beat();
        if !self.trial.job.repeats_exactly {
            self.trial
                .check_outputs(0, &format!("in iteration {iteration}"))?;
            self.trial.checker.evidence.output_hashes.clear();
        }
        Ok(self.trial.instance.outputs()?)
    }
}
