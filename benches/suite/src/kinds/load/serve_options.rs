//! The options of `serve`, and the plan that they make.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use benchlab_engine::remote::Address;
use benchlab_measure::plan::{Job, Method, Plan};
use benchlab_record::{Axes, Project, Purpose, Run};
use serde::{Deserialize, Serialize};

use super::mix::{mix_of, selection};
use crate::{Catalog, Choice, Request, Setting, Suite};

/// The runner's argument that makes it read a `ServePlan` from standard input.
pub const SERVE_ARGUMENT: &str = "serve-plan";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServePlan {
    /// Each job names its one engine.
    pub plan: Plan,
    /// The model id of each job.
    pub ids: Vec<u32>,
    pub address: Address,
}

#[derive(Clone, Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("place").required(true))]
pub struct ServeOptions {
    /// Workloads or model files, each at the first point of its axes, with ids that count from 0;
    /// or one workload of kind `load`, which sets ids and engines itself
    #[arg(value_name = "TARGET", required = true)]
    pub targets: Vec<String>,
    /// With several, each target is served on each in turn
    #[arg(long = "engine", value_name = "E[,E]", value_delimiter = ',')]
    pub engines: Vec<String>,
    /// A device's number, or part of its name [default: each engine's first]
    #[arg(long)]
    pub device: Option<String>,
    /// Replace an axis's value
    #[arg(long = "set", value_name = "AXIS=V")]
    pub settings: Vec<Setting>,
    /// A Unix socket, or on Windows a pipe such as \\.\pipe\models. Only you can connect
    #[arg(long, value_name = "PATH", group = "place")]
    pub socket: Option<Address>,
    /// Listen on TCP. Any host but loopback needs a token in BENCHLAB_KAPSL_TOKEN
    #[arg(long, value_name = "[HOST:]PORT", group = "place", value_parser = parse_tcp)]
    pub tcp: Option<Address>,
}

impl ServeOptions {
    /// Paths in targets are relative to `base`.
    pub fn plan(&self, catalog: &Catalog, base: &Path) -> Result<ServePlan> {
        let (ids, jobs) = match catalog.select_loads(&self.targets, base).as_deref() {
            Ok([workload])
                if self.targets.len() == 1
                    && catalog.select(&self.targets, Suite::Default, base).is_err() =>
            {
                ensure!(
                    self.engines.is_empty() && self.settings.is_empty(),
                    "a mix sets its own engines and axes; leave out --engine and --set"
                );
                let (mut ids, mut jobs) = (Vec::new(), Vec::new());
                for (index, model) in mix_of(workload).models.iter().enumerate() {
                    ids.push(model.id(index));
                    let known = &mut BTreeSet::new();
                    let job = model.job(index, workload, None, &Axes::new(), catalog, known);
                    jobs.push(job.with_context(|| format!("model `{}`", model.name(index)))?);
                }
                (ids, jobs)
            }
            Ok([workload, ..]) if self.targets.len() > 1 => bail!(
                "`{}` is a mix, which must be the only target",
                workload.name
            ),
            _ => {
                let jobs = self.jobs(catalog, base)?;
                ((0..).take(jobs.len()).collect(), jobs)
            }
        };
        let address = self
            .socket
            .clone()
            .or(self.tcp.clone())
            .context("give --socket or --tcp")?;
        let selection = selection(&Choice {
            engines: self.engines.clone(),
            device: self.device.clone(),
            ..Choice::default()
        })?;
        let run = Run::now(Purpose::Quick, Project::default(), selection);
        Ok(ServePlan {
            plan: Plan::new(run, Method::brief(), jobs),
            ids,
            address,
        })
    }

    fn jobs(&self, catalog: &Catalog, base: &Path) -> Result<Vec<Job>> {
        let workloads = catalog.select(&self.targets, Suite::Default, base)?;
        ensure!(
            !self.engines.is_empty(),
            "say which engine to serve on, as in `--engine ort-cpu`"
        );
        if let Some(setting) = self
            .settings
            .iter()
            .find(|setting| setting.values.len() > 1)
        {
            bail!(
                "--set {setting}: a model has one value of each axis; a workload of kind `load` can list several models"
            );
        }
        let request = Request {
            settings: self.settings.clone(),
            ..Request::default()
        };
        let mut jobs = request.jobs(&workloads)?;
        jobs.dedup_by(|later, first| later.workload == first.workload);
        let on_each = |job: Job| {
            self.engines.iter().map(move |engine| Job {
                engines: vec![engine.trim().to_lowercase()],
                ..job.clone()
            })
        };
        Ok(jobs.into_iter().flat_map(on_each).collect())
    }
}

fn parse_tcp(text: &str) -> Result<Address, String> {
    let with_host = text.parse::<u16>().map_or_else(
        |_| text.to_owned(),
        |port| format!("{}:{port}", Ipv4Addr::LOCALHOST),
    );
    (with_host.parse().ok())
        .filter(|address| matches!(address, Address::Tcp(_)))
        .ok_or("write it as PORT or HOST:PORT".into())
}
