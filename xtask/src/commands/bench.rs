//! The `bench` command: measure, store, judge, and measure suspects again.

use std::path::{PathBuf, absolute};

use anyhow::{Context, Result, anyhow};
use benchlab_datasets::hash;
use benchlab_measure::plan::Plan;
use benchlab_record::{Part, Purpose};
use benchlab_suite::{MeasureOptions, ensure_unchanged};

use crate::archive::{Archive, ResultArgs};
use crate::build_command::BuildArgs;
use crate::exit::{BlameInput, Ending};
use crate::history::StoreArgs;
use crate::hosts::Host;
use crate::output::say;
use crate::planning::{CaseArgs, ensure_runnable};
use crate::project::Project;
use crate::run::{Journal, Lab, Request};
use crate::typed_options;

/// Measure, store the run, and print the gate table
#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchlab bench
  benchlab bench model.onnx --set batch=1,64 --set precision=f32,f16
  benchlab bench --suite nightly --host all")]
pub(crate) struct Args {
    #[command(flatten)]
    selection: CaseArgs,
    #[command(flatten)]
    build: BuildArgs,
    #[command(flatten)]
    measuring: MeasureOptions,
    /// Finish this project's latest interrupted run, as it was asked for
    #[arg(long, conflicts_with_all = ["Choice", "shard", "timeout", "seed", "MeasureOptions", "hosts"])]
    resume: bool,
    /// Engines that must measure on a real device, beside those that a host's entry requires
    #[arg(long, value_name = "E[,E]", value_delimiter = ',')]
    require: Vec<String>,
    /// Also write each part into this folder, as JSON Lines that `import` takes
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// Leave the machine's own name and the logs of failures out of what is stored and recorded
    #[arg(long)]
    redact: bool,
    #[command(flatten)]
    results: ResultArgs,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    let project = Project::find()?;
    let (resumed, mut request) = if args.resume {
        resumed(&args, &project)?
    } else {
        (None, new_request(&args, &project)?)
    };
    let plan = &request.plan;
    let hosts = Host::select(&project, &request.hosts, request.local_name.clone())?;
    let lab = Lab::open()?;
    ensure_runnable(plan, &hosts, &lab.runner)?;
    // A part names one runner, so all of its replicates must come from that one.
    let runner = hash::of_file(&lab.runner.program)?;
    if *request.runner.get_or_insert_with(|| runner.clone()) != runner {
        return Err(has_changed("runner", plan)).bad_input();
    }
    let store = StoreArgs {
        store: args.results.store.store.or(request.store.clone()),
    };
    let mut archive = Archive::open(
        &store,
        &project,
        &plan.run,
        args.record.or(request.record.clone()),
    )?;
    archive.redacts = args.redact;
    // Placed anew, a resumed run would hide those that were made since it began.
    match resumed {
        Some(_) => archive.sorts_at = request.sorts_at,
        None => request.sorts_at = archive.sorts_at,
    }
    let journal = resumed.map_or_else(|| Journal::begin(&project.root, &request), Ok)?;

    let work: Vec<_> = hosts.iter().map(|host| (host, plan.clone())).collect();
    let shares = lab.run(&work, Some(&journal))?;
    let is_complete = shares.iter().all(|share| share.is_complete);
    let mut parts: Vec<_> = shares.into_iter().map(|share| share.part).collect();
    archive.keep(&mut parts).context(
        "the run could not be stored; once that is mended, `benchlab bench --resume` stores it",
    )?;
    if is_complete {
        journal.finish()?;
    }

    let judgement = archive.judge(&parts, &lab.interrupt, |suspects| {
        let shares = lab.run(&confirmations(plan, &hosts, &parts, suspects), None)?;
        let complete = shares.into_iter().filter(|share| share.is_complete);
        Ok(complete.map(|share| share.part).collect())
    })?;
    args.results.verdict.print(&judgement)
}

fn new_request(args: &Args, project: &Project) -> Result<Request> {
    let Args {
        selection,
        measuring,
        ..
    } = args;
    let hosts = selection.hosts(project)?;
    args.build.run(project)?;
    let mut plan = selection.plan(project, &hosts, measuring.purpose(), measuring.method())?;
    plan.run.options = typed_options::of_measuring();
    plan.required_engines.clone_from(&args.require);
    let store = args.results.store.store.as_ref().map(|place| {
        match place.is_empty() || place.contains("://") {
            true => Ok(place.clone()),
            false => absolute(place).map(|path| path.display().to_string()),
        }
    });
    Ok(Request {
        plan,
        folder: std::env::current_dir()?,
        hosts: selection.hosts.clone(),
        local_name: selection.provenance.host_name(),
        store: store.transpose()?,
        record: args.record.as_ref().map(absolute).transpose()?,
        runner: None,
        sorts_at: None,
        resumptions: 0,
    })
}

fn resumed(args: &Args, project: &Project) -> Result<(Option<Journal>, Request)> {
    let (journal, request) = Journal::resume(&project.root).bad_input()?;
    let (then, now) = (
        &request.plan.run.project,
        args.selection.provenance.project(&project.root),
    );
    if (&then.commit, then.dirty) != (&now.commit, now.dirty) {
        return Err(has_changed("checkout", &request.plan)).bad_input();
    }
    ensure_unchanged(&request.plan, &project.catalog()?, &request.folder).bad_input()?;
    say(format_args!("resuming run {}", request.plan.run.id));
    Ok((Some(journal), request))
}

fn has_changed(what: &str, plan: &Plan) -> anyhow::Error {
    let id = &plan.run.id;
    anyhow!("the {what} has changed since run {id} began; start a new run")
}

/// For each host with suspects, a plan of just those cases.
fn confirmations<'a>(
    plan: &Plan,
    hosts: &'a [Host],
    parts: &[Part],
    suspects: &[(String, String)],
) -> Vec<(&'a Host, Plan)> {
    let confirmation = |(host, part): (&'a Host, &Part)| {
        let is_suspect = |id: &String| {
            suspects
                .iter()
                .any(|(name, case)| *name == part.header.host.name && case == id)
        };
        let cases: Vec<_> = part
            .cases
            .iter()
            .filter(|case| is_suspect(&case.id()))
            .collect();
        let mut plan = plan.narrowed_to(&cases);
        plan.run.purpose = Purpose::Confirm;
        plan.run.seed = plan.run.seed.wrapping_add(1);
        (!cases.is_empty()).then_some((host, plan))
    };
    hosts.iter().zip(parts).filter_map(confirmation).collect()
}
