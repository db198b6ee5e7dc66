//! The report, written again after every step, so that a host that dies still leaves one.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::job::{Finished, Outcome};
use crate::steps::Step;

/// Of a job that failed. Its cause is at the end.
const LAST_LINES: usize = 60;

pub(crate) struct Report {
    path: PathBuf,
    is_software: bool,
    steps: Vec<(Step, Vec<Finished>, Duration)>,
}

impl Report {
    pub(crate) fn new(path: PathBuf, is_software: bool) -> Self {
        Self {
            path,
            is_software,
            steps: Vec::new(),
        }
    }

    pub(crate) fn add(&mut self, step: Step, results: Vec<Finished>, took: Duration) -> Result<()> {
        println!(
            "{:<12}{:>4} s  {}",
            step.name(),
            took.as_secs(),
            tally(&results)
        );
        self.steps.push((step, results, took));
        self.write("UNFINISHED. The check stopped after the steps below.")
    }

    pub(crate) fn finish(&self) -> Result<ExitCode> {
        let verdict = self.verdict();
        self.write(&verdict)?;
        println!("{verdict}\nThe report is {}", self.path.display());
        Ok(u8::from(!verdict.starts_with("PASS")).into())
    }

    /// A test that is out of time may have hung, so only a comparison may be cut short and pass.
    fn verdict(&self) -> String {
        let named = |is_so: &dyn Fn(Step, Outcome) -> bool| {
            let steps = self.steps.iter();
            let steps = steps.filter(|(step, results, _)| {
                results.iter().any(|result| is_so(*step, result.outcome))
            });
            Vec::from_iter(steps.map(|(step, ..)| step.name())).join(", ")
        };
        let failed = named(&|step, outcome| {
            outcome == Outcome::Failed || (outcome == Outcome::OutOfTime && step.must_finish())
        });
        let partial = named(&|_, outcome| matches!(outcome, Outcome::Skipped | Outcome::OutOfTime));
        let mut verdict = match (failed.is_empty(), self.is_software) {
            (false, _) => format!("FAIL in {failed}."),
            (true, true) => "PASS in software, which says nothing about a GPU.".to_owned(),
            (true, false) => "PASS.".to_owned(),
        };
        if !partial.is_empty() {
            verdict += &format!(" Not all of these ran: {partial}.");
        }
        verdict
    }

    fn write(&self, verdict: &str) -> Result<()> {
        let mut text = format!("# benchlab on this host's GPU\n\n{verdict}\n\n");
        text += "| Step | Seconds | Result |\n|---|--:|---|\n";
        for (step, results, took) in &self.steps {
            writeln!(
                text,
                "| {} | {} | {} |",
                step.name(),
                took.as_secs(),
                tally(results)
            )?;
        }
        for (step, results, _) in &self.steps {
            writeln!(text, "\n## {}\n\n{}.\n", step.name(), step.purpose())?;
            for result in results {
                writeln!(text, "- {}: {}", word(result.outcome), result.name)?;
                let lines: Vec<_> = result.output.trim().lines().collect();
                let shown = match result.outcome {
                    Outcome::Failed if step.runs_tests() => LAST_LINES,
                    _ => lines.len(),
                };
                if !lines.is_empty() {
                    let tail = lines[lines.len().saturating_sub(shown)..].join("\n      ");
                    writeln!(text, "\n      {tail}\n")?;
                }
            }
        }
        std::fs::write(&self.path, text)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn tally(results: &[Finished]) -> String {
    let mut counts: BTreeMap<Outcome, usize> = BTreeMap::new();
    for result in results {
        *counts.entry(result.outcome).or_default() += 1;
    }
    let counts = counts.into_iter().rev();
    Vec::from_iter(counts.map(|(outcome, count)| format!("{count} {}", word(outcome)))).join(", ")
}

fn word(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Passed => "passed",
        Outcome::Skipped => "skipped",
        Outcome::MissedGoal => "missed a goal",
        Outcome::OutOfTime => "out of time",
        Outcome::Failed => "FAILED",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_answers_and_hangs_fail_and_slowness_does_not() {
        for (step, outcome, verdict) in [
            (Step::Cuda, Outcome::Passed, "PASS."),
            (Step::Cuda, Outcome::Failed, "FAIL in cuda."),
            (
                Step::Wgpu,
                Outcome::OutOfTime,
                "FAIL in wgpu. Not all of these ran: wgpu.",
            ),
            (Step::Pytorch, Outcome::MissedGoal, "PASS."),
            (
                Step::Pytorch,
                Outcome::OutOfTime,
                "PASS. Not all of these ran: pytorch.",
            ),
            (
                Step::Sanitizer,
                Outcome::Skipped,
                "PASS. Not all of these ran: sanitizer.",
            ),
        ] {
            let mut report = Report::new(PathBuf::new(), false);
            let results = vec![Finished::new("job", outcome, "")];
            report.steps.push((step, results, Duration::ZERO));
            assert_eq!(report.verdict(), verdict);
        }
    }
}
