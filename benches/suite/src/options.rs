//! The command-line options that make a plan, shared by `benchlab` and a runner that runs alone.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use benchlab_measure::description::Description;
use benchlab_measure::plan::{Job, Method, Plan, Repeats, Sampling, Timing};
use benchlab_record::{Project, Purpose, Run, Selection};
use clap::ValueEnum;

use crate::workload::parse_duration;
use crate::{Catalog, Request, Setting, Suite, spelling};

/// Which cases.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Choice {
    /// Workload names or globs, workload files, .onnx or .gguf files, or folders in ONNX's
    /// test layout [default: the whole suite]
    #[arg(value_name = "TARGET")]
    pub targets: Vec<String>,
    /// Only these engines. One that then measures nothing fails the run
    #[arg(long = "engine", value_name = "E[,E]", value_delimiter = ',')]
    pub engines: Vec<String>,
    /// A device's number, part of its name, or `all` [default: each engine's first]
    #[arg(long)]
    pub device: Option<String>,
    /// Which workloads and sizes
    #[arg(long, value_enum, default_value_t)]
    pub suite: Suite,
    /// Replace an axis's values
    #[arg(long = "set", value_name = "AXIS=V[,V]")]
    pub settings: Vec<Setting>,
}

/// Which cases, and in what order and share.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct PlanOptions {
    #[command(flatten)]
    pub choice: Choice,
    /// Run only share I of N. A case stays in its share from night to night
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    pub shard: Option<(u32, u32)>,
    /// The longest that one call may take, such as "30 s" [default: the workload's, or 2 min]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// Decides the order of replicates [default: a new one, which the record keeps]
    #[arg(long)]
    pub seed: Option<u64>,
    #[arg(skip)]
    pub save_expected: bool,
}

/// How to time them.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Measuring")]
pub struct MeasureOptions {
    /// One short replicate a case. It is judged against the history, but never becomes part of it
    #[arg(long)]
    pub quick: bool,
    /// Fresh processes that time each case [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub replicates: Option<u32>,
    /// Processes that start with empty caches; 0 leaves first use unreported [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=1000))]
    pub first_use: Option<u32>,
    /// Processes that measure memory and power [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=1000))]
    pub memory: Option<u32>,
    /// The longest that a replicate samples, such as "2 s" [default: 150 ms]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub time_budget: Option<Duration>,
    /// Also time each fused step or graph node
    #[arg(long)]
    pub profile: bool,
    /// Time a case even if its answers are wrong. It still fails, and its time joins no history
    #[arg(long)]
    pub time_wrong: bool,
}

/// How hard to look for nondeterminism.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Determinism")]
pub struct VerifyOptions {
    /// Calls in all, over two processes
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub iterations: u64,
    /// Threads in each process, which start together
    #[arg(long, value_name = "T", default_value_t = 2)]
    pub threads: usize,
}

impl Choice {
    /// As a record keeps it. The workloads that the targets give are left for the caller to fill.
    pub fn selection(&self) -> Selection {
        let engines = self.engines.iter().map(|name| name.trim().to_lowercase());
        let suite = self.suite.to_possible_value().expect("none is hidden");
        Selection {
            targets: self.targets.clone(),
            engines: BTreeSet::from_iter(engines).into_iter().collect(),
            device: self.device.clone(),
            suite: suite.get_name().to_owned(),
            settings: self.settings.iter().map(Setting::to_string).collect(),
            ..Selection::default()
        }
    }
}

