//! Other tools' newest points and failures, as cases and gates.

mod absent;

use std::collections::{BTreeMap, BTreeSet};

use benchlab_record::Estimate;
use rayon::prelude::*;

use super::history_gate::{Candidate, HistoryGate};
use super::picks::Picks;
use super::{CaseRow, Judgement, Verdict};
use crate::history::Point;

pub(super) fn add_imported(judgement: &mut Judgement, picks: &Picks, gate: &HistoryGate) {
    let history = picks.history;
    let absences = absent::find(picks, gate.history);
    let is_outdated = |place: &usize| {
        let key = &history.series[*place].key;
        let absence = absences.get(&(key.host.as_str(), key.benchmark.as_str()));
        absence.is_some_and(|absence| absence.concerns(key))
    };
    let judge = |(place, point): (&usize, &&Point)| {
        let source = history.source(point);
        let row = gate.judge(Candidate {
            key: &history.series[*place].key,
            run: &source.run(),
            position: source.position,
            value: point.value,
            confirmations: Vec::new(),
        });
        // An older value may go on failing, but never passes for one that is absent.
        row.filter(|row| row.verdict >= Verdict::Suspect || !is_outdated(place))
    };
    judgement
        .gates
        .par_extend(picks.points.par_iter().filter_map(judge));
    let mut cases: BTreeMap<absent::Name, CaseRow> = BTreeMap::new();
    for (place, point) in picks.points.iter().filter(|(place, _)| !is_outdated(place)) {
        let key = &history.series[*place].key;
        let new = || CaseRow::imported(&key.benchmark, &key.host);
        let case = cases.entry((&key.host, &key.benchmark)).or_insert_with(new);
        let estimate = Estimate {
            value: point.value,
            unit: key.unit.clone(),
            direction: key.direction,
            interval: None,
            replicates: Vec::new(),
            samples: 0,
            disturbed_samples: 0,
            stops: Vec::new(),
        };
        case.metrics.insert(key.metric.clone(), estimate);
        case.device.clone_from(&key.device);
    }
    for ((host, benchmark), absence) in absences {
        if absence.status.is_failure() || !cases.contains_key(&(host, benchmark)) {
            let case = CaseRow {
                status: absence.status,
                reason: Some(absence.reason),
                ..CaseRow::imported(benchmark, host)
            };
            cases.insert((host, benchmark), case);
        }
        judgement.gates.push(absence.row);
    }
    judgement.cases.extend(cases.into_values());
    note_trials(judgement, picks, gate);
}

/// A mistyped branch, or a tree that is always dirty, would otherwise turn the gate off unseen.
fn note_trials(judgement: &mut Judgement, picks: &Picks, gate: &HistoryGate) {
    let branch = (gate.history).baseline_branch(gate.settings.branch.as_deref());
    let sources = picks
        .points
        .values()
        .map(|point| picks.history.source(point));
    let trials = sources.filter(|source| !source.forms_baseline(branch));
    let origins: BTreeSet<_> = trials
        .map(|source| source.branch().filter(|_| !source.is_dirty()))
        .collect();
    judgement
        .notes
        .extend(origins.into_iter().map(|origin| match origin {
            Some(own) => format!(
                "Imported results from `{own}` add to no baseline (see `import --branch`, and \
                 `branch` under [history])."
            ),
            None => "Imported results from a dirty tree add to no baseline.".to_owned(),
        }));
}
