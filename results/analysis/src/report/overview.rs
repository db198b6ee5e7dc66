//! The first page, which stays small however large the history is.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};

use super::series::Event;
use super::shards::Shards;
use super::{CaseId, Gate, Options, Report, sparkline};
use crate::gate::{GateRow, Judgement, Verdict};
use crate::history::{History, Series, Source};
use crate::text;

const MOST_GATES: usize = 100;
/// With fewer rows than this, the largest moves that passed fill the table.
const FEWEST_GATES: usize = 5;
const MOST_CHANGES: usize = 10;

/// By verdict, then by how much worse. A case with no value at all comes before any slowdown.
pub(super) fn worst_first(judgement: &Judgement, history: &History) -> Vec<Gate> {
    let keys = history.series.iter().map(|series| &series.key);
    let mut benchmarks: HashMap<_, _> = keys
        .map(|key| ((&*key.host, key.case_id()), &key.benchmark))
        .collect();
    benchmarks.extend(
        judgement
            .cases
            .iter()
            .map(|case| ((&*case.host, &*case.id), &case.benchmark)),
    );
    let gate = |row: &GateRow| Gate {
        benchmark: benchmarks
            .get(&(&*row.host, &*row.case))
            .copied()
            .unwrap_or(&row.case)
            .clone(),
        row: row.clone(),
    };
    let mut gates: Vec<_> = judgement.gates.iter().map(gate).collect();
    let size = |Gate { row, .. }: &Gate| match (&row.history, row.verdict) {
        (Some(check), Verdict::Improved) => -check.worsening,
        (Some(check), _) => check.worsening,
        (None, Verdict::Pass) => f64::NEG_INFINITY,
        (None, _) => f64::INFINITY,
    };
    gates.sort_by(|a, b| {
        b.row
            .verdict
            .cmp(&a.row.verdict)
            .then(size(b).total_cmp(&size(a)))
    });
    gates
}

pub(super) fn page(report: &Report, options: &Options, shards: &Shards, now: i64) -> Value {
    let Report {
        history, judgement, ..
    } = report;
    let mut counts: BTreeMap<Verdict, usize> = BTreeMap::new();
    for gate in &judgement.gates {
        *counts.entry(gate.verdict).or_default() += 1;
    }
    let is_notable = |gate: &&Gate| {
        gate.row.verdict == Verdict::Improved || gate.row.verdict > Verdict::NoBaseline
    };
    let notable: Vec<_> = report.gates.iter().filter(is_notable).collect();
    let passed = report
        .gates
        .iter()
        .filter(|gate| gate.row.verdict == Verdict::Pass && gate.row.history.is_some());
    let shown = (notable.iter().copied().take(MOST_GATES))
        .chain(passed.take(FEWEST_GATES.saturating_sub(notable.len())));
    let (verdict, headline) = verdict(judgement, &counts);
    let hosts: BTreeSet<_> = history
        .series
        .iter()
        .map(|series| &series.key.host)
        .collect();
    json!({
        "title": options.title.as_deref().unwrap_or("Benchmarks"),
        "commit_url": options.commit_url,
        "generated": now,
        "version": env!("CARGO_PKG_VERSION"),
        "shards": shards.ranges,
        "series": history.series.len(),
        "points": history.series.iter().map(|series| series.points.len()).sum::<usize>(),
        "hosts": hosts.len(),
        "has_engines": report.newest.values().any(|case| !case.is_retired),
        "verdict": verdict,
        "headline": headline,
        "counts": counts.iter().rev().collect::<Vec<_>>(),
        "problems": judgement.problems.iter().chain(&judgement.notes).collect::<Vec<_>>(),
        "runs": runs(report),
        "gates": shown.map(|gate| linked_gate(gate, shards)).collect::<Vec<_>>(),
        "more_gates": notable.len().saturating_sub(MOST_GATES),
        "changes": newest_changes(report),
        "changed_series": report.trends.iter().filter(|trend| !trend.changes.is_empty()).count(),
    })
}

pub(super) fn gate_figures(gate: &GateRow) -> Value {
    let check = gate.history.as_ref();
    json!({
        "verdict": gate.verdict,
        "what": gate.metric.clone().filter(|_| check.is_some()).unwrap_or_else(|| gate.gate.to_string()),
        "metric": gate.metric,
        "detail": gate.detail.lines().next(),
        "baseline": check.map(|check| check.baseline),
        "value": check.map(|check| check.value),
        "limit": check.map(|check| check.limit),
        "unit": check.map(|check| &check.unit),
        "percent": check.and_then(|check| check.percent),
        "worse": check.map(|check| check.worsening > 0.0),
        "sparkline": check.map(|check| sparkline::levels(&check.recent)),
    })
}

