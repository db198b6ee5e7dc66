//! The gates that need nothing but the record: status, parity, determinism, findings, budgets.

use std::collections::BTreeSet;

use benchlab_record::statistics::{median, median_interval};
use benchlab_record::units::display;
use benchlab_record::{
    Budget, CaseSummary, Checked, DeviceKind, FindingResult, Limit, Outcome, Purpose, Status,
};

use super::host_run::{CaseResult, HostRun};
use super::{Gate, GateRow, Verdict};

type Finding = (Verdict, String);

pub(super) fn judge(host: &HostRun) -> Vec<GateRow> {
    let mut rows: Vec<_> = host
        .results
        .iter()
        .flat_map(|result| judge_case(host.name, result))
        .collect();
    rows.extend(asked_for(host));
    rows.extend(interrupted(host));
    rows
}

fn interrupted(host: &HostRun) -> Option<GateRow> {
    let part = host.parts.iter().find(|part| part.header.interrupted)?;
    let run = &part.header.run;
    let detail = if matches!(run.purpose, Purpose::Verify | Purpose::Compare) {
        "interrupted".to_owned()
    } else {
        let command = &run.selection.command;
        format!(
            "interrupted; what was finished is stored, and `benchlab {command} --resume` does the rest"
        )
    };
    Some(GateRow::new(
        GateRow::WHOLE_HOST,
        host.name,
        Gate::Run,
        Verdict::Fail,
        detail,
    ))
}

fn judge_case(host: &str, result: &CaseResult) -> Vec<GateRow> {
    let summary = &result.summary;
    let id = summary.case.id();
    let row =
        |gate: Gate, (verdict, detail): Finding| GateRow::new(&id, host, gate, verdict, detail);
    let mut rows = Vec::new();
    let failed = std::iter::once(summary)
        .chain(&result.confirmations)
        .find(|one| one.status.is_failure());
    if let Some(CaseSummary { status, reason, .. }) = failed {
        let gate = if *status == Status::Wrong {
            Gate::Parity
        } else {
            Gate::Status
        };
        let when = if summary.status.is_failure() {
            ""
        } else {
            " when measured again"
        };
        let detail = format!("{status}{when}: {}", reason.as_deref().unwrap_or_default());
        rows.push(row(gate, (Verdict::Fail, detail)));
    } else if summary.status.has_answer() {
        rows.push(row(Gate::Parity, parity(summary)));
        let findings = &summary.evidence.findings;
        let has_own = findings
            .iter()
            .any(|finding| Gate::of_finding(&finding.name) == Gate::Determinism);
        let light = summary
            .case
            .repeats_exactly
            .then(|| determinism(&summary.evidence.output_hashes));
        rows.extend(
            light
                .filter(|(verdict, _)| !has_own || *verdict == Verdict::Fail)
                .map(|light| row(Gate::Determinism, light)),
        );
        for finding in findings {
            let verdict = Verdict::from(finding.result);
            let again = (result.confirmations.iter())
                .flat_map(|one| &one.evidence.findings)
                .find(|one| one.name == finding.name && one.result == FindingResult::Broken);
            let found = match again.filter(|_| verdict != Verdict::Fail) {
                Some(one) => (
                    Verdict::Fail,
                    format!("when measured again: {}", one.detail),
                ),
                None => (verdict, finding.detail.clone()),
            };
            rows.push(row(Gate::of_finding(&finding.name), found));
        }
    }
    if let Some(report) = compiled(result) {
        rows.push(row(Gate::Compile, (Verdict::Pass, report.to_owned())));
        let detail = "the kernel compiles, but no device here can run it";
        rows.push(row(Gate::Parity, (Verdict::Skipped, detail.into())));
    }
    if result.part.header.run.purpose != Purpose::Verify {
        for one in &summary.case.budgets {
            rows.push(GateRow {
                metric: Some(one.metric.clone()),
                ..row(Gate::Budget(one.metric.clone()), budget(one, result))
            });
        }
    }
    rows
}

