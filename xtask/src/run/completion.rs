//! What a part still lacks of its plan, and how that is recorded.

use std::collections::{HashMap, HashSet};

use benchlab_measure::description::Description;
use benchlab_measure::lifecycle::visits;
use benchlab_measure::plan::Plan;
use benchlab_measure::supervisor::host::describe;
use benchlab_measure::supervisor::is_selected;
use benchlab_record::{Case, Checked, Header, Host, Outcome, Part, Pass, Replicate};
use jiff::Timestamp;

type Visits = HashSet<(String, Pass, u32)>;

/// The replicates that need not run again: those recorded, and all of a case that has failed.
pub(super) fn done(part: &Part, plan: &Plan) -> Visits {
    let all = visits(&plan.method);
    let mut done = Visits::new();
    for Replicate {
        case,
        pass,
        index,
        outcome,
        ..
    } in &part.replicates
    {
        if plan.method.goes_on_after(outcome) {
            done.insert((case.clone(), *pass, *index));
        } else {
            done.extend(
                all.iter()
                    .map(|visit| (case.clone(), visit.pass, visit.index)),
            );
        }
    }
    done
}

pub(super) fn is_complete(part: &Part, plan: &Plan, runner: &Description) -> bool {
    part.header.runner.is_some()
        && unannounced(part, plan, runner).is_empty()
        && unfinished(part, plan).is_empty()
}

/// A later attempt announces its cases, and settles those that cannot run, all over again.
pub(super) fn merge(earlier: Option<Part>, later: Option<Part>) -> Option<Part> {
    let (mut whole, later) = match (earlier, later) {
        (Some(earlier), Some(later)) => (earlier, later),
        (earlier, later) => return earlier.or(later),
    };
    let cases: HashSet<_> = whole.cases.iter().map(Case::id).collect();
    let visit = |replicate: &Replicate| {
        (
            replicate.case.clone(),
            replicate.pass,
            replicate.index,
            replicate.outcome.status(),
        )
    };
    let visited: HashSet<_> = whole.replicates.iter().map(visit).collect();
    whole.cases.extend(
        later
            .cases
            .into_iter()
            .filter(|case| !cases.contains(&case.id())),
    );
    whole.replicates.extend(
        later
            .replicates
            .into_iter()
            .filter(|replicate| !visited.contains(&visit(replicate))),
    );
    Some(whole)
}

/// For a host whose runner never started. It takes the name that the runner would have given it,
/// so that a later part supersedes it. Only this machine can be without a name in the plan.
pub(super) fn without_record(plan: &Plan) -> Part {
    let host = Host {
        name: describe(plan.host.as_deref(), &[]).name,
        required: plan.required_engines.clone(),
        ..Host::default()
    };
    Part::new(Header::new(plan.run.clone(), host))
}

pub(super) fn mark_lost(part: &mut Part, plan: &Plan, runner: &Description, reason: &str) {
    part.cases.extend(unannounced(part, plan, runner));
    let lost: Vec<_> = unfinished(part, plan)
        .into_iter()
        .map(|(case, pass, index)| Replicate {
            case,
            pass,
            index,
            started: Timestamp::now(),
            outcome: Outcome::Lost {
                reason: reason.to_owned(),
            },
        })
        .collect();
    part.replicates.extend(lost);
}

/// A case that was timed at least once keeps its numbers.
pub(super) fn mark_interrupted(part: &mut Part, plan: &Plan, runner: &Description) {
    part.cases.extend(unannounced(part, plan, runner));
    let timed: HashSet<_> = part
        .replicates
        .iter()
        .filter(|replicate| replicate.pass == Pass::Timing)
        .map(|replicate| &replicate.case)
        .collect();
    let skipped: Vec<_> = unfinished(part, plan)
        .into_iter()
        .filter(|(case, ..)| !timed.contains(case))
        .map(|(case, pass, index)| Replicate {
            case,
            pass,
            index,
            started: Timestamp::now(),
            outcome: Outcome::Skipped {
                reason: "the run was interrupted".into(),
            },
        })
        .collect();
    part.replicates.extend(skipped);
}

/// For each case that lacks a replicate, the first that it lacks.
fn unfinished(part: &Part, plan: &Plan) -> Vec<(String, Pass, u32)> {
    let (done, all) = (done(part, plan), visits(&plan.method));
    let first_missing = |case: &Case| {
        let wanted = all
            .iter()
            .filter(|visit| visit.is_reported)
            .map(|visit| (case.id(), visit.pass, visit.index));
        wanted.into_iter().find(|visit| !done.contains(visit))
    };
    part.cases.iter().filter_map(first_missing).collect()
}

/// The cases that the host would have had, but never got to name.
fn unannounced(part: &Part, plan: &Plan, runner: &Description) -> Vec<Case> {
    let mut announced: HashMap<String, Vec<&str>> = HashMap::new();
    for case in &part.cases {
        announced
            .entry(case.point())
            .or_default()
            .push(&case.engine);
    }
    let named = &plan.run.selection.engines;
    // Once there is a header, it says which engines the host's own runner has.
    let is_in_use = |name: &String| match part.header.runner {
        Some(_) => {
            part.header
                .engines
                .iter()
                .any(|engine| engine.name == *name)
                && (named.is_empty() || named.contains(name))
        }
        None => named.is_empty() || named.contains(name),
    };
    let mut cases = Vec::new();
    for job in &plan.jobs {
        let has = announced.get(&job.point()).map_or(&[][..], Vec::as_slice);
        let engines = runner
            .engines
            .iter()
            .filter(|engine| is_in_use(&engine.name) && !has.contains(&engine.name.as_str()));
        let engines =
            engines.filter(|engine| job.suits(&engine.name, |kind| engine.runs.contains(&kind)));
        cases.extend(
            engines
                .map(|engine| job.case(&engine.name, None, Checked::None))
                .filter(|case| is_selected(case, plan)),
        );
    }
    cases
}
