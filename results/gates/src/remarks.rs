//! What stands under a host's results: reasons, notes and profiles.

use benchlab_record::Status;
use benchlab_record::units::{NANOSECONDS, display};

use super::grouping::{distinct, grouped};
use super::{CaseRow, View};
use crate::document::{Cell, Document, Tone};

/// The slowest steps of a profile that are listed by name.
const PROFILE_STEPS: usize = 12;

/// Why cases were left out, and what a reader of the numbers must know; each said once.
pub(super) fn remarks(document: &mut Document, cases: &[&CaseRow], view: View) {
    let mut said: Vec<(String, String, &CaseRow)> = Vec::new();
    for case in cases {
        let is_only_counted = case.status == Status::Skipped && !view.details;
        if !case.status.has_answer() && !case.status.is_failure() && !is_only_counted {
            said.push((
                case.status.to_string(),
                case.reason.clone().unwrap_or_default(),
                case,
            ));
        }
        said.extend(
            case.evidence
                .notes
                .iter()
                .map(|note| ("note".to_owned(), note.clone(), *case)),
        );
        if case
            .metrics
            .values()
            .any(|estimate| estimate.disturbed_samples > 0)
        {
            said.push((
                "note".into(),
                "some samples were taken while the device was throttled or shared".into(),
                case,
            ));
        }
        for (metric, reason) in case.evidence.absent.iter().filter(|_| view.details) {
            said.push((format!("no {metric}"), reason.clone(), case));
        }
    }
    document.gap();
    for ((label, remark), entries) in grouped(said.iter(), |(label, remark, _)| (label, remark)) {
        let subjects = match entries.len() {
            count @ 3.. if !view.details => {
                let engines = distinct(entries.iter().map(|entry| entry.2.engine.as_str()));
                format!("{count} cases on {}", engines.join(", "))
            }
            _ => distinct(entries.iter().map(|entry| entry.2.id.as_str())).join(", "),
        };
        let label = Cell::new(format!("{label}:"), Tone::Faint);
        document.error(label, subjects, remark);
    }
}

/// `engines` are those that cannot run on a host, each with its reason.
pub(super) fn unavailable(document: &mut Document, engines: &[(&str, &str)], view: View) {
    let label = || Cell::new("unavailable:", Tone::Faint);
    if view.details {
        for (engine, reason) in engines {
            document.error(label(), *engine, *reason);
        }
    } else if !engines.is_empty() {
        let names: Vec<_> = engines.iter().map(|(engine, _)| *engine).collect();
        let names = names.join(", ");
        document.item(label(), format!("{names}; `benchlab doctor` says why"));
    }
}

pub(super) fn profile(document: &mut Document, case: &CaseRow, view: View) {
    let mut steps: Vec<_> = case.evidence.profile.iter().collect();
    if steps.is_empty() {
        return;
    }
    steps.sort_by(|a, b| b.nanoseconds.total_cmp(&a.nanoseconds));
    let total: f64 = steps.iter().map(|step| step.nanoseconds).sum();
    let row = |name: &str, operation: &str, time: f64| -> Vec<Cell> {
        let portion = format!("{:.1}%", 100.0 * time / total);
        vec![
            name.into(),
            operation.into(),
            display(time, NANOSECONDS).into(),
            portion.into(),
        ]
    };
    let rest = steps.split_off(if view.details {
        steps.len()
    } else {
        steps.len().min(PROFILE_STEPS)
    });
    let mut rows: Vec<_> = steps
        .iter()
        .map(|step| row(&step.name, &step.operation, step.nanoseconds))
        .collect();
    if !rest.is_empty() {
        rows.push(row(
            &format!("{} more", rest.len()),
            "",
            rest.iter().map(|step| step.nanoseconds).sum(),
        ));
    }
    document.gap();
    document.line(Cell::new(format!("Profile of {}", case.id), Tone::Strong));
    document.table(&["step", "operation", "time", "share"], rows);
}