fn parity(summary: &CaseSummary) -> Finding {
    if let Some(doubt) = &summary.evidence.doubt {
        return (Verdict::Inconclusive, doubt.clone());
    }
    match (summary.case.checked, summary.evidence.worst_error) {
        (Checked::None, _) => (Verdict::Skipped, "the outputs were not checked".into()),
        (Checked::Itself, _) => (
            Verdict::Skipped,
            "checked only against its own earlier answers".into(),
        ),
        (_, None) => (
            Verdict::Inconclusive,
            "the record has no worst error".into(),
        ),
        (checked, Some(error)) => {
            let verdict = if error <= 1.0 {
                Verdict::Pass
            } else {
                Verdict::Fail
            };
            (
                verdict,
                format!(
                    "{checked}: the worst error is {:.1}% of the tolerance",
                    error * 100.0
                ),
            )
        }
    }
}

/// What the compiler said of a kernel that could be compiled and not run.
fn compiled<'a>(result: &CaseResult<'a>) -> Option<&'a str> {
    let mut replicates = result.part.replicates.iter();
    replicates.find_map(|one| match &one.outcome {
        Outcome::Compiled { report, .. } if one.case == result.summary.case.id() => Some(&**report),
        _ => None,
    })
}

fn determinism(hashes: &[String]) -> Finding {
    match (hashes.len(), hashes.iter().collect::<BTreeSet<_>>().len()) {
        (0 | 1, _) => (Verdict::Skipped, "fewer than two answers to compare".into()),
        (count, 1) => (Verdict::Pass, format!("{count} answers had the same bytes")),
        (count, kinds) => (
            Verdict::Fail,
            format!("the same input gave {kinds} different outputs in {count} answers"),
        ),
    }
}

fn budget(budget: &Budget, result: &CaseResult) -> Finding {
    let summary = &result.summary;
    if !summary.status.has_answer() {
        return (Verdict::Skipped, format!("the case is {}", summary.status));
    }
    let on_gpu = summary
        .case
        .device
        .as_ref()
        .is_some_and(|device| device.kind == DeviceKind::Gpu);
    if budget.only_on_gpu && !on_gpu {
        return (
            Verdict::Skipped,
            "the budget holds only on a real GPU".into(),
        );
    }
    let estimate = summary.metrics.get(&budget.metric);
    let mut values = estimate.map_or(Vec::new(), |estimate| estimate.replicates.clone());
    // A replicate that stopped early has no percentile, and must still count against the budget.
    let breaches = breaches(budget, result);
    values.extend(&breaches);
    let of_unit = estimate.or_else(|| summary.metrics.get(budget.tail()?.sampled));
    let Some((value, of_unit)) = median(&values).zip(of_unit) else {
        if result.part.header.run.purpose == Purpose::Compare {
            return (Verdict::Skipped, "a comparison does not measure it".into());
        }
        let reason = summary
            .evidence
            .absent
            .get(&budget.metric)
            .map_or("the case has no such metric", String::as_str);
        return (Verdict::Inconclusive, format!("not measured: {reason}"));
    };
    let (low, high) = median_interval(&values).unwrap_or((value, value));
    let verdict = within(budget.limit, low, high);
    let show = |value| display(value, &of_unit.unit);
    let bound = if breaches.is_empty() { "" } else { "at least " };
    let limit = match budget.limit {
        Limit::Max(limit) => format!("at most {}", show(limit)),
        Limit::Min(limit) => format!("at least {}", show(limit)),
    };
    let spread = if verdict == Verdict::Inconclusive {
        format!(" ({} to {})", show(low), show(high))
    } else {
        String::new()
    };
    (
        verdict,
        format!(
            "{bound}{}{spread}, against a budget of {limit}",
            show(value)
        ),
    )
}

/// For each replicate whose samples are too few for the budget's percentile and still show that
/// it is over the limit, the least that it can be.
fn breaches(budget: &Budget, result: &CaseResult) -> Vec<f64> {
    let Some(tail) = budget.tail() else {
        return Vec::new();
    };
    let id = result.summary.case.id();
    let own = result.part.replicates.iter().filter(|one| one.case == id);
    own.map(|replicate| replicate.outcome.measurements())
        .filter(|measurements| !tail.is_in(measurements))
        .filter_map(|measurements| tail.breach(&tail.source(measurements)?.samples))
        .collect()
}

