//! What `gate` judges in a store: one run, or the newest of each host and of each imported series.

use std::collections::HashSet;

use anyhow::{Result, bail};
use benchlab_gates::{Gate, GateRow, Judgement, Verdict};
use benchlab_record::Purpose;
use rayon::prelude::*;

use super::earlier::add_earlier;
use super::history_gate::HistoryGate;
use super::imported::add_imported;
use super::picks::{Picks, STALE_DAYS};
use super::{judge_against, keep_selected};
use crate::history::{Filter, History, Source, horizon};
use crate::settings::Settings;
use crate::store::{Depth, Store};
use crate::text;

/// Judges the run with this id, or else what is newest. The filter picks the runs and the rows;
/// their baselines reach back before its `since`.
pub fn judge_store(
    store: &Store,
    filter: &Filter,
    run: Option<&str>,
    settings: &Settings,
) -> Result<Judgement> {
    let times = Filter {
        until: filter.until,
        ..Filter::default()
    };
    let mut history = store.history(&times, Depth::Contexts)?;
    let with_trials = history.with_imported_trials(settings.branch.as_deref());
    history.keep_baseline(settings.branch.as_deref());
    let run = run.map(|run| history.find_run(run)).transpose()?;
    let places = match &run {
        Some(run) => places_where(&history, |source| source.run() == *run),
        None => eligible(&history, filter),
    };
    let branch = history.baseline_branch(settings.branch.as_deref());
    let gate = HistoryGate::new(&history, settings);
    let is_named = !filter.selector.names.is_empty();

    let candidates = with_trials.as_ref().unwrap_or(&history);
    let picks = Picks::new(candidates, &places, branch);
    let mut judgement = judge_picks(&picks, store, &gate, is_named);
    note_stale(&mut judgement, &picks);
    require_hosts(&mut judgement, &history, filter);
    keep_selected(&mut judgement, &filter.selector);
    judgement.notes.sort();
    judgement.note_early_regressions();
    Ok(judgement)
}

fn places_where(history: &History, is_wanted: impl Fn(&Source) -> bool) -> Vec<u32> {
    let numbered = (0..).zip(&history.sources);
    let wanted = numbered.filter(|(_, source)| is_wanted(source));
    wanted.map(|(place, _)| place).collect()
}

/// A run is within the filter's times if either its date or its place is.
fn eligible(history: &History, filter: &Filter) -> Vec<u32> {
    places_where(history, |source| {
        let is_timed = matches!(
            source.purpose(),
            Purpose::Measure | Purpose::Quick | Purpose::Confirm
        );
        let host = source.part.as_ref().map(|part| &part.host);
        is_timed
            && host.is_none_or(|host| filter.selector.admits_host(host))
            && (filter.admits_time(source.time()) || filter.admits_time(source.position.time))
            && !history.marks.is_wholly_set_aside(source)
    })
}

impl History {
    /// The whole id of the one run whose id starts so.
    pub fn find_run(&self, start: &str) -> Result<String> {
        let mut runs: Vec<_> = self
            .sources
            .iter()
            .map(Source::run)
            .filter(|run| run.starts_with(start))
            .collect();
        runs.sort();
        runs.dedup();
        match runs.as_slice() {
            [] => bail!(UnknownRun(format!("the store has no run `{start}`"))),
            [first, ..] if runs.len() == 1 || first == start => Ok(first.clone()),
            _ => bail!(UnknownRun(format!(
                "the ids of {} runs start with `{start}`",
                runs.len()
            ))),
        }
    }
}

/// The user's mistake, as opposed to a store that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}; `benchlab query 'select * from runs'` lists them")]
pub struct UnknownRun(String);

fn judge_picks(picks: &Picks, store: &Store, gate: &HistoryGate, is_named: bool) -> Judgement {
    let (mut parts, mut errors) = (Vec::new(), Vec::new());
    let read = |source: &&Source| store.part(source);
    for part in picks.newest.par_iter().map(read).collect::<Vec<_>>() {
        match part {
            Ok(part) => parts.push(part),
            Err(error) => errors.push(error),
        }
    }
    let mut judgement = judge_against(parts, gate);
    for own in &picks.earlier {
        let newest = own[own.len() - 1];
        let parts = own.iter().map(|source| store.part_if_kept(source));
        match parts.collect::<Result<Option<Vec<_>>>>() {
            Ok(Some(parts)) => add_earlier(&mut judgement, parts, newest, gate, is_named),
            Ok(None) => judgement.notes.push(format!(
                "The earlier {} is left out: its samples have been removed.",
                newest.label()
            )),
            Err(error) => errors.push(error),
        }
    }
    add_imported(&mut judgement, picks, gate);
    let damage = &gate.history.damage;
    let is_new = |problem: &String| !damage.iter().any(|known| problem.contains(&known.file));
    let problems = errors.iter().map(|error| format!("{error:#}"));
    judgement.problems.extend(problems.filter(is_new));
    judgement
}

fn note_stale(judgement: &mut Judgement, picks: &Picks) {
    for host in &picks.silent_hosts {
        judgement.notes.push(format!(
            "Host {host} is left out: it has been silent for over {STALE_DAYS} days."
        ));
    }
    if picks.stale_series > 0 {
        let stale = text::count(picks.stale_series, "imported series");
        judgement.notes.push(format!(
            "Left out: {stale} with no point in the last {STALE_DAYS} days of the history."
        ));
    }
}

fn require_hosts(judgement: &mut Judgement, history: &History, filter: &Filter) {
    // A run that is dated next year would otherwise be recent until then.
    let horizon = horizon();
    let recent: HashSet<_> = (history.sources.iter())
        .filter(|source| {
            filter.since.is_none() || (filter.since..=Some(horizon)).contains(&source.time())
        })
        .filter_map(|source| Some(&source.part.as_ref()?.host))
        .collect();
    let measured = judgement.parts.iter().map(|part| &part.header.host.name);
    let imported = judgement.cases.iter().filter(|case| case.engine.is_empty());
    let present: HashSet<_> = (measured.filter(|host| recent.contains(host)))
        .chain(imported.map(|case| &case.host))
        .collect();
    for host in &filter.selector.hosts {
        if !present.iter().any(|name| host.matches(name)) {
            let detail = "was asked for by name, and has no recent run in the store";
            let row = GateRow::new(
                GateRow::WHOLE_HOST,
                &host.0,
                Gate::AskedFor,
                Verdict::Fail,
                detail,
            );
            judgement.gates.push(row);
        }
    }
}
