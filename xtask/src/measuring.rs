//! The loop that `bench` and `load` share: measure, store, judge, and measure suspects again.

use std::path::{PathBuf, absolute};

use anyhow::{Context, Result, anyhow};
use benchlab_datasets::hash;
use benchlab_measure::lifecycle::visits;
use benchlab_measure::plan::Plan;
use benchlab_record::{Command, Part, Purpose};
use benchlab_suite::ensure_unchanged;

use crate::archive::{Archive, ResultArgs};
use crate::build_command::BuildArgs;
use crate::exit::{BlameInput, Ending};
use crate::history::StoreArgs;
use crate::hosts::Host;
use crate::output::say;
use crate::planning::ensure_runnable;
use crate::project::Project;
use crate::provenance::ProvenanceArgs;
use crate::run::{Journal, Lab, Request};
use crate::typed_options;

#[derive(clap::Args)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    build: BuildArgs,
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

impl RunArgs {
    /// Builds the project, and carries out the plan that `plan` then makes for the hosts.
    pub(crate) fn start(
        self,
        hosts: &[String],
        provenance: &ProvenanceArgs,
        plan: impl FnOnce(&Project, &[Host]) -> Result<Plan>,
    ) -> Result<Ending> {
        let project = Project::find()?;
        let selected = Host::select(&project, hosts, provenance.host_name())?;
        self.build.run(&project)?;
        let mut plan = plan(&project, &selected)?;
        plan.run.project = provenance.project(&project.root);
        plan.run.options = typed_options::of_measuring();
        plan.required_engines.clone_from(&self.require);
        let store = match &self.results.store.store {
            Some(path) if !path.is_empty() && !path.contains("://") => {
                Some(absolute(path)?.display().to_string())
            }
            other => other.clone(),
        };
        let request = Request {
            plan,
            folder: std::env::current_dir()?,
            hosts: hosts.to_vec(),
            local_name: provenance.host_name(),
            store,
            record: self.record.as_ref().map(absolute).transpose()?,
            redact: self.redact,
            runner: None,
            sorts_at: None,
            resumptions: 0,
        };
        carry_out(self, &project, request, None)
    }

    /// Finishes the latest unfinished run of this command.
    pub(crate) fn resume(self, command: &Command, provenance: &ProvenanceArgs) -> Result<Ending> {
        let project = Project::find()?;
        let (journal, request) = Journal::resume(&project.root, command).bad_input()?;
        let (then, now) = (&request.plan.run.project, provenance.project(&project.root));
        if (&then.commit, then.dirty) != (&now.commit, now.dirty) {
            return Err(has_changed("checkout", &request.plan)).bad_input();
        }
        ensure_unchanged(&request.plan, &project.catalog()?, &request.folder).bad_input()?;
        say(format_args!("resuming run {}", request.plan.run.id));
        carry_out(self, &project, request, Some(journal))
    }
}

fn carry_out(
    args: RunArgs,
    project: &Project,
    mut request: Request,
    resumed: Option<Journal>,
) -> Result<Ending> {
    let plan = &request.plan;
    let hosts = Host::select(project, &request.hosts, request.local_name.clone())?;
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
        project,
        &plan.run,
        args.record.or(request.record.clone()),
    )?;
    archive.redacts = args.redact || request.redact;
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
    archive.keep(&mut parts).with_context(|| {
        let command = &plan.run.selection.command;
        format!("the run could not be stored; once that is mended, `benchlab {command} --resume` stores it")
    })?;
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
        // Under load, each replicate has used a seed of its own.
        plan.run.seed = plan
            .run
            .seed
            .wrapping_add(visits(&plan.method).len() as u64);
        (!cases.is_empty()).then_some((host, plan))
    };
    hosts.iter().zip(parts).filter_map(confirmation).collect()
}
