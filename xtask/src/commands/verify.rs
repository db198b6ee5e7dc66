//! The `verify` command: right answers, determinism and shader checks, with no timing.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow};
use benchlab_analysis::gate::{GateRow, Verdict, judge};
use benchlab_record::{FindingResult, Purpose};
use benchlab_suite::VerifyOptions;
use benchlab_suite::kinds::kernel::shader::{self, Shader};

use crate::build_command::BuildArgs;
use crate::exit::{BlameInput, Ending};
use crate::history::{self, VerdictArgs};
use crate::hosts::Host;
use crate::planning::{CaseArgs, ensure_runnable};
use crate::project::Project;
use crate::run::Lab;
use crate::typed_options;

/// Check answers, determinism and shaders, with no timing. Nothing is stored
#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchlab verify reduce.wgsl
  benchlab verify reduce --iterations 10000 --threads 4")]
pub(crate) struct Args {
    #[command(flatten)]
    selection: CaseArgs,
    #[command(flatten)]
    build: BuildArgs,
    #[command(flatten)]
    repeats: VerifyOptions,
    /// Write each of a kernel's `expect` files that does not exist yet
    #[arg(long, help_heading = "Results")]
    save_expected: bool,
    #[command(flatten, next_help_heading = "Results")]
    verdict: VerdictArgs,
}

pub(crate) fn run(mut args: Args) -> Result<Ending> {
    let project = Project::find()?;
    let settings = history::settings(&project)?;
    let method = args.repeats.method().bad_input()?;
    let hosts = args.selection.hosts(&project)?;
    args.build.run(&project)?;
    let cases = &mut args.selection.cases;
    cases.save_expected = args.save_expected;
    let is_shader = |target: &mut String| {
        Path::new(target)
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("wgsl"))
    };
    let shaders: Vec<_> = cases.choice.targets.extract_if(.., is_shader).collect();
    let has_cases = shaders.is_empty() || !cases.choice.targets.is_empty();
    let shader_gates = shaders
        .iter()
        .map(|path| shader_gates(path))
        .collect::<Result<Vec<_>>>()?;

    let mut parts = Vec::new();
    if has_cases {
        let mut plan = args
            .selection
            .plan(&project, &hosts, Purpose::Verify, method)?;
        plan.run.options = typed_options::of_measuring();
        if args.save_expected
            && (hosts.iter().any(Host::is_remote)
                || plan.jobs.iter().all(|job| job.recipe.unrecorded.is_empty()))
        {
            return Err(anyhow!(
                "--save-expected writes, on this machine, the files that a kernel's `expect` keys name and that do not exist; delete one to record it anew"
            ))
            .bad_input();
        }
        let lab = Lab::open()?;
        ensure_runnable(&plan, &hosts, &lab.runner)?;
        let work: Vec<_> = hosts.iter().map(|host| (host, plan.clone())).collect();
        parts.extend(lab.run(&work, None)?.into_iter().map(|share| share.part));
    }
    let mut judgement = judge(&parts, None, &settings);
    judgement.gates.extend(shader_gates.into_iter().flatten());
    judgement.options = typed_options::of_judging();
    args.verdict.print(&judgement)
}

/// A shader alone has no buffers to run on, so it passes only the gates that need no device.
fn shader_gates(path: &str) -> Result<Vec<GateRow>> {
    let shader = Shader::read(Path::new(path)).bad_input()?;
    let constants: BTreeMap<_, _> = shader
        .stand_in_overrides()
        .map(|(_, key, value)| (key, value))
        .collect();
    let row =
        |gate: &str, verdict, detail: &str| GateRow::new(path, "local", gate, verdict, detail);
    Ok(match shader.inspect(&constants, None) {
        Err(error) => vec![row(shader::VALIDATION, Verdict::Fail, &error)],
        Ok(report) => Vec::from(report.findings().map(|finding| {
            let verdict = if finding.result == FindingResult::Held {
                Verdict::Pass
            } else {
                Verdict::Inconclusive
            };
            row(&finding.name, verdict, &finding.detail)
        })),
    })
}
