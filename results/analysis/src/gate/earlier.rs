//! Results that still stand because no later run on their host has measured the case again.

use std::collections::{HashMap, HashSet};

use benchlab_gates::{CaseRow, Gate, Judgement, is_path};
use benchlab_record::{Part, Selection};

use super::history_gate::HistoryGate;
use super::judge_against;
use crate::history::{History, Position, Source};
use crate::text;

/// The parts of the last baseline-forming run of each host and selection, newest run first,
/// without the runs that `newest` holds.
pub(super) fn runs<'a>(
    sources: &[&'a Source],
    newest: &[&'a Source],
    branch: Option<&str>,
) -> Vec<Vec<&'a Source>> {
    let run_of = |source: &'a Source| source.part.as_ref().map(|part| (&part.host, &part.run));
    let mut by_run: HashMap<_, Vec<_>> = HashMap::new();
    for &source in sources.iter().filter(|source| source.part.is_some()) {
        by_run.entry(run_of(source)).or_default().push(source);
    }
    for source in newest {
        by_run.remove(&run_of(source));
    }
    let mut selections = HashSet::new();
    let is_last = |source: &&&'a Source| {
        let part = source.part.as_ref();
        part.is_some_and(|part| selections.insert((&part.host, &part.selection)))
    };
    (sources.iter().rev())
        .filter(|source| source.forms_baseline(branch))
        .filter(is_last)
        .filter_map(|source| by_run.remove(&run_of(source)))
        .collect()
}

/// Adds what one earlier run on one host says of the cases that have no verdict yet. Its
/// gates on a whole engine or host are left out: they judge a request that is over.
pub(super) fn add_earlier(
    judgement: &mut Judgement,
    parts: Vec<Part>,
    newest: &Source,
    gate: &HistoryGate,
    is_named: bool,
) {
    let Some(first) = parts.first() else { return };
    let (header, position) = (first.header.clone(), Position::of_part(first));
    let (host, history) = (&header.host.name, gate.history);
    let name = |case: &CaseRow| history.marks.joined_name(&case.benchmark, &case.host);
    let names: HashSet<_> = judgement.cases.iter().map(name).collect();
    let ids: HashSet<_> = (judgement.gates.iter().map(|row| (&row.host, &row.case)))
        .chain(judgement.cases.iter().map(|case| (&case.host, &case.id)))
        .filter(|(on, _)| *on == host)
        .map(|(_, id)| id.clone())
        .collect();
    let is_trial = !is_named && is_ad_hoc(&header.run.selection);

    let mut earlier = judge_against(parts, gate);
    let is_open = |case: &CaseRow| !ids.contains(&case.id) && !names.contains(&name(case));
    let settled: HashSet<_> = (earlier.cases.iter())
        .filter(|case| !is_open(case))
        .map(|case| case.id.clone())
        .collect();
    earlier.cases.retain(|case| {
        let (benchmark, host) = name(case);
        !settled.contains(&case.id)
            && (case.status.has_answer() || case.status.is_failure())
            && !history.marks.is_retired(&benchmark, &host, newest)
            && (!is_trial || has_past(history, &benchmark, &host, position))
    });
    let standing: HashSet<_> = earlier.cases.iter().map(|case| &case.id).collect();
    earlier.gates.retain(|row| match row.gate {
        Gate::Presence => !ids.contains(&row.case) && !settled.contains(&row.case),
        _ => standing.contains(&row.case),
    });
    let judged: HashSet<_> = earlier.gates.iter().map(|row| &row.case).collect();
    if judged.is_empty() {
        return;
    }
    judgement.notes.push(format!(
        "From the earlier run {} on {host}: {} that no later run measured.",
        header.run.id,
        text::count(judged.len(), "case")
    ));
    judgement.gates.extend(earlier.gates);
    judgement
        .cases
        .extend(earlier.cases.into_iter().map(|case| CaseRow {
            earlier_run: Some(header.run.id.clone()),
            ..case
        }));
    for mut part in earlier.parts {
        // Which engines could run then says nothing of now.
        part.header.engines.clear();
        judgement.parts.push(part);
    }
}

/// Whether it can give cases that no suite has, and so no nightly run would ever supersede.
fn is_ad_hoc(selection: &Selection) -> bool {
    !selection.settings.is_empty() || selection.targets.iter().any(|target| is_path(target))
}

fn has_past(history: &History, benchmark: &str, host: &str, now: Position) -> bool {
    history
        .named(benchmark)
        .iter()
        .filter(|series| series.key.host == host)
        .filter_map(|series| series.points.first())
        .any(|point| history.source(point).position < now)
}
