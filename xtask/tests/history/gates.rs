//! `gate`: the record's own gates, the history rule across runs, and the table.

use benchlab_record::{
    Budget, Checked, DeviceKind, Direction, EngineReport, Finding, FindingResult, Limit,
    Measurement, Mismatch, Outcome, Part, Purpose,
};

use crate::nights::{changed, end_with, night, settled, store, verdict};
use crate::support::{Sandbox, assert_mentions, gate};

const STEADY: &[(&str, f64)] = &[("model@cuda", 1000.0)];
const SLOWER: &[(&str, f64)] = &[("model@cuda", 1100.0)];

fn budget(metric: &str, most: f64, only_on_gpu: bool) -> Budget {
    Budget {
        metric: metric.into(),
        limit: Limit::Max(most),
        only_on_gpu,
    }
}

#[test]
fn more_nodes_off_the_device_are_marked_and_reported() {
    let sandbox = Sandbox::new();
    for (number, (nodes, expected)) in (0..).zip([
        (0.0, None),
        (0.0, Some("pass")),
        (2.0, Some("suspect")),
        (1.0, Some("improved")),
    ]) {
        let mut part = night(number, STEADY);
        for replicate in &mut part.replicates {
            if let Outcome::Measured { measurements, .. } = &mut replicate.outcome {
                let (name, direction) = ("nodes-elsewhere", Direction::LowerIsBetter);
                measurements.push(Measurement::new(name, "nodes", direction, vec![nodes]));
            }
        }
        store(&sandbox, [part]);
        let result = sandbox.json("gate", 0);
        let mut gates = result["gates"].as_array().unwrap().iter();
        let row = gates.find(|gate| gate["gate"] == "placement");
        assert_eq!(row.and_then(|row| row["verdict"].as_str()), expected);
        let table = sandbox.run("gate").expect(0).stdout;
        assert_eq!(table.contains("s †"), nodes > 0.0, "{table}");
        assert_eq!(table.contains("from 0 to 2"), nodes == 2.0, "{table}");
    }
}

#[test]
fn only_what_was_checked_and_kept_passes() {
    let sandbox = Sandbox::new();
    let mut part = night(
        0,
        &[
            ("kept@a", 1000.0),
            ("over@a", 1000.0),
            ("soft@b", 1000.0),
            ("wrong@a", 1000.0),
        ],
    );
    part.cases[0].budgets = vec![budget("latency", 2000.0, true), budget("power", 9.0, false)];
    part.cases[1].budgets = vec![budget("latency", 500.0, false)];
    part.cases[1].checked = Checked::None;
    part.cases[2].budgets = vec![budget("latency", 2000.0, true)];
    part.cases[2].device.as_mut().unwrap().kind = DeviceKind::Software;
    end_with(
        &mut part,
        3,
        &Outcome::Wrong(Mismatch {
            reason: "y[3] is 0".into(),
            saved: None,
        }),
    );
    part.header.host.required = vec!["b".into(), "c".into()];
    part.header.engines = vec![EngineReport {
        name: "c".into(),
        unavailable: Some("no driver; install it".into()),
    }];
    store(&sandbox, [part]);
    let result = sandbox.json("gate", 1);
    for (case, name, expected) in [
        ("kept", "latency", "pass"),
        ("kept", "power", "inconclusive"),
        ("kept", "parity", "pass"),
        ("kept", "determinism", "pass"),
        ("kept", "history:latency", "no-baseline"),
        ("over", "latency", "fail"),
        ("over", "parity", "skipped"),
        ("soft", "latency", "skipped"),
        ("wrong", "parity", "fail"),
        ("b", "asked-for", "fail"),
        ("c", "asked-for", "fail"),
    ] {
        assert_eq!(
            gate(&result, case, name)["verdict"],
            expected,
            "{case} {name}"
        );
    }
    assert_eq!(result["verdict"], "fail");
}

