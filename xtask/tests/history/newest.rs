//! Which results `gate` judges, and the commands that it offers for them.

use benchlab_record::{Outcome, Part, Purpose};

use crate::nights::{changed, end_with, night, settled, store, verdict};
use crate::support::{Sandbox, assert_mentions, case, gate};

const STEADY: &[(&str, f64)] = &[("model@cuda", 1000.0)];
const SLOW: &[(&str, f64)] = &[("model@cuda", 10_000.0)];

/// A run of one workload, asked for as `target`.
fn only(number: i64, target: &str, id: &str) -> Part {
    changed(night(number, &[(id, 1000.0)]), |part| {
        part.header.run.selection.targets = vec![target.into()];
    })
}

fn lost(part: Part) -> Part {
    let reason = "gone".into();
    changed(part, |part| end_with(part, 0, &Outcome::Lost { reason }))
}

#[test]
fn since_picks_the_runs_and_keeps_their_baseline() {
    let sandbox = settled(STEADY);
    store(&sandbox, [night(12, SLOW)]);
    let result = sandbox.json("gate --host lab --since 2026-03-13", 1);
    assert_eq!(verdict(&result, "model"), "fail");
}

#[test]
fn a_run_of_something_else_hides_no_regression() {
    let sandbox = settled(STEADY);
    store(&sandbox, [night(12, SLOW), only(13, "other", "other@cpu")]);
    let result = sandbox.json("gate model", 1);
    assert_eq!(verdict(&result, "model"), "fail");
    assert_eq!(case(&result, "model")["earlier_run"], "night012");
    let exported = sandbox.run("export --format bmf").expect(0).stdout;
    assert!(exported.contains("other") && !exported.contains("model"));
    sandbox.json("gate --run night013", 0);
    sandbox.run("mark accept --reason larger").expect(0);
    sandbox.json("gate", 0);

    store(
        &sandbox,
        [lost(only(14, "other", "other@cpu")), night(15, SLOW)],
    );
    assert_eq!(
        gate(&sandbox.json("gate", 1), "other", "status")["verdict"],
        "fail"
    );
    store(&sandbox, [only(16, "oth*", "other@cpu")]);
    sandbox.json("gate", 0);
}

#[test]
fn a_run_of_something_else_hides_no_vanished_case() {
    let sandbox = settled(&[("model@cuda", 1000.0), ("gone@cuda", 1000.0)]);
    store(
        &sandbox,
        [night(12, STEADY), only(13, "other", "other@cpu")],
    );
    assert_eq!(
        gate(&sandbox.json("gate", 1), "gone", "presence")["verdict"],
        "fail"
    );
    sandbox.run("mark retire gone --reason dropped").expect(0);
    sandbox.json("gate", 0);
}

#[test]
fn a_failed_experiment_ends_with_the_next_run() {
    let sandbox = settled(STEADY);
    let trial = |number| {
        lost(only(
            number,
            &format!("t{number}"),
            &format!("t{number}@cpu"),
        ))
    };
    store(
        &sandbox,
        [
            changed(trial(12), |part| part.header.run.purpose = Purpose::Quick),
            changed(trial(13), |part| part.header.run.project.dirty = true),
            changed(trial(14), |part| {
                part.header.run.project.branch = Some("feature".into())
            }),
            lost(only(15, "bare.onnx", "bare@cpu")),
            changed(night(16, &[]), |part| {
                part.header.run.selection.engines = vec!["absent".into()]
            }),
        ],
    );
    sandbox.json("gate", 1);
    store(&sandbox, [night(17, STEADY)]);
    assert_eq!(
        sandbox.json("gate --strict", 0)["runs"],
        serde_json::json!(["night017"])
    );
    sandbox.json("gate bare", 1);
}

#[test]
fn an_interrupted_run_fails_until_it_is_resumed() {
    let sandbox = Sandbox::new();
    store(
        &sandbox,
        [changed(night(0, STEADY), |part| {
            part.header.interrupted = true
        })],
    );
    assert_mentions(
        &sandbox.run("gate model").expect(1).stdout,
        &["run: interrupted", "--resume"],
    );
    store(
        &sandbox,
        [changed(night(0, STEADY), |part| part.header.attempt = 1)],
    );
    sandbox.json("gate", 0);
}

#[test]
fn the_commands_that_measure_again_can_be_run() {
    let sandbox = Sandbox::new();
    let load = changed(lost(night(1, &[("mix@cpu", 1000.0)])), |part| {
        let selection = &mut part.header.run.selection;
        selection.suite = "load-default".into();
        selection.engines = vec!["cpu".into()];
        selection.settings = vec!["rate=50".into(), "only=cpu".into()];
    });
    store(&sandbox, [lost(night(0, STEADY)), load]);
    let load = "benchlab load --set=rate=50 --engine=cpu mix\n";
    assert_mentions(
        &sandbox.run("gate").expect(1).stdout,
        &[load, "--set=batch=8 model\n"],
    );
    sandbox.write("benchlab.toml", "[host.lab]\nrequire = ['cuda']");
    assert_mentions(
        &sandbox.run("gate").expect(1).stdout,
        &[
            "benchlab load --set=rate=50 --engine=cpu --host=lab mix\n",
            "--set=batch=8 --host=lab model\n",
        ],
    );
}

#[test]
fn the_record_of_a_runner_that_was_killed_is_an_interrupted_run() {
    let sandbox = Sandbox::new();
    let whole = night(0, &[("model@cuda", 1000.0), ("other@cuda", 1000.0)]);
    store(
        &sandbox,
        [changed(whole, |part| part.replicates.truncate(5))],
    );
    assert_eq!(
        gate(&sandbox.json("gate", 1), "*", "run")["verdict"],
        "fail"
    );
}
