//! The options of `load`, and the plan that they make.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use benchlab_engine::remote::{Address, Dialect};
use benchlab_measure::plan::{Method, Plan, Timing};
use benchlab_record::{Command, Project, Purpose, Run};

use super::mix::{mix_of, selection};
use super::points::Planner;
use crate::workload::parse_duration;
use crate::{Catalog, Choice};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(
    mut_arg("targets", |arg| arg.help("Names, globs or files of workloads of kind `load` [default: all]")),
    mut_arg("engines", |arg| arg.help("Only the models on these engines. One that then measures nothing fails the run")),
    mut_arg("device", |arg| arg.help("A device's number, or part of its name [default: each engine's first]")),
    mut_arg("suite", |arg| arg.help("Which values of the axes")),
    mut_arg("settings", |arg| arg.help("Replace the values of `mode` (concurrency, constant, poisson, search), `connections`, `rate`, `p99`, or an axis of the models such as `batch` or `MODEL.batch`")),
)]
pub struct LoadOptions {
    #[command(flatten)]
    pub choice: Choice,
    /// Drive the server that is here, in place of a private one or the workload's
    #[arg(long)]
    pub address: Option<Address>,
    /// `kirq` for kapsl-ipc 0.4, or `bare` for earlier versions [default: the workload's, or kirq]
    #[arg(long, value_parser = parse_dialect)]
    pub dialect: Option<Dialect>,
    /// The length of each timed stretch, such as "10 s" [default: the workload's, or 3 s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub duration: Option<Duration>,
    /// How many times to measure, each with fresh model processes [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub replicates: Option<u32>,
    /// One short replicate. It is judged against the history, but never becomes part of it
    #[arg(long)]
    pub quick: bool,
    /// Decides the Poisson arrivals [default: a new one, which the record keeps]
    #[arg(long)]
    pub seed: Option<u64>,
}

impl LoadOptions {
    /// Paths in targets are relative to `base`. The run's `project` is left for the caller to fill.
    pub fn plan(&self, catalog: &Catalog, base: &Path) -> Result<Plan> {
        let mut selection = selection(&self.choice)?;
        selection.command = Command::Load {
            address: self.address.as_ref().map(Address::to_string),
            engines: selection.engines.clone(),
        };
        let (mut jobs, mut serving) = (Vec::new(), BTreeSet::new());
        for workload in catalog.select_loads(&self.choice.targets, base)? {
            let planner = Planner {
                workload: &workload,
                options: self,
                engines: &selection.engines,
                catalog,
            };
            planner
                .add_jobs(&mut jobs)
                .with_context(|| workload.file.path.display().to_string())?;
            let models = mix_of(&workload).models.iter();
            serving.extend(models.filter_map(|model| model.engine.clone()));
            selection.workloads.push(workload.name.clone());
        }
        let measuring: BTreeSet<_> = jobs.iter().map(|job| job.engines[0].clone()).collect();
        let is_idle = |engine: &&String| !serving.contains(*engine) && !measuring.contains(*engine);
        if let Some(idle) = selection.engines.iter().find(is_idle) {
            bail!("--engine: no model of the mix is on `{idle}`");
        }
        // Behind an address, it is the client that must measure, whichever engine serves.
        if !selection.engines.is_empty() {
            selection.engines = measuring.into_iter().collect();
        }
        let (purpose, defaults) = if self.quick {
            (Purpose::Quick, Timing::brief())
        } else {
            (Purpose::Measure, Timing::default())
        };
        let mut run = Run::now(purpose, Project::default(), selection);
        run.seed = self.seed.unwrap_or(run.seed);
        let method = Method::Load {
            replicates: self.replicates.unwrap_or(defaults.replicates),
            typed_address: self.address.clone(),
        };
        Ok(Plan::new(run, method, jobs))
    }
}

fn parse_dialect(text: &str) -> Result<Dialect, serde_json::Error> {
    serde_json::from_value(text.into())
}