#[test]
fn a_regression_is_suspect_then_fails_and_keeps_failing() {
    let sandbox = settled(STEADY);
    assert_eq!(verdict(&sandbox.json("gate --strict", 0), "model"), "pass");
    store(&sandbox, (12..40).map(|number| night(number, SLOWER)));
    assert_eq!(
        verdict(&sandbox.json("gate --run night012", 0), "model"),
        "suspect"
    );
    sandbox.json("gate --until 2026-03-13 --strict", 1);
    assert_eq!(
        verdict(&sandbox.json("gate --run night013", 1), "model"),
        "fail"
    );
    let result = sandbox.json("gate", 1);
    let row = gate(&result, "model", "history:latency");
    assert!(
        (row["baseline"].as_f64().unwrap() - 1000.0).abs() < 5.0,
        "{row}"
    );
    assert_mentions(
        &sandbox.run("gate").expect(1).stdout,
        &[
            "1.10 µs",
            "1.02 µs",
            "benchlab bench --engine=cuda --set=batch=8 model",
            "worse for 28 runs, since commit012",
        ],
    );

    let backtest = sandbox.json("gate --backtest", 0);
    assert_eq!(backtest["summary"]["false_suspects"], 0);
    assert_eq!(backtest["summary"]["median_delay_to_failure"], 1.0);

    sandbox.write(
        "benchlab.toml",
        "[[history.rule]]\nselect = 'mod*'\nleast-change = '15%'",
    );
    sandbox.json("gate", 0);
    sandbox.write("benchlab.toml", "[history]\nbranch = 'mian'");
    assert_mentions(
        &sandbox.run("gate --strict").expect(1).stdout,
        &["baselines come from `mian`"],
    );
    sandbox.write("benchlab.toml", "[history]\nleast-change = 15");
    assert_mentions(
        &sandbox.run("gate").expect(2).stderr,
        &["benchlab.toml", "line 2", "2.5%"],
    );
}

#[test]
fn measuring_again_settles_a_suspect() {
    let sandbox = settled(&[("real@cuda", 1000.0), ("fluke@cuda", 1000.0)]);
    let again = night(12, &[("real@cuda", 1100.0), ("fluke@cuda", 1000.0)]);
    let again = changed(again, |part| part.header.run.purpose = Purpose::Confirm);
    store(
        &sandbox,
        [
            night(12, &[("real@cuda", 1100.0), ("fluke@cuda", 1100.0)]),
            again,
        ],
    );
    let result = sandbox.json("gate", 1);
    assert_eq!(
        (verdict(&result, "real"), verdict(&result, "fluke")),
        ("fail", "pass")
    );
}

#[test]
fn a_check_that_breaks_only_when_measured_again_fails() {
    let sandbox = settled(STEADY);
    let part = |cases, purpose, result| {
        changed(night(12, cases), |part| {
            part.header.run.purpose = purpose;
            let Outcome::Measured { evidence, .. } = &mut part.replicates[0].outcome else {
                panic!("a night is measured");
            };
            evidence.findings.push(Finding {
                name: "no-errors".into(),
                result,
                detail: String::new(),
            });
        })
    };
    let first = part(SLOWER, Purpose::Measure, FindingResult::Held);
    let again = part(STEADY, Purpose::Confirm, FindingResult::Broken);
    store(&sandbox, [first, again]);
    let result = sandbox.json("gate", 1);
    assert_eq!(gate(&result, "model", "no-errors")["verdict"], "fail");
}

#[test]
fn side_runs_are_judged_and_move_nothing() {
    let sides: [fn(&mut Part); 3] = [
        |part| part.header.run.project.dirty = true,
        |part| part.header.run.purpose = Purpose::Quick,
        |part| part.header.run.project.branch = Some("feature".into()),
    ];
    for side in sides {
        let sandbox = settled(STEADY);
        store(
            &sandbox,
            (12..20).map(|number| changed(night(number, &[("model@cuda", 500.0)]), side)),
        );
        assert_eq!(verdict(&sandbox.json("gate", 0), "model"), "improved");
        store(&sandbox, [night(20, STEADY)]);
        assert_eq!(verdict(&sandbox.json("gate", 0), "model"), "pass");
    }
}

#[test]
fn a_case_may_be_left_out_but_not_vanish() {
    let both = &[("model@cuda", 1000.0), ("other@cpu", 1000.0)];
    let sandbox = settled(both);
    store(
        &sandbox,
        [
            changed(night(12, STEADY), |part| {
                part.header.run.selection.targets = vec!["model".into()]
            }),
            changed(night(13, STEADY), |part| {
                part.header.run.selection.engines = vec!["cuda".into()]
            }),
            changed(night(14, both), |part| {
                end_with(
                    part,
                    1,
                    &Outcome::Unsupported {
                        reason: "no f16".into(),
                    },
                )
            }),
            night(15, STEADY),
            night(16, STEADY),
        ],
    );
    for (run, code) in [
        ("night012", 0),
        ("night013", 0),
        ("night014", 1),
        ("night016", 1),
    ] {
        let result = sandbox.json(&format!("gate --run {run}"), code);
        assert!(code == 0 || gate(&result, "other", "presence")["verdict"] == "fail");
    }
    sandbox.run("mark retire other --reason dropped").expect(0);
    sandbox.json("gate", 0);
}