impl PlanOptions {
    /// Paths in targets are relative to `base`. The run's `project` is left for the caller to fill.
    pub fn plan(
        &self,
        catalog: &Catalog,
        base: &Path,
        purpose: Purpose,
        method: Method,
        memory_bytes: Option<u64>,
    ) -> Result<Plan> {
        let choice = &self.choice;
        let workloads = catalog.select(&choice.targets, choice.suite, base)?;
        let request = Request {
            suite: choice.suite,
            settings: choice.settings.clone(),
            memory_bytes,
            save_expected: self.save_expected,
            sweep: method.repeats().is_some(),
        };
        let mut jobs = request.jobs(&workloads)?;
        for job in &mut jobs {
            job.deadlines.run = self.timeout.unwrap_or(job.deadlines.run);
            // A comparison judges no budget, so its many replicates need not sample for a percentile.
            if purpose == Purpose::Compare {
                job.budgets.retain(|entry| entry.budget.tail().is_none());
            }
        }
        let selection = Selection {
            workloads: workloads
                .iter()
                .map(|workload| workload.name.clone())
                .collect(),
            shard: self.shard,
            ..choice.selection()
        };
        let mut run = Run::now(purpose, Project::default(), selection);
        run.seed = self.seed.unwrap_or(run.seed);
        Ok(Plan::new(run, method, jobs))
    }
}

impl MeasureOptions {
    pub fn purpose(&self) -> Purpose {
        if self.quick {
            Purpose::Quick
        } else {
            Purpose::Measure
        }
    }

    pub fn method(&self) -> Method {
        let base = if self.quick {
            Timing::brief()
        } else {
            Timing::default()
        };
        let sampling = self.time_budget.map_or(base.sampling, |budget| Sampling {
            least_time: budget / 5,
            time_budget: budget,
            warm_up_budget: budget * 2 / 3,
            ..base.sampling
        });
        Method::Time(Timing {
            first_use: self.first_use.unwrap_or(base.first_use),
            replicates: self.replicates.unwrap_or(base.replicates),
            resources: self.memory.unwrap_or(base.resources),
            sampling,
            profile: self.profile,
            time_wrong: self.time_wrong,
            ..base
        })
    }
}

impl VerifyOptions {
    pub fn method(&self) -> Result<Method> {
        let repeats = Repeats {
            iterations: self.iterations,
            threads: self.threads,
        };
        repeats.validate()?;
        Ok(Method::Verify(repeats))
    }
}

/// Only a runner knows which engines there are, so this is a step apart from planning.
pub fn ensure_engines_exist(plan: &Plan, required: &[String], known: &[String]) -> Result<()> {
    let in_jobs = plan.jobs.iter().flat_map(|job| {
        let names = job
            .engines
            .iter()
            .chain(job.budgets.iter().flat_map(|budget| &budget.engines))
            .chain(job.skips.iter().flat_map(|skip| &skip.engines));
        names.map(|name| (format!("workload `{}`", job.workload), name))
    });
    let mut named = (plan
        .run
        .selection
        .engines
        .iter()
        .map(|name| ("--engine".to_owned(), name)))
    .chain(
        required
            .iter()
            .chain(&plan.required_engines)
            .map(|name| ("`require`".to_owned(), name)),
    )
    .chain(in_jobs);
    if let Some((place, name)) = named.find(|(_, name)| !known.contains(name)) {
        bail!(
            "{place}: there is no engine `{name}`; {}",
            spelling::hint(name, known.iter().map(String::as_str))
        );
    }
    Ok(())
}

/// A served model names its one engine, which must run that kind of work.
pub fn ensure_servable(jobs: &[Job], runner: &Description) -> Result<()> {
    for job in jobs {
        let kinds = job.recipe.task.work.kinds();
        let able: Vec<_> = (runner.engines.iter())
            .filter(|engine| kinds.iter().any(|kind| engine.runs.contains(kind)))
            .map(|engine| engine.name.as_str())
            .collect();
        let engine = job.engines[0].as_str();
        if !able.contains(&engine) {
            let (point, able) = (job.point(), able.join("`, `"));
            bail!("{point} does not run on `{engine}`; it runs on `{able}`");
        }
    }
    Ok(())
}

fn parse_shard(text: &str) -> Result<(u32, u32), String> {
    let numbers = text
        .split_once('/')
        .and_then(|(shard, shards)| shard.parse().ok().zip(shards.parse().ok()));
    numbers
        .filter(|(shard, shards)| (1..=*shards).contains(shard))
        .ok_or("write it as I/N, with I from 1 to N".into())
}
