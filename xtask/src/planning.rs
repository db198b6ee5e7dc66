//! From the options that `bench`, `verify` and `compare` share to a plan and its hosts.

use std::path::Path;

use anyhow::{Result, anyhow};
use benchlab_measure::plan::{Method, Plan};
use benchlab_measure::supervisor::host::memory_bytes;
use benchlab_record::Purpose;
use benchlab_suite::{PlanOptions, ensure_engines_exist, ensure_servable};

use crate::exit::BlameInput;
use crate::hosts::Host;
use crate::project::Project;
use crate::provenance::ProvenanceArgs;
use crate::runner::Runner;

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct CaseArgs {
    #[command(flatten)]
    pub cases: PlanOptions,
    /// Hosts from benchlab.toml, or `all` [default: this machine]
    #[arg(long = "host", value_name = "NAME[,NAME]", value_delimiter = ',')]
    pub hosts: Vec<String>,
    #[command(flatten)]
    pub provenance: ProvenanceArgs,
}

impl CaseArgs {
    pub(crate) fn hosts(&self, project: &Project) -> Result<Vec<Host>> {
        Host::select(project, &self.hosts, self.provenance.host_name())
    }

    /// For a comparison, whose sides must take turns on one device.
    pub(crate) fn one_steady_host(&self, project: &Project) -> Result<Host> {
        match self.hosts(project)?.as_slice() {
            [host] if !host.is_queued() => Ok(host.clone()),
            _ => Err(anyhow!("--host: a comparison needs one host, and no queue; on a cluster, run it inside one job")).bad_input(),
        }
    }

    pub(crate) fn plan(
        &self,
        project: &Project,
        hosts: &[Host],
        purpose: Purpose,
        method: Method,
    ) -> Result<Plan> {
        let mut plan = self
            .cases
            .plan(
                &project.catalog()?,
                Path::new(""),
                purpose,
                method,
                known_memory(hosts),
            )
            .bad_input()?;
        plan.run.project = self.provenance.project(&project.root);
        Ok(plan)
    }
}

/// Only this machine's is known before anything runs.
pub(crate) fn known_memory(hosts: &[Host]) -> Option<u64> {
    (!hosts.iter().any(Host::is_remote)).then(memory_bytes)
}

pub(crate) fn ensure_runnable(plan: &Plan, hosts: &[Host], runner: &Runner) -> Result<()> {
    let known = runner.description.engine_names();
    hosts
        .iter()
        .try_for_each(|host| ensure_engines_exist(plan, &host.required_engines, &known))
        .bad_input()?;
    if plan.method.is_load() {
        ensure_servable(&plan.jobs, &runner.description).bad_input()?;
    }
    Ok(())
}
