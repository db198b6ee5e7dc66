//! Whether more of a model's nodes run off its device than in the last run that forms a baseline.

use std::cmp::Ordering;

use benchlab_gates::{Gate, GateRow, Verdict};
use benchlab_record::metric;

use super::history_gate::{Candidate, HistoryGate};

/// A count has no noise, so one earlier run is baseline enough. More is only `suspect`, because
/// the gate on latency decides whether it costs anything.
pub(super) fn judge(candidate: &Candidate, gate: &HistoryGate) -> Option<GateRow> {
    let (before, now) = (gate.past(candidate).last()?.value, candidate.value);
    let verdict = match now.total_cmp(&before) {
        Ordering::Greater => Verdict::Suspect,
        Ordering::Equal => Verdict::Pass,
        Ordering::Less => Verdict::Improved,
    };
    let detail = format!("the nodes that ran off the device went from {before} to {now}");
    let key = candidate.key;
    Some(GateRow {
        metric: Some(metric::NODES_ELSEWHERE.to_owned()),
        ..GateRow::new(key.case_id(), &key.host, Gate::Placement, verdict, detail)
    })
}