/// A gate on a whole engine or host has no page to link to.
fn linked_gate(gate: &Gate, shards: &Shards) -> Value {
    let id = CaseId::new(&gate.row.host, &gate.benchmark);
    let mut figures = gate_figures(&gate.row);
    figures["name"] = json!(if gate.row.case == "*" {
        "every case"
    } else {
        &gate.row.case
    });
    figures["host"] = json!(gate.row.host);
    figures["case"] = json!(shards.has(&id).then_some(id));
    figures
}

/// Only a night on which something was judged and nothing is in doubt looks like a pass.
fn verdict(judgement: &Judgement, counts: &BTreeMap<Verdict, usize>) -> (Verdict, String) {
    let count = |verdict| counts.get(&verdict).copied().unwrap_or(0);
    let gates = |verdict| text::count(count(verdict), "gate");
    let has_baseline = judgement.gates.iter().any(|gate| gate.history.is_some());
    if !judgement.problems.is_empty() {
        (
            Verdict::Fail,
            "Failed: part of the history could not be read".to_owned(),
        )
    } else if !judgement.passed(false) {
        (Verdict::Fail, format!("{} failed", gates(Verdict::Fail)))
    } else if let Some(doubt) = [Verdict::Suspect, Verdict::Inconclusive]
        .into_iter()
        .find(|&doubt| count(doubt) > 0)
    {
        (
            doubt,
            format!("Nothing failed, with {} {doubt}", gates(doubt)),
        )
    } else if !has_baseline {
        (
            Verdict::NoBaseline,
            "Nothing failed, but there is no baseline yet".to_owned(),
        )
    } else {
        (Verdict::Pass, "Passed: nothing got worse".to_owned())
    }
}

/// What was judged on each host.
fn runs(report: &Report) -> Vec<Value> {
    let Report {
        history, judgement, ..
    } = report;
    let judged: BTreeSet<_> = judgement.cases.iter().map(|case| &*case.host).collect();
    let mut newest: BTreeMap<&str, u32> = BTreeMap::new();
    for Series { key, points } in history
        .series
        .iter()
        .filter(|series| series.key.case.is_none())
    {
        let place = newest.entry(&key.host).or_default();
        *place = points.last().map_or(0, |point| point.source).max(*place);
    }
    let mut sources: BTreeMap<&str, &Source> = newest
        .into_iter()
        .map(|(host, place)| (host, &history.sources[place as usize]))
        .collect();
    for header in judgement.parts.iter().rev().map(|part| &part.header) {
        let is_its = |source: &&Source| {
            source
                .part
                .as_ref()
                .is_some_and(|part| part.run == header.run.id && part.host == header.host.name)
        };
        sources.extend(
            history
                .sources
                .iter()
                .find(is_its)
                .map(|source| (&*header.host.name, source)),
        );
    }
    let run = |(host, source): (&str, &Source)| {
        let time = source.time().map(|time| time.as_second());
        json!({"host": host, "time": time, "commit": source.commit, "remark": super::remark(source)})
    };
    sources
        .into_iter()
        .filter(|(host, _)| judged.contains(host))
        .map(run)
        .collect()
}

fn newest_changes(report: &Report) -> Vec<Value> {
    let history = &report.history;
    let mut changes: Vec<(usize, &Event)> = Vec::new();
    for (place, trend) in report.trends.iter().enumerate() {
        let matters = |change: &&Event| change.step.as_ref().is_some_and(|step| step.matters);
        changes.extend(
            trend
                .changes
                .iter()
                .filter(matters)
                .map(|change| (place, change)),
        );
    }
    let source =
        |place: usize, change: &Event| history.source(&history.series[place].points[change.at]);
    changes.sort_by_cached_key(|&(place, change)| {
        let (position, step) = (source(place, change).position, change.step.as_ref());
        let size = step.and_then(|step| step.percent).unwrap_or_default().abs();
        Reverse((
            position.time,
            position.index,
            step.and_then(|step| step.worse),
            size.to_bits(),
        ))
    });
    let row = |(place, change): (usize, &Event)| {
        let key = &history.series[place].key;
        let mut row = json!(change);
        row["case"] = json!(CaseId::new(&key.host, &key.benchmark));
        row["series"] = json!(key.id());
        row["time"] = json!(source(place, change).time().map(|time| time.as_second()));
        let words = [
            ("name", key.case_id()),
            ("host", &key.host),
            ("metric", &key.metric),
            ("unit", &key.unit),
        ];
        for (field, word) in words
            .into_iter()
            .chain([("sparkline", report.trends[place].sparkline.as_str())])
        {
            row[field] = json!(word);
        }
        row
    };
    changes.into_iter().take(MOST_CHANGES).map(row).collect()
}
