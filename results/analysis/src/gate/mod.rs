//! Rules over records that give verdicts. Gates read records and run nothing.

mod backtest;
mod case_row;
mod earlier;
mod first_runs;
mod grouping;
mod history_gate;
mod host_run;
mod imported;
mod latest;
mod legend;
mod picks;
mod placement;
mod presence;
mod record_gates;
mod remarks;
mod repeat;
mod results_table;
mod verdict;
mod verdicts_table;
mod watch;

use std::collections::{BTreeSet, HashSet};

use benchlab_record::roofline::Roofline;
use benchlab_record::units::display;
use benchlab_record::{CaseSummary, Part, Purpose, metric};
use rayon::prelude::*;
use serde::Serialize;

pub use backtest::Backtest;
pub use case_row::{CaseRow, Fastest, fastest};
use history_gate::{Candidate, HistoryGate};
use host_run::{CaseResult, HostRun};
pub use latest::{UnknownRun, judge_store};
pub use verdict::{FirstRuns, GateRow, HistoryCheck, Verdict};
pub use watch::FEWEST_RUNS;

use crate::document::Document;
use crate::history::{Filter, Selector, SeriesKey};
use crate::settings::Settings;
use crate::store::{Depth, Store};

#[derive(Clone, Debug, Default)]
pub struct Judgement {
    /// What was judged.
    pub parts: Vec<Part>,
    pub cases: Vec<CaseRow>,
    pub gates: Vec<GateRow>,
    /// History that could not be read. Any fails the run.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    /// Those of the command that judges, such as `--store`, which measuring again must keep.
    pub options: Vec<String>,
}

/// How a judgement is shown.
#[derive(Clone, Copy, Debug, Default)]
pub struct View {
    /// Whether `suspect`, `inconclusive` and `no-baseline` fail.
    pub strict: bool,
    /// Every metric and every gate, in place of the headlines and the exceptions.
    pub details: bool,
}

/// Judges the parts of a run, whether or not they are in the store yet. With no store, only the
/// gates that need no history apply.
pub fn judge(parts: &[Part], store: Option<&Store>, settings: &Settings) -> Judgement {
    let store = store.filter(|_| parts.iter().any(has_history));
    match store.map(|store| store.history(&Filter::default(), Depth::Contexts)) {
        None => Judgement::of_parts(parts.to_vec(), None),
        Some(Ok(mut history)) => {
            history.keep_baseline(settings.branch.as_deref());
            let gate = HistoryGate::new(&history, settings);
            let mut judgement = Judgement::of_parts(parts.to_vec(), Some(&gate));
            judgement.note_early_regressions();
            judgement
        }
        Some(Err(error)) => Judgement {
            problems: vec![format!("{error:#}")],
            ..Judgement::of_parts(parts.to_vec(), None)
        },
    }
}

impl Judgement {
    pub fn passed(&self, strict: bool) -> bool {
        self.problems.is_empty()
            && !self.gates.iter().any(|gate| gate.verdict.fails(strict))
            && !self.cases.iter().any(|case| case.status.is_failure())
    }

    /// The host and id of each case that is worth measuring again before it is believed.
    pub fn suspects(&self) -> Vec<(String, String)> {
        let doubtful = self
            .gates
            .iter()
            .filter(|gate| gate.history.as_ref().is_some_and(|check| check.unconfirmed));
        let cases: BTreeSet<_> = doubtful
            .map(|gate| (gate.host.clone(), gate.case.clone()))
            .collect();
        cases.into_iter().collect()
    }

