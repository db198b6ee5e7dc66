//! The `load` command: drive mixes of models, store the run, judge it, and measure suspects again.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use benchlab_analysis::document::{Cell, Document, Tone};
use benchlab_analysis::gate::CaseRow;
use benchlab_engine::remote::TOKEN_ADDRESSES_VARIABLE;
use benchlab_measure::plan::Plan;
use benchlab_measure::stream::TIME_BETWEEN_TOKENS;
use benchlab_measure::supervisor::Interrupt;
use benchlab_record::{Case, Line, Part, Purpose, metric, units};
use benchlab_suite::kinds::load::{LOAD_ARGUMENT, LoadOptions, LoadPlan, Member, names};

use crate::archive::{Archive, ResultArgs};
use crate::build_command::BuildArgs;
use crate::exit::{BlameInput, Ending};
use crate::hosts::hand_over;
use crate::output::{self, Format, printable, say};
use crate::project::Project;
use crate::provenance::ProvenanceArgs;
use crate::runner::Runner;
use crate::typed_options;

/// Headings and their metrics. A column that no case has is left out.
const REQUEST_COLUMNS: [(&str, &str); 9] = [
    ("requests/s", metric::THROUGHPUT),
    ("highest rate", names::HIGHEST_RATE),
    ("p50", "latency.p50"),
    ("p90", "latency.p90"),
    ("p99", "latency.p99"),
    ("p99.9", "latency.p99.9"),
    ("errors", names::ERRORS),
    ("sent late by", names::GENERATOR_LAG),
    ("slowdown", names::SLOWDOWN),
];
const TOKEN_COLUMNS: [(&str, &str); 5] = [
    ("first token", metric::TIME_TO_FIRST_TOKEN),
    ("first token p99", "time-to-first-token.p99"),
    ("tokens/s", metric::TOKENS_PER_SECOND),
    ("between tokens", TIME_BETWEEN_TOKENS),
    ("between tokens p99", "time-between-tokens.p99"),
];

/// Drive several served models at once, store the run, and print the gate table
#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchlab load
  benchlab load mix --set mode=poisson --set rate=50,100
  benchlab load my-mix.toml --address tcp://localhost:9000 --set mode=search --set p99=20ms")]
pub(crate) struct Args {
    #[command(flatten)]
    options: LoadOptions,
    #[command(flatten)]
    build: BuildArgs,
    #[command(flatten)]
    provenance: ProvenanceArgs,
    #[command(flatten)]
    results: ResultArgs,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    let project = Project::find()?;
    args.build.run(&project)?;
    let mut load = args
        .options
        .plan(&project.catalog()?, Path::new(""))
        .bad_input()?;
    load.plan.run.project = args.provenance.project(&project.root);
    load.plan.run.options = typed_options::of_measuring();
    load.plan.host = args.provenance.host_name();
    let runner = Runner::find()?;
    let ResultArgs { store, verdict } = args.results;
    let archive = Archive::open(&store, &project, &load.plan.run, None)?;
    let interrupt = Interrupt::on_signals()?;

    // An address on the command line is the user's own choice, unlike one in a workload file.
    let is_tied = std::env::var_os(TOKEN_ADDRESSES_VARIABLE).is_some_and(|list| !list.is_empty());
    let typed = args.options.address.filter(|_| !is_tied);
    let variables = Vec::from_iter(typed.map(|own| (TOKEN_ADDRESSES_VARIABLE, own.to_string())));

    let mut parts = [drive(&load, &variables, &runner, &interrupt)?];
    archive.keep(&mut parts)?;
    let judgement = archive.judge(&parts, &interrupt, |suspects| {
        let again = confirmation(load, &parts[0], suspects);
        let part = drive(&again, &variables, &runner, &interrupt)?;
        Ok(Vec::from_iter((!part.header.interrupted).then_some(part)))
    })?;
    match verdict.format {
        Format::Table => output::print(overview(&judgement.cases).terminal())?,
        Format::Markdown => output::print(overview(&judgement.cases).markdown())?,
        Format::Json => return verdict.print(&judgement),
    }
    output::print("")?;
    verdict.print(&judgement)
}