/// Phrased as "keeps", because NaN fails every comparison and must not pass.
fn within(limit: Limit, low: f64, high: f64) -> Verdict {
    let keeps = |value: f64| match limit {
        Limit::Max(limit) => value <= limit,
        Limit::Min(limit) => value >= limit,
    };
    match (keeps(low), keeps(high)) {
        (true, true) => Verdict::Pass,
        (false, false) => Verdict::Fail,
        _ => Verdict::Inconclusive,
    }
}

/// Engines named on the command line or required by the host must measure something, and so
/// must the host itself.
fn asked_for(host: &HostRun) -> Vec<GateRow> {
    let headers = || host.parts.iter().map(|part| &part.header);
    let named: BTreeSet<_> = headers()
        .flat_map(|header| {
            header
                .run
                .selection
                .engines
                .iter()
                .chain(&header.host.required)
        })
        .collect();
    // A shard may rightly be dealt none of an engine's cases.
    let is_shard = headers().any(|header| header.run.selection.shard.is_some());
    let failure = |subject: &str, detail: &str| {
        GateRow::new(subject, host.name, Gate::AskedFor, Verdict::Fail, detail)
    };
    let mut rows = Vec::new();
    for engine in named {
        let devices = host.answered_on(engine);
        if !devices.is_empty() {
            let is_required = headers().any(|header| header.host.required.contains(engine));
            if is_required
                && devices
                    .iter()
                    .all(|kind| *kind == Some(DeviceKind::Software))
            {
                let detail = "is required on this host, and ran only on a software adapter; check the GPU's driver";
                rows.push(failure(engine, detail));
            }
            continue;
        }
        let own = host
            .results
            .iter()
            .find(|result| result.summary.case.engine == *engine);
        let reason = host
            .unavailable(engine)
            .or(own.and_then(|result| result.summary.reason.as_deref()?.lines().next()));
        let is_typed = headers().any(|header| header.run.selection.engines.contains(engine));
        let why = if is_typed {
            "was asked for by name"
        } else {
            "is required on this host"
        };
        if reason.is_some() || (is_typed && !is_shard) {
            let reason = reason.unwrap_or("no selected workload runs on it");
            let detail = format!("{why}, and measured nothing: {reason}");
            rows.push(failure(engine, &detail));
        }
    }
    let statuses = || host.results.iter().map(|result| result.summary.status);
    let is_explained = !rows.is_empty()
        || statuses().any(Status::is_failure)
        || host.results.iter().any(|result| compiled(result).is_some())
        || (is_shard && host.results.is_empty());
    if !is_explained && !statuses().any(Status::has_answer) {
        rows.push(failure(GateRow::WHOLE_HOST, "it measured nothing"));
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_fails_only_when_the_whole_interval_is_beyond_it() {
        for (limit, low, high, verdict) in [
            (Limit::Max(10.0), 8.0, 10.0, Verdict::Pass),
            (Limit::Max(10.0), 9.0, 11.0, Verdict::Inconclusive),
            (Limit::Max(10.0), 11.0, 12.0, Verdict::Fail),
            (Limit::Min(10.0), 11.0, 12.0, Verdict::Pass),
            (Limit::Min(10.0), 8.0, 9.0, Verdict::Fail),
            (Limit::Min(10.0), f64::NAN, f64::NAN, Verdict::Fail),
        ] {
            assert_eq!(within(limit, low, high), verdict, "{limit:?} {low} {high}");
        }
    }

    #[test]
    fn determinism_needs_two_equal_answers() {
        let verdict = |hashes: &[&str]| {
            determinism(
                &hashes
                    .iter()
                    .map(|hash| hash.to_string())
                    .collect::<Vec<_>>(),
            )
            .0
        };
        assert_eq!(verdict(&["a"]), Verdict::Skipped);
        assert_eq!(verdict(&["a", "a"]), Verdict::Pass);
        assert_eq!(verdict(&["a", "a", "b"]), Verdict::Fail);
    }
}
