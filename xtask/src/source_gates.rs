//! A kernel's file alone has no buffers to run on, so it passes only the gates that need no device.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use benchlab_gates::{Gate, GateRow, Verdict};
use benchlab_measure::supervisor::Interrupt;
use benchlab_suite::kinds::kernel::cuda::CudaFile;
use benchlab_suite::kinds::kernel::shader::{self, Shader};

use crate::exit::BlameInput;
use crate::hosts::hand_over;
use crate::runner::Runner;

pub(crate) fn is_source(target: &str) -> bool {
    has_extension(target, "wgsl") || has_extension(target, "cu")
}

pub(crate) fn of(path: &str) -> Result<Vec<GateRow>> {
    if has_extension(path, "wgsl") {
        return of_shader(path);
    }
    Ok(vec![match compile(path)? {
        Ok(report) => row(path, Gate::Compile, Verdict::Pass, &report),
        Err(error) => row(path, Gate::Compile, Verdict::Fail, &error),
    }])
}

fn of_shader(path: &str) -> Result<Vec<GateRow>> {
    let shader = Shader::read(Path::new(path)).bad_input()?;
    let constants: BTreeMap<_, _> = shader
        .stand_in_overrides()
        .map(|(_, key, value)| (key, value))
        .collect();
    Ok(match shader.inspect(&constants, None) {
        Err(error) => vec![row(
            path,
            Gate::of_finding(shader::VALIDATION),
            Verdict::Fail,
            &error,
        )],
        Ok(report) => Vec::from(report.findings().map(|finding| {
            let gate = Gate::of_finding(&finding.name);
            row(path, gate, finding.result.into(), &finding.detail)
        })),
    })
}

/// The inner result is what the compiler said.
fn compile(path: &str) -> Result<Result<String, String>> {
    let file = CudaFile::read(Path::new(path), &[]).bad_input()?;
    if !file.has_kernel() {
        return Ok(Err(format!("{path} has no __global__ function")));
    }
    let (task, notes) = file.alone();
    let mut answer: Option<Result<String, String>> = None;
    let mut receive = |line: &str| {
        answer = answer.take().or(serde_json::from_str(line).ok());
        Ok(())
    };
    let (runner, interrupt) = (Runner::find()?, Interrupt::default());
    let status = hand_over(&runner, "compile", &task, &interrupt, Some(&mut receive))?;
    let answer = answer.with_context(|| format!("compiling {path} ended with {status}"))?;
    Ok(answer.map(|report| [vec![report], notes].concat().join("; ")))
}

fn has_extension(path: &str, wanted: &str) -> bool {
    let extension = Path::new(path).extension();
    extension.is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn row(path: &str, gate: Gate, verdict: Verdict, detail: &str) -> GateRow {
    GateRow::new(path, "local", gate, verdict, detail)
}