/// However the runner ends, the replicates that it finished are kept.
fn drive(
    load: &LoadPlan,
    variables: &[(&str, String)],
    runner: &Runner,
    interrupt: &Interrupt,
) -> Result<Part> {
    let mut part = None;
    let mut receive = |text: &str| {
        let line: Line = serde_json::from_str(text).context("the record is unreadable")?;
        if let Line::Replicate(replicate) = &line {
            let (case, status) = (printable(&replicate.case), replicate.outcome.status());
            say(format_args!(
                "[{}/{}] {case} {status}",
                replicate.index + 1,
                load.plan.method.replicates
            ));
        }
        Ok(Part::absorb(&mut part, line)?)
    };
    let ending = hand_over(
        runner,
        LOAD_ARGUMENT,
        variables,
        load,
        interrupt,
        Some(&mut receive),
    )
    .and_then(super::serve::ending);
    let Some(mut part) = part else {
        return ending.and(Err(anyhow!(
            "the runner stopped before it measured anything"
        )));
    };
    if let Err(error) = &ending {
        say(printable(&format!("{error:#}")));
    }
    part.header.interrupted = !matches!(ending, Ok(Ending::Passed));
    Ok(part)
}

/// Whole mixes, because a model's numbers depend on its neighbours.
fn confirmation(mut load: LoadPlan, part: &Part, suspects: &[(String, String)]) -> LoadPlan {
    // The runner names one case for each job, in their order.
    let is_suspect = |member: &Member| {
        let id = part.cases.get(member.job).map(Case::id);
        suspects.iter().any(|(_, case)| Some(case) == id.as_ref())
    };
    load.mixes.retain(|mix| mix.members.iter().any(is_suspect));
    let Plan { run, method, .. } = &mut load.plan;
    run.purpose = Purpose::Confirm;
    run.seed = run.seed.wrapping_add(method.replicates.into());
    load
}

fn overview(cases: &[CaseRow]) -> Document {
    let mut document = Document::default();
    for columns in [&REQUEST_COLUMNS[..], &TOKEN_COLUMNS] {
        let has = |case: &CaseRow, metric: &str| case.metrics.contains_key(metric);
        let columns: Vec<_> = columns
            .iter()
            .filter(|(_, metric)| cases.iter().any(|case| has(case, metric)))
            .collect();
        let row = |case: &CaseRow| -> Vec<Cell> {
            let figures = columns.iter().map(|(_, metric)| figure(case, metric));
            let reply = case
                .evidence
                .details
                .get(names::REPLY)
                .cloned()
                .unwrap_or_default();
            [Cell::from(case.id.as_str())]
                .into_iter()
                .chain(figures)
                .chain([reply.into()])
                .collect()
        };
        let shown = cases
            .iter()
            .filter(|case| columns.iter().any(|(_, metric)| has(case, metric)));
        let headings = columns.iter().map(|(heading, _)| *heading);
        let header: Vec<_> = ["case"]
            .into_iter()
            .chain(headings)
            .chain(["reply"])
            .collect();
        document.wide_table(&header, 0, shown.map(row).collect());
    }
    document
}

fn figure(case: &CaseRow, metric: &str) -> Cell {
    let Some(estimate) = case.metrics.get(metric) else {
        return Cell::new("-", Tone::Faint);
    };
    match metric {
        // The median would hide the errors of a minority of the replicates.
        names::ERRORS => {
            let errors: f64 = estimate.replicates.iter().sum();
            Cell::new(
                errors.to_string(),
                if errors > 0.0 { Tone::Bad } else { Tone::Plain },
            )
        }
        _ if estimate.unit.ends_with("/s") => units::display(estimate.value, "").into(),
        _ => units::display(estimate.value, &estimate.unit).into(),
    }
}
