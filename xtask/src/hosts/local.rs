//! This machine: the runner is our child, and stops when we do.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use benchlab_measure::supervisor::Interrupt;
use serde::Serialize;

use super::{Errand, Receiver, watching};
use crate::runner::Runner;

pub(super) fn run(errand: &Errand<'_>, receive: &mut Receiver<'_>) -> Result<()> {
    let Errand {
        runner, interrupt, ..
    } = errand;
    let status = hand_over(runner, "plan", errand.plan, interrupt, Some(receive))?;
    ensure!(status.success(), "the runner ended with {status}");
    Ok(())
}

/// Gives the runner a plan, and stops it on an interrupt. It prints its own errors, and with no
/// receiver its own output.
pub(crate) fn hand_over(
    runner: &Runner,
    argument: &str,
    plan: &impl Serialize,
    interrupt: &Interrupt,
    receive: Option<&mut Receiver<'_>>,
) -> Result<ExitStatus> {
    let mut command = Command::new(&runner.program);
    command.arg(argument).stdin(Stdio::piped());
    if receive.is_some() {
        command.stdout(Stdio::piped());
    }
    benchlab_measure::verbose::pass_to(&mut command);
    tracing::debug!(program = ?runner.program, "starting the runner");
    let mut child = command.spawn().context("cannot start the runner")?;
    let mut lifeline = child.stdin.take().expect("it is piped");
    // A runner that dies before reading says why, and its exit status is seen below.
    let _ = writeln!(lifeline, "{}", serde_json::to_string(plan)?);
    let followed = watching(
        interrupt,
        move || drop(lifeline),
        || match child.stdout.take().zip(receive) {
            Some((record, receive)) => {
                (BufReader::new(record).lines()).try_for_each(|line| receive(&line?))
            }
            None => Ok(child.wait().map(drop)?),
        },
    );
    let status = child.wait()?;
    followed.map(|()| status)
}
