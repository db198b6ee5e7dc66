//! `mark`: each kind changes how the history is read, and can be undone.

use crate::nights::{ask, changed, night, settled, store, verdict};
use crate::support::{Sandbox, assert_mentions, text};

#[test]
fn an_accepted_level_is_the_baseline_until_the_mark_is_undone() {
    let sandbox = settled(&[("a@cpu", 1000.0), ("b@cpu", 1000.0)]);
    assert_mentions(
        &sandbox.run("mark accept a --reason early").expect(2).stderr,
        &["nothing to accept"],
    );
    let slower = &[("a@cpu", 1100.0), ("b@cpu", 1100.0)];
    store(&sandbox, (12..15).map(|number| night(number, slower)));
    assert_mentions(
        &sandbox.run("mark accept a").expect(2).stderr,
        &["--reason"],
    );
    let mark = sandbox.json("mark accept a --reason 'a larger model'", 0);
    let result = sandbox.json("gate", 1);
    assert_eq!(
        (verdict(&result, "a/"), verdict(&result, "b/")),
        ("pass", "fail")
    );

    store(&sandbox, (15..20).map(|number| night(number, slower)));
    let change = sandbox.json("trend b", 0)["series"][0]["changes"][0]["id"].clone();
    sandbox
        .run(&format!(
            "mark accept --change {} --reason known",
            text(&change)
        ))
        .expect(0);
    sandbox.json("gate --strict", 0);
    assert_eq!(
        sandbox.json("trend a", 0)["series"][0]["changes"][0]["accepted"],
        "a larger model"
    );

    sandbox
        .run(&format!(
            "mark undo {} --reason mistake",
            text(&mark[0]["id"])
        ))
        .expect(0);
    assert_eq!(verdict(&sandbox.json("gate", 1), "a/"), "fail");
    assert_eq!(sandbox.json("mark list", 0).as_array().unwrap().len(), 1);
}

#[test]
fn a_change_accepted_on_a_branch_passes_once_it_is_merged() {
    let sandbox = settled(&[("a@cpu", 1000.0)]);
    let slower = |number| night(number, &[("a@cpu", 2000.0)]);
    store(
        &sandbox,
        [changed(slower(12), |part| {
            part.header.run.project.branch = Some("feature".into())
        })],
    );
    sandbox.json("gate", 1);
    sandbox
        .run("mark accept --reason 'twice the layers'")
        .expect(0);
    sandbox.json("gate", 0);
    store(&sandbox, [slower(13)]);
    sandbox.json("gate --strict", 0);
}

#[test]
fn a_run_set_aside_is_kept_and_not_judged() {
    let sandbox = settled(&[("a@cpu", 1000.0)]);
    store(&sandbox, [night(12, &[("a@cpu", 5000.0)])]);
    sandbox.json("gate", 1);
    sandbox
        .run("mark set-aside night012 --reason 'a backup ran'")
        .expect(0);
    assert_eq!(sandbox.json("gate", 0)["runs"][0], "night011");
    assert_eq!(sandbox.json("trend", 0)["series"][0]["points"], 12);
    assert_eq!(ask(&sandbox, "select count(*) from points"), 13);
    assert_mentions(
        &sandbox
            .run("mark set-aside night0 --reason all")
            .expect(2)
            .stderr,
        &["13 runs"],
    );
}

#[test]
fn a_renamed_workload_is_judged_against_its_past() {
    let sandbox = settled(&[("old@cpu", 1000.0)]);
    store(
        &sandbox,
        (12..14).map(|number| night(number, &[("new@cpu", 1100.0)])),
    );
    assert_eq!(verdict(&sandbox.json("gate", 1), "new"), "no-baseline");
    sandbox
        .run("mark join old mistyped --reason renamed")
        .expect(2);
    sandbox.run("mark join old new --reason renamed").expect(0);
    let result = sandbox.json("gate", 1);
    assert_eq!(verdict(&result, "new"), "fail");
    assert!(!result.to_string().contains("presence"));
}

#[test]
fn a_run_under_the_old_name_is_still_judged_after_a_join() {
    let sandbox = settled(&[("old@cpu", 1000.0)]);
    store(&sandbox, [night(12, &[("new@cpu", 1000.0)])]);
    sandbox.run("mark join old new --reason renamed").expect(0);
    store(&sandbox, [night(13, &[("old@cpu", 1000.0)])]);
    assert_eq!(verdict(&sandbox.json("gate --strict", 0), "old"), "pass");
}

#[test]
fn accepting_on_one_device_leaves_the_baseline_of_another() {
    let sandbox = settled(&[("a@cpu", 1000.0)]);
    let on_other = |number, latency| {
        changed(night(number, &[("a@cpu", latency)]), |part| {
            part.cases[0].device.as_mut().unwrap().name = "Other".into();
        })
    };
    store(&sandbox, (12..24).map(|number| on_other(number, 3000.0)));
    store(&sandbox, [on_other(24, 9000.0)]);
    sandbox.run("mark accept --reason known").expect(0);
    store(&sandbox, [night(25, &[("a@cpu", 5000.0)])]);
    assert_eq!(verdict(&sandbox.json("gate", 1), "a/"), "fail");
}

#[test]
fn marks_call_a_case_by_the_id_that_gate_prints() {
    let with_default_axis = |number, latency| {
        changed(night(number, &[("a@cpu", latency)]), |part| {
            let case = &mut part.cases[0];
            case.default_axes = case.axes.clone();
        })
    };
    let sandbox = Sandbox::new();
    let nights = (0..12).map(|number| with_default_axis(number, 1000.0));
    store(&sandbox, nights.chain([with_default_axis(12, 9000.0)]));
    let result = sandbox.json("gate", 1);
    let id = text(&result["cases"][0]["id"]);
    assert_ne!(id, text(&result["cases"][0]["benchmark"]));
    for line in ["mark accept a -m larger", "mark retire a -m gone"] {
        assert_mentions(&sandbox.run(line).expect(0).stdout, &[id]);
    }
    let listed = sandbox.run("mark list").expect(0).stdout;
    assert_eq!(listed.matches(id).count(), 2, "{listed}");
}
