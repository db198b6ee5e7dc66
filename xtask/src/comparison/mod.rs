//! Two sides set against each other: measured in turn now, or as two stored runs.

mod paired;
mod revision;
mod rule;
mod stored;

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use benchlab_analysis::store::Store;
use benchlab_gates::document::{Cell, Document};
use benchlab_gates::{Gate, GateRow, Judgement, Verdict, View, text};
use benchlab_record::ratio::{Ratio, geometric_mean};
use benchlab_record::{Case, CaseSummary, Part, metric, units};
use serde::Serialize;

pub(crate) use paired::{Bench, Side};
pub(crate) use rule::RuleArgs;
pub(crate) use stored::compare_runs;

use crate::exit::Ending;
use crate::history::{self, StoreArgs, VerdictArgs};
use crate::planning::CaseArgs;

/// What `compare` and `bisect` share.
#[derive(clap::Args)]
pub(crate) struct ComparisonArgs {
    #[command(flatten)]
    pub selection: CaseArgs,
    #[command(flatten)]
    pub rule: RuleArgs,
    #[command(flatten, next_help_heading = "Results")]
    pub store: StoreArgs,
}

pub(crate) struct Comparison {
    /// As the user named them.
    pub labels: [String; 2],
    pub parts: [Vec<Part>; 2],
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Row {
    /// The case's id on each side that has it.
    pub cases: [Option<String>; 2],
    pub host: String,
    /// Latency in nanoseconds.
    pub values: [Option<f64>; 2],
    pub ratio: Option<Ratio>,
    /// Of each side.
    pub replicates: usize,
    pub verdict: Verdict,
}

/// Pairs cases of one engine and device: by id; failing that, of two different workloads, by
/// their axes or as the only case of each.
fn match_cases<'a, 'b>(
    first: &'a [CaseSummary<'b>],
    second: &'a [CaseSummary<'b>],
    are_two_workloads: bool,
) -> Vec<[Option<&'a CaseSummary<'b>>; 2]> {
    let by_name: HashMap<_, _> = (second.iter().enumerate())
        .map(|(place, other)| (other.case.benchmark(), place))
        .collect();
    let on_engine = |cases: &[CaseSummary<'_>], engine: &str| -> Vec<_> {
        (0..cases.len())
            .filter(|&place| cases[place].case.engine_label() == engine)
            .collect()
    };
    let by_axes: HashMap<_, _> = (second.iter().enumerate())
        .map(|(place, other)| (without_workload(other.case), place))
        .collect();
    let engines: HashSet<_> = first.iter().map(|one| one.case.engine_label()).collect();
    let as_only: HashMap<_, _> = engines
        .into_iter()
        .filter_map(
            |engine| match [first, second].map(|side| on_engine(side, &engine)) {
                [own, others] if own.len() == 1 && others.len() == 1 => Some((engine, others[0])),
                _ => None,
            },
        )
        .collect();
    let partner = |case: &Case| {
        let in_other_workload = || {
            (by_axes.get(&without_workload(case)))
                .or_else(|| as_only.get(&case.engine_label()))
                .filter(|_| are_two_workloads)
        };
        by_name.get(&case.benchmark()).or_else(in_other_workload)
    };
    let mut unpaired: Vec<_> = second.iter().map(Some).collect();
    let mut pairs = Vec::new();
    for one in first {
        let place = partner(one.case).inspect(|&&place| unpaired[place] = None);
        pairs.push([Some(one), place.map(|&place| &second[place])]);
    }
    pairs.extend(unpaired.into_iter().flatten().map(|new| [None, Some(new)]));
    pairs
}

fn without_workload(case: &Case) -> (String, String) {
    (Case::name_point("", &case.axes), case.engine_label())
}

fn latency(summary: Option<&CaseSummary<'_>>) -> Option<f64> {
    Some(summary?.metrics.get(metric::LATENCY)?.value)
}

