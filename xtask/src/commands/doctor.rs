//! The `doctor` command: what a host can run, whether its clocks can be trusted, and what makes it noisy.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow};
use benchlab_analysis::document::{Cell, Document, Tone};
use benchlab_measure::plan::{Method, Plan, Timing};
use benchlab_measure::telemetry;
use benchlab_record::{CaseSummary, Device, DeviceKind, Part, Purpose, Status, metric};
use benchlab_suite::{Catalog, Choice, PlanOptions};
use serde::Serialize;

use crate::exit::{BlameInput, Ending};
use crate::history;
use crate::hosts::Host;
use crate::output::Format;
use crate::planning::ensure_runnable;
use crate::project::Project;
use crate::run::Lab;

const SOFTWARE_WARNING: &str = "a software adapter checks logic and is no GPU. Lavapipe silently ends an invocation's loops \
    after 65,535 iterations in all, and hides races inside a workgroup";

/// Run a tiny checked case on each engine, test the clocks, and say what is missing
#[derive(clap::Args)]
#[command(after_help = "Example: benchlab doctor --host lab1")]
pub(crate) struct Args {
    /// Only these engines. One that then does not work fails the command
    #[arg(long = "engine", value_name = "E[,E]", value_delimiter = ',')]
    engines: Vec<String>,
    /// A host from benchlab.toml [default: this machine]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Serialize)]
struct Diagnosis {
    verdict: &'static str,
    host: benchlab_record::Host,
    engines: Vec<EngineState>,
    clocks: Vec<ClockTest>,
    noise: Vec<String>,
}

#[derive(Serialize)]
struct EngineState {
    engine: String,
    status: Status,
    device: Option<Device>,
    reason: Option<String>,
    details: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct ClockTest {
    engine: String,
    test: &'static str,
    ratio: f64,
    is_sound: bool,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    let hosts = Host::select(&Project::find()?, args.host.as_slice(), None)?;
    let [host] = hosts.as_slice() else {
        return Err(anyhow!("--host: `doctor` looks at one host at a time")).bad_input();
    };
    let catalog = Catalog::built_in()?;
    let language_model = catalog
        .workloads
        .iter()
        .find(|workload| workload.kind_name == "llm" && workload.suite == Default::default());
    let targets = ["linucb".to_owned()]
        .into_iter()
        .chain(language_model.map(|workload| workload.name.clone()))
        .collect();
    let cases = Choice {
        targets,
        engines: args.engines.clone(),
        device: Some("all".into()),
        ..Choice::default()
    };
    let plan = brief_plan(cases, &catalog).bad_input()?;
    let lab = Lab::open()?;
    ensure_runnable(&plan, &hosts, &lab.runner)?;
    let part = lab.run_one(host, plan)?;

    let mut summaries = part.summaries();
    let is_tried = |engine: &&String| summaries.iter().any(|one| one.case.engine == **engine);
    if let Some(engine) = args.engines.iter().find(|engine| !is_tried(engine)) {
        lab.interrupt.check()?;
        return Err(anyhow!(
            "--engine: `doctor` has no case of its own for `{engine}`; `benchlab verify` a workload that it runs"
        ))
        .bad_input();
    }
    summaries.dedup_by_key(|summary| summary.case.engine_label());
    let mut clocks = Vec::new();
    for summary in summaries
        .iter()
        .filter(|summary| summary.status.has_answer())
    {
        clocks.extend(test_clocks(summary, &catalog, &lab, host)?);
    }
    lab.interrupt.check()?;
    let works = |engine: &String| {
        summaries
            .iter()
            .any(|summary| summary.case.engine == *engine && summary.status.has_answer())
    };
    let passed = !summaries.iter().any(|summary| summary.status.is_failure())
        && args
            .engines
            .iter()
            .chain(&part.header.host.required)
            .all(works);
    let gpus = gpus(&summaries);
    let diagnosis = Diagnosis {
        verdict: if passed { "pass" } else { "fail" },
        host: part.header.host.clone(),
        engines: summaries.into_iter().map(EngineState::from).collect(),
        clocks,
        noise: if host.is_remote() {
            Vec::new()
        } else {
            telemetry::noise(&gpus)
                .iter()
                .map(ToString::to_string)
                .collect()
        },
    };
    history::print(args.format, || diagnosis.document(&part), || &diagnosis)?;
    Ok(Ending::passed_if(passed))
}

/// By PCI address, each named as `--device` takes it for the first engine that ran on it.
fn gpus(summaries: &[CaseSummary<'_>]) -> BTreeMap<String, String> {
    let named = |summary: &CaseSummary<'_>| {
        let address = summary.evidence.details.get(telemetry::PCI_ADDRESS)?;
        let (device, engine) = (summary.case.device.as_ref()?, &summary.case.engine);
        let name = format!("device {} of {engine} ({})", device.index, device.name);
        Some((address.clone(), name))
    };
    summaries.iter().rev().filter_map(named).collect()
}

fn brief_plan(choice: Choice, catalog: &Catalog) -> Result<Plan> {
    let cases = PlanOptions {
        choice,
        ..PlanOptions::default()
    };
    cases.plan(
        catalog,
        Path::new(""),
        Purpose::Quick,
        Method::brief(),
        None,
    )
}

/// Runs the arithmetic probe at one size and at twice that. Engines with no probes give no tests.
fn test_clocks(
    summary: &CaseSummary<'_>,
    catalog: &Catalog,
    lab: &Lab,
    host: &Host,
) -> Result<Vec<ClockTest>> {
    let Some(device) = &summary.case.device else {
        return Ok(Vec::new());
    };
    // Long enough on each kind of device that the cost of a launch does not show.
    let sizes = if device.kind == DeviceKind::Gpu {
        "gigaflop=64,128"
    } else {
        "gigaflop=1,2"
    };
    let cases = Choice {
        targets: vec!["probe-arithmetic".into()],
        engines: vec![summary.case.engine.clone()],
        device: Some(device.index.to_string()),
        settings: vec![sizes.parse().map_err(anyhow::Error::msg)?],
        ..Choice::default()
    };
    let plan = brief_plan(cases, catalog)?;
    let runs_probes = |engine: &benchlab_measure::description::EngineDescription| {
        engine.name == summary.case.engine
            && plan.jobs[0].suits(&engine.name, |kind| engine.runs.contains(&kind))
    };
    if !lab.runner.description.engines.iter().any(runs_probes) {
        return Ok(Vec::new());
    }
    let part = lab.run_one(
        host,
        Plan {
            method: Method::Time(Timing {
                replicates: 3,
                ..Timing::brief()
            }),
            ..plan
        },
    )?;
    let summaries = part.summaries();
    let times = |metric: &str| match summaries.as_slice() {
        [once, twice] => Some((
            once.metrics.get(metric)?.value,
            twice.metrics.get(metric)?.value,
        )),
        _ => None,
    };
    let (by_host, by_device) = (times(metric::LATENCY), times(metric::DEVICE_TIME));
    let tests = [
        (
            "twice the work takes twice the time, by the host's clock",
            by_host.map(|(once, twice)| twice / once),
            2.0,
        ),
        (
            "twice the work takes twice the time, by the device's clock",
            by_device.map(|(once, twice)| twice / once),
            2.0,
        ),
        (
            "device and host agree on the added time",
            by_device
                .zip(by_host)
                .map(|(device, host)| (device.1 - device.0) / (host.1 - host.0)),
            1.0,
        ),
    ];
    let test = |(test, ratio, ideal): (_, Option<f64>, f64)| {
        ratio.map(|ratio| ClockTest {
            engine: summary.case.engine_label(),
            test,
            ratio,
            is_sound: (ratio / ideal - 1.0).abs() < 0.15,
        })
    };
    Ok(tests.into_iter().filter_map(test).collect())
}

impl From<CaseSummary<'_>> for EngineState {
    fn from(summary: CaseSummary<'_>) -> Self {
        Self {
            engine: summary.case.engine_label(),
            status: summary.status,
            device: summary.case.device.clone(),
            reason: summary.reason,
            details: summary.evidence.details,
        }
    }
}

impl Diagnosis {
    fn document(&self, part: &Part) -> Document {
        let mut document = Document::default();
        document.heading(format!("Host {}", self.host.name));
        self.host
            .details
            .iter()
            .for_each(|(name, value)| document.item(name.as_str(), value));
        if let Some(runner) = &part.header.runner {
            document.item(
                "runner",
                format!("{}, opt-level {}", runner.version, runner.opt_level),
            );
        }
        for state in &self.engines {
            document.heading(&state.engine);
            match state.status {
                Status::Measured => {
                    document.item(Cell::new("works", Tone::Good), "its answers were checked")
                }
                status => {
                    let tone = if status.is_failure() {
                        Tone::Bad
                    } else {
                        Tone::Warning
                    };
                    document.item(
                        Cell::new(status.to_string(), tone),
                        state.reason.clone().unwrap_or_default(),
                    );
                }
            }
            if let Some(device) = &state.device {
                document.item(
                    "device",
                    [&device.name]
                        .into_iter()
                        .chain(&device.driver)
                        .cloned()
                        .collect::<Vec<_>>()
                        .join("; "),
                );
                if device.kind == DeviceKind::Software {
                    document.item(Cell::new("note", Tone::Warning), SOFTWARE_WARNING);
                }
            }
            state
                .details
                .iter()
                .for_each(|(name, value)| document.item(name.as_str(), value));
            for clock in self
                .clocks
                .iter()
                .filter(|clock| clock.engine == state.engine)
            {
                let label = if clock.is_sound {
                    Cell::new("clock", Tone::Good)
                } else {
                    Cell::new("clock in doubt", Tone::Warning)
                };
                document.item(label, format!("{}: {:.2}", clock.test, clock.ratio));
            }
        }
        if !self.noise.is_empty() {
            document.heading("Sources of noise");
            self.noise
                .iter()
                .for_each(|noise| document.item("-", noise));
        }
        document
    }
}
