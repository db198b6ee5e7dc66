//! Programs run to a deadline, several at once, each with its output kept.

use std::io::{Read, Seek};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use benchlab_measure::supervisor::Interrupt;

pub(crate) struct Job {
    pub name: String,
    pub command: Command,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finished {
    pub name: String,
    pub outcome: Outcome,
    pub output: String,
}

/// Ordered from least to most in need of attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    Passed,
    /// The host lacks something, which the output names.
    Skipped,
    /// It was measured, and is not as fast as we want.
    MissedGoal,
    OutOfTime,
    Failed,
}

impl Finished {
    pub(crate) fn new(name: &str, outcome: Outcome, output: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            outcome,
            output: output.into(),
        }
    }
}

/// The results are in the order of the jobs.
pub(crate) fn run_all(
    jobs: Vec<Job>,
    at_once: usize,
    deadline: Instant,
    interrupt: &Interrupt,
) -> Vec<Finished> {
    let is_over = || Instant::now() >= deadline || interrupt.is_raised();
    let (waiting, finished) = (
        Mutex::new(jobs.into_iter().enumerate()),
        Mutex::new(Vec::new()),
    );
    let next = || waiting.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..at_once {
            scope.spawn(|| {
                while let Some((index, job)) = next() {
                    let (outcome, output) = run(job.command, &is_over)
                        .unwrap_or_else(|error| (Outcome::Failed, format!("{error:#}")));
                    let result = Finished::new(&job.name, outcome, output);
                    finished.lock().unwrap().push((index, result));
                }
            });
        }
    });
    let mut finished = finished.into_inner().unwrap();
    finished.sort_by_key(|(index, _)| *index);
    finished.into_iter().map(|(_, result)| result).collect()
}

fn run(mut command: Command, is_over: &dyn Fn() -> bool) -> Result<(Outcome, String)> {
    if is_over() {
        return Ok((Outcome::OutOfTime, "It was not started.".to_owned()));
    }
    let mut log = tempfile::tempfile()?;
    command.stdin(Stdio::null());
    command.stdout(log.try_clone()?).stderr(log.try_clone()?);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let program = command.get_program().to_owned();
    let mut child = (command.spawn()).with_context(|| format!("cannot start {program:?}"))?;
    let (outcome, ending) = loop {
        match child.try_wait()? {
            Some(status) if status.success() => break (Outcome::Passed, String::new()),
            Some(status) => break (Outcome::Failed, format!("It ended with {status}.")),
            None if is_over() => {
                end(&mut child);
                break (Outcome::OutOfTime, "It was stopped here.".to_owned());
            }
            None => std::thread::sleep(Duration::from_millis(20)),
        }
    };
    let mut bytes = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut bytes)?;
    Ok((
        outcome,
        format!("{}{ending}", String::from_utf8_lossy(&bytes)),
    ))
}

/// With its children, and without waiting: a process that is stuck in a driver may never end.
fn end(child: &mut Child) {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process_group};
        let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    }
    let _ = child.kill();
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn shell(script: &str) -> Job {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        let name = script.to_owned();
        Job { name, command }
    }

    #[test]
    fn a_failure_or_a_crash_costs_only_its_own_job() {
        let jobs = ["echo wrong; exit 1", "kill -KILL $$", "echo right"].map(shell);
        let deadline = Instant::now() + Duration::from_secs(600);
        let results = run_all(jobs.into(), 2, deadline, &Interrupt::default());
        let outcomes: Vec<_> = results.iter().map(|result| result.outcome).collect();
        assert_eq!(
            outcomes,
            [Outcome::Failed, Outcome::Failed, Outcome::Passed]
        );
        assert!(results[0].output.starts_with("wrong") && results[1].output.contains("SIGKILL"));
    }

    #[test]
    fn a_hang_ends_at_the_deadline_and_nothing_starts_after_it() {
        let jobs = ["sleep 1000", "echo late"].map(shell);
        let deadline = Instant::now() + Duration::from_millis(200);
        let results = run_all(jobs.into(), 1, deadline, &Interrupt::default());
        assert!(
            results
                .iter()
                .all(|result| result.outcome == Outcome::OutOfTime)
        );
        assert!(!results[1].output.contains("late"));
    }
}
