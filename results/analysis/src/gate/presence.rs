//! A case that used to be measured must still be, unless the selection left it out. So must one
//! that used to be checked.

use std::collections::{BTreeMap, HashMap};

use benchlab_gates::{CaseResult, Gate, GateRow, HostRun, Verdict};
use benchlab_record::{Header, Selection, Status};

use crate::history::{History, MeasuredCase, Position, Source};

pub(super) fn judge(host: &HostRun, history: &History) -> Vec<GateRow> {
    let results: HashMap<_, _> = host
        .results
        .iter()
        .map(|result| {
            let (benchmark, _) = history
                .marks
                .joined_name(&result.summary.case.benchmark(), host.name);
            (benchmark, &result.summary)
        })
        .collect();
    let is_accounted_for = |status: Status| status.has_answer() || status.is_failure();
    // For each missing benchmark: its id, and the newest earlier source that this run should repeat.
    let mut missing: BTreeMap<&str, (&str, &Source)> = BTreeMap::new();
    for part in host
        .parts
        .iter()
        .filter(|part| part.header.runner.is_some())
    {
        let now = Position::of_part(part);
        for series in history
            .series
            .iter()
            .filter(|series| series.key.host == host.name)
        {
            let key = &series.key;
            let Some(case) = &key.case else { continue };
            if results
                .get(&key.benchmark)
                .is_some_and(|summary| is_accounted_for(summary.status))
            {
                continue;
            }
            let is_planned = results.contains_key(&key.benchmark);
            let expects = |source: &&Source| {
                let earlier = source.part.as_ref().filter(|_| source.position < now);
                earlier.is_some_and(|earlier| {
                    is_planned || would_select(&part.header, &earlier.selection, case)
                })
            };
            if let Some(source) = series
                .points
                .iter()
                .rev()
                .map(|point| history.source(point))
                .find(expects)
            {
                let newest = missing.entry(&key.benchmark).or_insert((&case.id, source));
                if source.position > newest.1.position {
                    *newest = (&case.id, source);
                }
            }
        }
    }
    missing
        .retain(|benchmark, (_, source)| !history.marks.is_retired(benchmark, host.name, source));
    let row = |(benchmark, (id, source)): (&str, (&str, &Source))| {
        let (verdict, now) = match results.get(benchmark) {
            Some(summary) if summary.status == Status::Skipped => {
                (Verdict::Inconclusive, "is now skipped".to_owned())
            }
            Some(summary) => (Verdict::Fail, format!("is now {}", summary.status)),
            None => (Verdict::Fail, "has vanished".to_owned()),
        };
        let date = source
            .time()
            .map(|time| format!(" on {}", time.strftime("%F")))
            .unwrap_or_default();
        let detail = format!(
            "was measured{date} and {now}; if that is meant, `benchlab mark retire` or `mark join` it"
        );
        GateRow::new(id, host.name, Gate::Presence, verdict, detail)
    };
    let results = host.results.iter();
    let unchecked = results.filter_map(|result| lost_check(host.name, result, history));
    missing.into_iter().map(row).chain(unchecked).collect()
}

/// Any earlier checked run counts, so that the unchecked runs since then do not hide the loss.
fn lost_check(host: &str, result: &CaseResult, history: &History) -> Option<GateRow> {
    let case = result.summary.case;
    if !result.summary.is_unchecked() {
        return None;
    }
    let name = |benchmark: &str| history.marks.joined_name(benchmark, host).0;
    let benchmark = name(&case.benchmark());
    let was_checked = |source: &&Source| {
        let unchecked = source
            .part
            .as_ref()
            .and_then(|part| part.unchecked.as_ref());
        source.position < result.position
            && unchecked.is_some_and(|names| names.iter().all(|one| name(one) != benchmark))
    };
    let newest = (history.series.iter())
        .filter(|series| series.key.host == host && series.key.benchmark == benchmark)
        .flat_map(|series| &series.points)
        .map(|point| history.source(point))
        .filter(was_checked)
        .max_by_key(|source| source.position)?;
    let detail = format!(
        "was checked in {} and now has nothing to be checked against; restore its reference, or if that is meant, `benchlab mark retire` it",
        newest.label()
    );
    (!history.marks.is_retired(&benchmark, host, newest))
        .then(|| GateRow::new(&case.id(), host, Gate::StillChecked, Verdict::Fail, detail))
}

/// Whether this run's selection includes a case that the earlier selection gave.
fn would_select(header: &Header, earlier: &Selection, case: &MeasuredCase) -> bool {
    let now = &header.run.selection;
    let same_points = now.command == earlier.command
        && (&now.suite, &now.settings, &now.device, now.shard)
            == (
                &earlier.suite,
                &earlier.settings,
                &earlier.device,
                earlier.shard,
            );
    // Other targets can name the same workload with other axes, as a model file and its TOML do.
    let same_source = earlier.targets.is_empty() && now.workloads.contains(&case.workload);
    let has_workload =
        now.targets == earlier.targets || (same_source && now.targets.contains(&case.workload));
    let has_engine = match (now.engines.is_empty(), earlier.engines.is_empty()) {
        (false, _) => now.engines.contains(&case.engine),
        (true, true) => true,
        (true, false) => header
            .engines
            .iter()
            .any(|engine| engine.name == case.engine),
    };
    same_points && has_workload && has_engine
}
