//! What becomes of a model's numbers when a neighbour in its mix drops out.

use benchlab_record::{FindingResult, Outcome};

use super::tally::NO_ERRORS;

/// Takes the numbers from the models that outlived a neighbour, which ran with less company than
/// their series stands for. Returns whether the mix is still whole.
pub(super) fn keep_only_if_whole(cases: &[&str], outcomes: &mut [Outcome]) -> bool {
    let has_failed = |outcome: &Outcome| outcome.status().is_failure();
    let failed = outcomes.iter().position(has_failed);
    let erring = (outcomes.iter().position(has_errors)).filter(|_| outcomes.len() > 1);
    let Some(culprit) = failed.or(erring) else {
        return true;
    };
    for outcome in outcomes {
        if outcome.status().has_answer() && (failed.is_some() || !has_errors(outcome)) {
            *outcome = without(cases[culprit]);
        }
    }
    false
}

pub(super) fn without(neighbour: &str) -> Outcome {
    Outcome::Skipped {
        reason: format!("its neighbour {neighbour} failed, so the whole mix was not measured"),
    }
}

/// Errors are all that a client sees of a model that dies on another server.
fn has_errors(outcome: &Outcome) -> bool {
    let mut findings = outcome.evidence().into_iter().flat_map(|all| &all.findings);
    findings.any(|finding| finding.name == NO_ERRORS && finding.result == FindingResult::Broken)
}
