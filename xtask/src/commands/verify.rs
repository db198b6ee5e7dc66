//! The `verify` command: right answers, determinism and shader checks, with no timing.

use anyhow::{Result, anyhow};
use benchlab_gates::Judgement;
use benchlab_record::Purpose;
use benchlab_suite::VerifyOptions;

use crate::build_command::BuildArgs;
use crate::exit::{BlameInput, Ending};
use crate::history::VerdictArgs;
use crate::hosts::Host;
use crate::planning::{CaseArgs, ensure_runnable};
use crate::project::Project;
use crate::run::Lab;
use crate::{source_gates, typed_options};

/// Check answers, determinism and shaders, with no timing. Nothing is stored
#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchlab verify reduce.wgsl matmul.cu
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
    let method = args.repeats.method().bad_input()?;
    let hosts = args.selection.hosts(&project)?;
    args.build.run(&project)?;
    let cases = &mut args.selection.cases;
    cases.save_expected = args.save_expected;
    let is_source = |target: &mut String| source_gates::is_source(target);
    let sources: Vec<_> = cases.choice.targets.extract_if(.., is_source).collect();
    let has_cases = sources.is_empty() || !cases.choice.targets.is_empty();
    let source_gates = sources.iter().map(|path| source_gates::of(path));
    let source_gates = source_gates.collect::<Result<Vec<_>>>()?;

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
    let mut judgement = Judgement::new(parts);
    judgement.gates.extend(source_gates.into_iter().flatten());
    judgement.options = typed_options::of_judging();
    args.verdict.print(&judgement)
}
