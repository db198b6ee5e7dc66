//! Finds what the store knows of each result, and hands it to the rules in `benchlab-gates`.

mod backtest;
mod earlier;
mod history_gate;
mod imported;
mod latest;
mod picks;
mod placement;
mod presence;

use std::collections::HashSet;

use benchlab_gates::{CaseResult, Gate, HostRun, has_history};
pub use benchlab_gates::{
    CaseRow, Fastest, GateRow, Judgement, Verdict, View, fastest, watch::FEWEST_RUNS,
};
use benchlab_record::{Part, metric};
use rayon::prelude::*;

pub use backtest::Backtest;
use history_gate::{Candidate, HistoryGate};
pub use latest::{UnknownRun, judge_store};

use crate::history::{Filter, Selector, SeriesKey};
use crate::settings::Settings;
use crate::store::{Depth, Store};

/// Judges the parts of a run against the store's history, whether or not they are stored yet.
pub fn judge(parts: &[Part], store: &Store, settings: &Settings) -> Judgement {
    match store.history(&Filter::default(), Depth::Contexts) {
        Ok(mut history) => {
            history.keep_baseline(settings.branch.as_deref());
            let gate = HistoryGate::new(&history, settings);
            let mut judgement = judge_against(parts.to_vec(), &gate);
            judgement.note_early_regressions();
            judgement
        }
        Err(error) => Judgement {
            problems: vec![format!("{error:#}")],
            ..Judgement::new(parts.to_vec())
        },
    }
}

/// Applies the history's gates beside those that need only the record.
fn judge_against(parts: Vec<Part>, gate: &HistoryGate) -> Judgement {
    let against_history = |host: &HostRun| {
        if !host.parts.iter().copied().any(has_history) {
            return Vec::new();
        }
        let mut rows: Vec<_> = (host.results.par_iter())
            .flat_map_iter(|result| history_rows(result, gate))
            .collect();
        rows.extend(presence::judge(host, gate.history));
        rows
    };
    let mut judgement = Judgement::with_gates(parts, against_history);
    if (judgement.gates.iter()).any(|row| row.verdict == Verdict::NoBaseline) {
        let note = gate.why_no_baseline_grows(&judgement.parts);
        judgement.notes.extend(note);
    }
    judgement.problems = (gate.history.damage.iter())
        .map(ToString::to_string)
        .collect();
    judgement
}

fn keep_selected(judgement: &mut Judgement, selector: &Selector) {
    let admits = |case: &CaseRow| {
        selector.admits_case(
            &[&case.id, &case.benchmark, &case.workload],
            &case.engine,
            &case.host,
        )
    };
    let (kept, dropped): (Vec<_>, Vec<_>) = std::mem::take(&mut judgement.cases)
        .into_iter()
        .partition(admits);
    let ids = |cases: &[CaseRow]| -> HashSet<_> {
        cases
            .iter()
            .map(|case| (case.host.clone(), case.id.clone()))
            .collect()
    };
    let (kept_ids, dropped_ids) = (ids(&kept), ids(&dropped));
    judgement.gates.retain(|gate| {
        let id = (gate.host.clone(), gate.case.clone());
        let is_admitted = matches!(gate.gate, Gate::AskedFor | Gate::Run)
            || selector.admits_id(&gate.case, &gate.host);
        let has_no_row = !dropped_ids.contains(&id) && is_admitted;
        (kept_ids.contains(&id) || has_no_row)
            && gate
                .metric
                .as_ref()
                .is_none_or(|metric| selector.admits_metric(metric))
    });
    judgement.cases = kept;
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