impl Row {
    /// `None` where neither side has a number. With both, the verdict is the caller's to set.
    fn new(pair: [Option<&CaseSummary<'_>>; 2], host: &str) -> Option<Self> {
        let values = pair.map(latency);
        let verdict = match values {
            [None, None] => return None,
            [Some(_), None] => Verdict::Fail,
            [None, Some(_)] => Verdict::NoBaseline,
            [Some(_), Some(_)] => Verdict::Inconclusive,
        };
        let cases = pair.map(|summary| summary.map(|summary| summary.case.id()));
        Some(Self {
            cases,
            host: host.to_owned(),
            values,
            ratio: None,
            replicates: 0,
            verdict,
        })
    }

    pub(crate) fn id(&self) -> &str {
        self.cases
            .iter()
            .rev()
            .flatten()
            .next()
            .map_or("", String::as_str)
    }

    pub(crate) fn change(&self) -> String {
        let percent = |ratio: f64| text::percent((ratio - 1.0) * 100.0);
        match (self.ratio, self.values) {
            (
                Some(Ratio {
                    value,
                    interval: Some((low, high)),
                }),
                _,
            ) => format!("{} ({} to {})", percent(value), percent(low), percent(high)),
            (Some(Ratio { value, .. }), _) => {
                format!("{} (too few replicates for an interval)", percent(value))
            }
            (None, [Some(_), None]) => "B has no number for it".to_owned(),
            (None, _) => "A has no number for it".to_owned(),
        }
    }
}

impl Comparison {
    pub(crate) fn keep(&self, store: &Store) -> Result<()> {
        (self.parts.iter().flatten()).try_for_each(|part| store.append(part))
    }

    pub(crate) fn print(mut self, view: VerdictArgs) -> Result<Ending> {
        let worsening = |row: &Row| row.ratio.map_or(f64::INFINITY, |ratio| ratio.value);
        self.rows
            .sort_by(|one, other| worsening(other).total_cmp(&worsening(one)));
        let judgement = self.judgement();
        let passed = judgement.passed(view.strict);
        let mean = geometric_mean(self.rows.iter().filter_map(|row| Some(row.ratio?.value)));
        #[derive(Serialize)]
        struct Json<'a, J> {
            #[serde(flatten)]
            contract: J,
            sides: &'a [String; 2],
            comparisons: &'a [Row],
            geometric_mean: Option<f64>,
        }
        let json = || Json {
            contract: judgement.json(view.strict),
            sides: &self.labels,
            comparisons: &self.rows,
            geometric_mean: mean,
        };
        history::print(
            view.format,
            || self.document(&judgement, mean, view.view()),
            json,
        )?;
        Ok(Ending::passed_if(passed))
    }

    fn judgement(&self) -> Judgement {
        let mut judgement = Judgement::of_sides(self.parts.clone());
        let gate = |row: &Row| {
            GateRow::new(
                row.id(),
                &row.host,
                Gate::Compare,
                row.verdict,
                row.change(),
            )
        };
        judgement.gates.splice(..0, self.rows.iter().map(gate));
        if self.rows.iter().all(|row| row.ratio.is_none()) {
            let problem = "no case has a number on both sides";
            judgement.problems.push(problem.to_owned());
        }
        judgement
    }

    fn document(&self, judgement: &Judgement, mean: Option<f64>, view: View) -> Document {
        let mut document = Document::default();
        let [first, second] = &self.labels;
        document.heading(format!("Latency of B, {second}, against A, {first}"));
        let time = |value: Option<f64>| {
            Cell::from(value.map_or("-".to_owned(), |time| {
                units::display(time, units::NANOSECONDS)
            }))
        };
        let has_one_host = self.rows.iter().all(|row| row.host == self.rows[0].host);
        let cells = |row: &Row| {
            vec![
                match has_one_host {
                    true => row.id().into(),
                    false => format!("{} on {}", row.id(), row.host).into(),
                },
                time(row.values[0]),
                time(row.values[1]),
                row.change().into(),
                row.replicates.to_string().into(),
                row.verdict.cell(),
            ]
        };
        document.table(
            &["case", "A", "B", "change (95%)", "n", "verdict"],
            self.rows.iter().map(cells).collect(),
        );
        document.gap();
        if let (Some(mean), 2..) = (mean, self.rows.len()) {
            document.item("geometric mean", text::percent((mean - 1.0) * 100.0));
        }
        for (_, engine, reason) in judgement.unavailable_engines() {
            document.item(format!("{engine} unavailable"), reason);
        }
        document.append(judgement.listed_gates(view));
        document.gap();
        judgement
            .problems
            .iter()
            .for_each(|problem| document.item(Verdict::Fail.cell(), problem));
        let doubtful = self
            .rows
            .iter()
            .filter(|row| row.verdict.fails(true) && !row.verdict.fails(false))
            .count();
        let summary = format!(
            "{} compared, {doubtful} undecided",
            text::count(self.rows.len(), "case")
        );
        let passed = judgement.passed(view.strict);
        document.item(
            if passed { Verdict::Pass } else { Verdict::Fail }.cell(),
            summary,
        );
        document
    }
}
