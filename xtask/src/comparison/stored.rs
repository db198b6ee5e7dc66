//! Two stored runs, case by case. They were not interleaved, so the machine's drift is in the ratio.

use anyhow::{Result, anyhow};
use benchlab_analysis::history::Filter;
use benchlab_analysis::store::{Depth, Store};
use benchlab_gates::comparison::{self, RISK};
use benchlab_record::ratio::Ratio;
use benchlab_record::{CaseSummary, Part, Purpose, metric};
use benchlab_suite::PlanOptions;

use super::{Comparison, Row, RuleArgs, match_cases};
use crate::exit::BlameInput;
use crate::history::blame_unknown_run;
use crate::planning::CaseArgs;

/// Each id may be cut short. Runs of one host each are compared even if the hosts differ.
pub(crate) fn compare_runs(
    store: &Store,
    ids: [&str; 2],
    selection: &CaseArgs,
    rule: RuleArgs,
) -> Result<Comparison> {
    let PlanOptions { choice, shard, .. } = &selection.cases;
    if !choice.settings.is_empty() || choice.device.is_some() || shard.is_some() {
        return Err(anyhow!(
            "--set, --device and --shard do not apply to stored runs; targets, --engine and --host pick among their cases"
        ))
        .bad_input();
    }
    let history = store.history(&Filter::default(), Depth::Values)?;
    let load = |id| -> Result<Vec<Part>> {
        let mut parts = store.parts(&blame_unknown_run(history.find_run(id))?)?;
        parts.retain(|part| part.header.run.purpose != Purpose::Confirm);
        parts.sort_by_key(|part| {
            (
                part.header.host.name.clone(),
                std::cmp::Reverse(part.header.attempt),
            )
        });
        parts.dedup_by_key(|part| part.header.host.name.clone());
        keep_selected(&mut parts, selection);
        Ok(parts)
    };
    let mut parts = [load(ids[0])?, load(ids[1])?];
    let has_one_host_each = parts.iter().all(|parts| parts.len() == 1);
    let mut rows = Vec::new();
    for (first, second) in parts[0]
        .iter()
        .flat_map(|first| parts[1].iter().map(move |second| (first, second)))
    {
        let host = &second.header.host.name;
        if has_one_host_each || first.header.host.name == *host {
            let summaries = [first.summaries(), second.summaries()];
            // A case that a run lacks altogether was left out of it, and has not failed.
            let shared = match_cases(&summaries[0], &summaries[1], false)
                .into_iter()
                .filter(|pair| pair.iter().all(Option::is_some));
            rows.extend(shared.filter_map(|pair| judged(pair, host, rule)));
        }
    }
    // A host with none of the selected cases was not asked to measure anything.
    for side in &mut parts {
        side.retain(|part| !part.cases.is_empty());
    }
    Ok(Comparison {
        labels: ids.map(|id| format!("run:{id}")),
        parts,
        rows,
    })
}

fn judged(pair: [Option<&CaseSummary<'_>>; 2], host: &str, rule: RuleArgs) -> Option<Row> {
    let mut row = Row::new(pair, host)?;
    if let [Some(first), Some(second)] = pair.map(|summary| summary?.metrics.get(metric::LATENCY)) {
        let ratio = Ratio::unpaired(&first.replicates, &second.replicates, RISK)?;
        row.replicates = first.replicates.len().min(second.replicates.len());
        (row.ratio, row.verdict) = (Some(ratio), comparison::verdict(ratio, rule.least_change));
    }
    Some(row)
}

/// Stored runs have no files to plan from, so targets, engines and hosts only pick among their cases.
fn keep_selected(parts: &mut Vec<Part>, selection: &CaseArgs) {
    let is_among = |wanted: &[String], name: &str| {
        let matches = |pattern: &String| {
            pattern == name || glob::Pattern::new(pattern).is_ok_and(|glob| glob.matches(name))
        };
        wanted.is_empty() || wanted.iter().any(matches)
    };
    let (wanted, hosts) = (selection.cases.choice.selection(), &selection.hosts);
    parts.retain(|part| is_among(hosts, &part.header.host.name) || hosts == &["all"]);
    for part in parts {
        part.cases.retain(|case| {
            is_among(&wanted.targets, &case.workload) && is_among(&wanted.engines, &case.engine)
        });
        // What the run once asked for is not what this comparison asks for.
        part.header
            .run
            .selection
            .engines
            .clone_from(&wanted.engines);
        part.header.interrupted = false;
        let is_compared = |engine: &String| part.cases.iter().any(|case| case.engine == *engine);
        part.header.host.required.retain(is_compared);
    }
}