    /// The document that other programs read.
    pub fn json(&self, strict: bool) -> impl Serialize + '_ {
        #[derive(Serialize)]
        struct Contract<'a> {
            verdict: Verdict,
            runs: BTreeSet<&'a str>,
            cases: &'a [CaseRow],
            gates: &'a [GateRow],
            /// Engines that could not run.
            unavailable: Vec<serde_json::Value>,
            problems: &'a [String],
            notes: &'a [String],
        }
        let unavailable = |(host, engine, reason)| serde_json::json!({"host": host, "engine": engine, "reason": reason});
        Contract {
            verdict: if self.passed(strict) {
                Verdict::Pass
            } else {
                Verdict::Fail
            },
            runs: self
                .parts
                .iter()
                .map(|part| part.header.run.id.as_str())
                .collect(),
            cases: &self.cases,
            gates: &self.gates,
            unavailable: self
                .unavailable_engines()
                .into_iter()
                .map(unavailable)
                .collect(),
            problems: &self.problems,
            notes: &self.notes,
        }
    }

    /// For a terminal, where the end is what stays in sight: results, then verdicts.
    /// `hosts` are those that `--host` can reach.
    pub fn table(&self, view: View, hosts: &[String]) -> Document {
        let mut document = self.results(view);
        document.append(self.verdicts(view, hosts));
        document.append(self.conclusion(view));
        document
    }

    /// For a pull request, which is read from the top: the verdict, the worst change, the results.
    pub fn markdown(&self, view: View, hosts: &[String]) -> String {
        let mut document: Document = self.conclusion(view);
        document.append(self.verdicts(view, hosts));
        document.append(self.results(view));
        document.markdown()
    }

    /// Host, engine, and the reason with its remedy.
    pub fn unavailable_engines(&self) -> BTreeSet<(&str, &str, &str)> {
        let mut found = BTreeSet::new();
        for header in self.parts.iter().map(|part| &part.header) {
            for engine in &header.engines {
                found.extend(
                    engine
                        .unavailable
                        .as_deref()
                        .map(|reason| (header.host.name.as_str(), engine.name.as_str(), reason)),
                );
            }
        }
        found
    }

    fn of_parts(parts: Vec<Part>, gate: Option<&HistoryGate>) -> Self {
        let mut judgement = Self::default();
        for host in HostRun::group(&parts) {
            judgement.cases.extend(case_rows(&host));
            judgement.gates.extend(record_gates::judge(&host));
            if let Some(gate) = gate.filter(|_| host.parts.iter().copied().any(has_history)) {
                let rows = host
                    .results
                    .par_iter()
                    .flat_map_iter(|result| history_rows(result, gate));
                judgement.gates.par_extend(rows);
                judgement.gates.extend(presence::judge(&host, gate.history));
            }
        }
        if judgement
            .gates
            .iter()
            .any(|gate| gate.verdict == Verdict::NoBaseline)
        {
            judgement
                .notes
                .extend(gate.and_then(|gate| gate.why_no_baseline_grows(&parts)));
        }
        let damage = gate.iter().flat_map(|gate| &gate.history.damage);
        Self {
            parts,
            problems: damage.map(ToString::to_string).collect(),
            ..judgement
        }
    }

    fn keep(&mut self, selector: &Selector) {
        let admits = |case: &CaseRow| {
            selector.admits_case(
                &[&case.id, &case.benchmark, &case.workload],
                &case.engine,
                &case.host,
            )
        };
        let (kept, dropped): (Vec<_>, Vec<_>) = std::mem::take(&mut self.cases)
            .into_iter()
            .partition(admits);
        let ids = |cases: &[CaseRow]| -> HashSet<_> {
            cases
                .iter()
                .map(|case| (case.host.clone(), case.id.clone()))
                .collect()
        };
        let (kept_ids, dropped_ids) = (ids(&kept), ids(&dropped));
        self.gates.retain(|gate| {
            let id = (gate.host.clone(), gate.case.clone());
            let is_admitted = [record_gates::ASKED_FOR, record_gates::RUN].contains(&&*gate.gate)
                || selector.admits_id(&gate.case, &gate.host);
            let has_no_row = !dropped_ids.contains(&id) && is_admitted;
            (kept_ids.contains(&id) || has_no_row)
                && gate
                    .metric
                    .as_ref()
                    .is_none_or(|metric| selector.admits_metric(metric))
        });
        self.cases = kept;
    }
}

fn has_history(part: &Part) -> bool {
    !matches!(part.header.run.purpose, Purpose::Verify | Purpose::Compare)
}

fn case_rows(host: &HostRun) -> Vec<CaseRow> {
    let summaries: Vec<_> = host
        .results
        .iter()
        .map(|result| result.summary.clone())
        .collect();
    let roofline = Roofline::new(&summaries);
    let row = |summary: &CaseSummary| {
        let share = |metric: &str| {
            Some((
                metric.to_owned(),
                roofline.share(summary, metric)?.to_string(),
            ))
        };
        let shares = [metric::LATENCY, metric::DEVICE_TIME]
            .into_iter()
            .filter_map(share);
        let found = roofline
            .limits()
            .iter()
            .filter(|limit| limit.probe == summary.case.id());
        let found = found.map(|limit| (limit.metric.to_owned(), display(limit.value, limit.unit)));
        let roofline = shares.chain(found).collect();
        CaseRow {
            roofline,
            ..CaseRow::new(host.name, summary)
        }
    };
    summaries.iter().map(row).collect()
}

fn history_rows(result: &CaseResult, gate: &HistoryGate) -> Vec<GateRow> {
    let header = &result.part.header;
    let judge = |(metric, estimate): (&String, &benchlab_record::Estimate)| {
        let again = result
            .confirmations
            .iter()
            .filter_map(|summary| summary.metrics.get(metric));
        let mut key = SeriesKey::measured(
            header,
            result.summary.case,
            metric,
            &estimate.unit,
            estimate.direction,
        );
        (key.benchmark, key.host) = gate.history.marks.joined_name(&key.benchmark, &key.host);
        let candidate = Candidate {
            key: &key,
            run: &header.run.id,
            position: result.position,
            value: Some(estimate.value).filter(|value| value.is_finite())?,
            confirmations: again.map(|estimate| estimate.value).collect(),
        };
        let row = match metric.as_str() {
            metric::NODES_ELSEWHERE => placement::judge(&candidate, gate),
            _ => gate.judge(candidate),
        }?;
        Some(GateRow {
            host: header.host.name.clone(),
            ..row
        })
    };
    result.summary.metrics.iter().filter_map(judge).collect()
}