#[test]
fn each_host_is_judged_by_its_own_newest_run_and_last_attempt() {
    let sandbox = Sandbox::new();
    let elsewhere = |part: &mut Part| part.header.host.name = "mac".into();
    let lost = changed(night(1, STEADY), |part| {
        end_with(
            part,
            0,
            &Outcome::Lost {
                reason: "host died".into(),
            },
        )
    });
    store(&sandbox, [changed(night(0, STEADY), elsewhere), lost]);
    assert_eq!(
        sandbox.json("gate", 1)["cases"].as_array().unwrap().len(),
        2
    );
    store(
        &sandbox,
        [changed(night(1, STEADY), |part| part.header.attempt = 1)],
    );
    sandbox.json("gate --host lab,mac", 0);
    assert_eq!(
        gate(
            &sandbox.json("gate --host lab,mac --since 2026-03-02", 1),
            "*",
            "asked-for"
        )["host"],
        "mac"
    );
}

#[test]
fn the_table_fits_names_the_fastest_and_keeps_names_as_text() {
    let sandbox = Sandbox::new();
    let engines = [
        "cpu",
        "cuda",
        "wgpu",
        "ort-cpu",
        "ort-cuda",
        "tensorrt",
        "ort-webgpu",
    ];
    let ids: Vec<_> = engines
        .iter()
        .map(|engine| format!("wide@{engine}"))
        .collect();
    let mut cases: Vec<_> = ids
        .iter()
        .zip(1..)
        .map(|(id, rank)| (id.as_str(), f64::from(rank) * 1e4))
        .collect();
    cases.extend([("a|<b>\x1b[2J@cpu", 1000.0), ("a|<b>\x1b[2J@cuda", 1002.0)]);
    store(&sandbox, [night(0, &cases)]);
    let table = sandbox.run("gate").expect(0).stdout;
    assert!(
        table.lines().all(|line| line.chars().count() <= 100) && !table.contains('\x1b'),
        "{table}"
    );
    assert_mentions(
        &table,
        &[
            "= is a tie",
            "checked against the reference",
            "25% of the tolerance",
            "9 no-baseline",
        ],
    );
    let row = |start| -> Vec<_> {
        let from = &table[table.find(start).unwrap()..];
        let cells = from.lines().flat_map(|line| line.split("  "));
        cells
            .map(str::trim)
            .filter(|cell| !cell.is_empty())
            .collect()
    };
    assert_eq!(row("case ")[1..8], engines);
    assert_eq!(row("wide")[1..3], ["9.95 µs *", "19.9 µs"]);
    assert_eq!(row("a|<b>")[1..3], ["995 ns =", "997 ns ="]);
    assert!(
        !table.contains('±') && !table.contains("history:latency"),
        "{table}"
    );
    let markdown = sandbox.run("gate --format markdown").expect(0).stdout;
    assert!(
        markdown.starts_with("PASS") && markdown.contains(r"a\|&lt;b&gt;"),
        "{markdown}"
    );
}

#[test]
fn gate_and_trend_give_a_case_one_name() {
    let sandbox = Sandbox::new();
    let id = "mnist/batch=8@cpu";
    let nights = (0..24).map(|day| {
        let mut part = night(day, &[("mnist@cpu", if day < 16 { 1e4 } else { 2e4 })]);
        part.cases[0].default_axes = part.cases[0].axes.clone();
        part
    });
    store(&sandbox, nights);
    for (line, code) in [("gate", 1), ("trend", 0), ("gate --backtest", 0)] {
        let table = sandbox.run(line).expect(code).stdout;
        assert!(
            table.contains(id) && !table.contains("mnist@cpu"),
            "{table}"
        );
    }
}

#[test]
fn nothing_to_judge_is_bad_usage() {
    assert_mentions(
        &Sandbox::new().run("gate").expect(2).stderr,
        &["has no results", "benchlab bench"],
    );
    let sandbox = settled(STEADY);
    for line in [
        "gate nothing",
        "gate --run nothing",
        "trend nothing",
        "gate --since yesterdayish",
        "gate --store records-0/000.jsonl",
    ] {
        sandbox.run(line).expect(2);
    }
}
