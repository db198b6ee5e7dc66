//! From what a person asks to mark to the exact series and runs that the mark records.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

use crate::gate::{GateRow, Judgement, Verdict};
use crate::history::{Action, History, Mark, RetiredCase, Selector, Series};
use crate::settings::Settings;
use crate::trend;

/// Accepts what is failing, is suspect or got worse in its first runs, so that a wide selector
/// resets no healthy baseline.
pub fn accept_alarms(judgement: &Judgement) -> Result<Action> {
    let level = |gate: &GateRow| {
        let check = gate.history.as_ref()?;
        let is_worse = gate.verdict >= Verdict::Suspect || check.first_runs.is_some();
        is_worse.then(|| check.level.clone())
    };
    let levels: Vec<_> = judgement.gates.iter().filter_map(level).collect();
    ensure!(
        !levels.is_empty(),
        "no selected series is failing or suspect against its history, so there is nothing to accept; \
         for an earlier change, give its id from `benchlab trend` with --change"
    );
    Ok(Action::Accept { levels })
}

/// Accepts the levels that these changes led to. Give it a history of only what forms baselines.
pub fn accept_changes(history: &History, settings: &Settings, ids: &[String]) -> Result<Action> {
    let trends = trend::analyse(history, settings);
    let mut levels = Vec::new();
    for id in ids {
        let mut changes = history
            .series
            .iter()
            .zip(&trends.series)
            .flat_map(|(series, trend)| trend.changes.iter().map(move |change| (series, change)));
        let Some((series, change)) = changes.find(|(_, change)| change.id == *id) else {
            bail!("no change has the id `{id}`; `benchlab trend` lists them");
        };
        levels.push(series.key.level(
            history.source(&series.points[change.index]).position,
            change.after,
        ));
    }
    Ok(Action::Accept { levels })
}

/// Give it a history narrowed to the selector.
pub fn set_aside(history: &History, run: &str, selector: Selector) -> Result<Action> {
    let run = history.find_run(run)?;
    let is_ours: Vec<_> = history
        .sources
        .iter()
        .map(|source| source.run() == run)
        .collect();
    let mut sources = history
        .series
        .iter()
        .flat_map(|series| &series.points)
        .map(|point| point.source);
    let has_any = sources.any(|source| is_ours[source as usize])
        || history
            .failures
            .iter()
            .any(|failure| is_ours[failure.source as usize]);
    ensure!(
        has_any || selector == Selector::default(),
        "nothing in run {run} fits the selection"
    );
    Ok(Action::SetAside { run, selector })
}

/// Retires every case of a history that has been narrowed to the selector.
pub fn retire(history: &History) -> Result<Action> {
    let measured = history.series.iter().flat_map(|Series { key, points }| {
        (points.iter()).map(|point| (&key.benchmark, &key.host, point.source))
    });
    let failed = history
        .failures
        .iter()
        .map(|failure| (&failure.benchmark, &failure.host, failure.source));
    let mut newest = BTreeMap::new();
    for (benchmark, host, source) in measured.chain(failed) {
        let source = &history.sources[source as usize];
        let case = newest
            .entry((benchmark, host))
            .or_insert_with(|| RetiredCase {
                benchmark: benchmark.clone(),
                host: host.clone(),
                last: source.position,
                arrived: None,
            });
        case.last = case.last.max(source.position);
    }
    ensure!(
        !newest.is_empty(),
        "no case fits the selection; `benchlab query 'select distinct benchmark from points'` lists them"
    );
    Ok(Action::Retire {
        cases: newest.into_values().collect(),
    })
}

/// `from` and `to` are two cases, or two workloads, whose cases are then joined one by one. If both
/// end in `*`, they are the starts of names that end alike.
pub fn join(
    history: &History,
    from: &str,
    to: &str,
    hosts: Option<(String, String)>,
) -> Result<Vec<Action>> {
    ensure!(
        from != to || hosts.is_some(),
        "the old and the new name are the same"
    );
    let keys = || history.series.iter().map(|series| &series.key);
    let new_name = keys()
        .find(|key| key.case_id() == to)
        .map_or(to, |key| &key.benchmark);
    let mut renames = BTreeMap::new();
    for key in keys().filter(|key| hosts.as_ref().is_none_or(|(old, _)| *old == key.host)) {
        if key.benchmark == from || key.case_id() == from {
            renames.insert(key.benchmark.clone(), new_name.to_owned());
        } else if let Some((old, new)) = from.strip_suffix('*').zip(to.strip_suffix('*')) {
            let renamed = (key.benchmark.strip_prefix(old)).map(|rest| format!("{new}{rest}"));
            let renamed = renamed.filter(|name| !history.named(name).is_empty());
            renames.extend(renamed.map(|name| (key.benchmark.clone(), name)));
        } else if let Some(rest) = key
            .case
            .as_ref()
            .filter(|case| case.workload == from)
            .and(key.benchmark.strip_prefix(from))
        {
            renames.insert(key.benchmark.clone(), format!("{to}{rest}"));
        }
    }
    ensure!(
        !renames.is_empty(),
        "the history has no case or workload `{from}`"
    );
    ensure!(
        renames.values().any(|new| !history.named(new).is_empty()),
        "the history has no case or workload `{to}`; measure it once under its new name first"
    );
    Ok(renames
        .into_iter()
        .map(|(from, to)| Action::Join {
            from,
            to,
            hosts: hosts.clone(),
        })
        .collect())
}

pub fn undo(in_force: &[Mark], id: &str) -> Result<Action> {
    ensure!(
        in_force.iter().any(|mark| mark.id() == id),
        "no mark in force has the id `{id}`; `benchlab mark list` lists them"
    );
    Ok(Action::Undo {
        mark: id.to_owned(),
    })
}
