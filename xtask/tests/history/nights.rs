//! Made-up nightly runs, and the way to get them into a store.

use benchlab_record::{
    Amount, Axes, Case, Checked, Device, DeviceKind, Evidence, Header, Host, Measurement, Outcome,
    Part, Pass, Project, Purpose, Replicate, Run, Runner, Selection, metric,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::support::{Sandbox, gate, text};

/// Night 0 is 1 March 2026. Each case is a `workload@engine` and its latency, which wobbles by
/// half a percent from night to night.
pub(crate) fn night(number: i64, cases: &[(&str, f64)]) -> Part {
    let time =
        "2026-03-01T02:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(24 * number);
    let project = Project {
        commit: Some(format!("commit{number:03}")),
        branch: Some("main".into()),
        dirty: false,
    };
    let selection = Selection {
        suite: "default".into(),
        ..Selection::default()
    };
    let run = Run {
        id: format!("night{number:03}"),
        time,
        purpose: Purpose::Measure,
        seed: 1,
        options: Vec::new(),
        project,
        selection,
    };
    let mut part = Part::new(Header::new(
        run,
        Host {
            name: "lab".into(),
            ..Host::default()
        },
    ));
    part.header.runner = Some(Runner {
        version: "0.1.0".into(),
        sha256: "0".repeat(64),
        opt_level: "3".into(),
    });
    let wobble = 1.0 + (number * 7 % 11 - 5) as f64 / 1000.0;
    for (id, latency) in cases {
        let (workload, engine) = id.rsplit_once('@').unwrap();
        let case = case(workload, engine);
        part.header.run.selection.workloads.push(workload.into());
        for index in 0..5 {
            let median = latency * wobble + f64::from(index) - 2.0;
            let measurements = vec![Measurement::nanoseconds(
                metric::LATENCY,
                vec![median, median - 1.0, median + 9.0],
            )];
            let evidence = Evidence {
                worst_error: Some(0.25),
                output_hashes: vec!["same".into()],
                ..Evidence::default()
            };
            let outcome = Outcome::Measured {
                measurements,
                evidence: evidence.into(),
            };
            part.replicates.push(Replicate {
                case: case.id(),
                pass: Pass::Timing,
                index,
                started: time,
                outcome,
            });
        }
        part.cases.push(case);
    }
    part
}

fn case(workload: &str, engine: &str) -> Case {
    Case {
        workload: workload.into(),
        axes: Axes::from([("batch".into(), 8.into())]),
        default_axes: Axes::new(),
        engine: engine.into(),
        device: Some(Device {
            index: 0,
            name: "Card".into(),
            kind: DeviceKind::Gpu,
            driver: Some("550".into()),
        }),
        checked: Checked::Reference,
        repeats_exactly: true,
        input_seed: 1,
        hashes: [("model".into(), "1".repeat(64))].into(),
        amount: Amount::default(),
        budgets: Vec::new(),
    }
}

pub(crate) fn changed(mut part: Part, change: impl FnOnce(&mut Part)) -> Part {
    change(&mut part);
    part
}

/// Gives every replicate of one case this outcome.
pub(crate) fn end_with(part: &mut Part, case: usize, outcome: &Outcome) {
    let id = part.cases[case].id();
    let own = part
        .replicates
        .iter_mut()
        .filter(|replicate| replicate.case == id);
    own.for_each(|replicate| replicate.outcome = outcome.clone());
}

/// Returns the folder of records, relative to the project.
pub(crate) fn save(sandbox: &Sandbox, parts: impl IntoIterator<Item = Part>) -> String {
    let folder = (0..)
        .map(|number| format!("records-{number}"))
        .find(|name| !sandbox.project.join(name).exists())
        .unwrap();
    for (number, part) in parts.into_iter().enumerate() {
        let mut record = Vec::new();
        part.write(&mut record).unwrap();
        sandbox.write(&format!("{folder}/{number:03}.jsonl"), record);
    }
    folder
}

pub(crate) fn store(sandbox: &Sandbox, parts: impl IntoIterator<Item = Part>) {
    sandbox
        .run(&format!("import {}", save(sandbox, parts)))
        .expect(0);
}

/// Twelve nights of these cases, with nothing changing.
pub(crate) fn settled(cases: &[(&str, f64)]) -> Sandbox {
    let sandbox = Sandbox::new();
    store(&sandbox, (0..12).map(|number| night(number, cases)));
    sandbox
}

#[track_caller]
pub(crate) fn verdict<'a>(result: &'a Value, case: &str) -> &'a str {
    text(&gate(result, case, "history:latency")["verdict"])
}

/// The one value that a query gives.
#[track_caller]
pub(crate) fn ask(sandbox: &Sandbox, sql: &str) -> Value {
    only_value(&sandbox.json(&format!("query \"{sql}\""), 0))
}

#[track_caller]
pub(crate) fn only_value(rows: &Value) -> Value {
    assert_eq!(rows.as_array().unwrap().len(), 1, "{rows}");
    rows[0]
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap()
        .clone()
}
