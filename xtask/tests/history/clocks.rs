//! A wrong clock hides no failure and reorders no mark, and a back-filled failure fails no gate.

use std::path::Path;

use benchlab_record::{Outcome, Part};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::nights::{ask, changed, end_with, night, save, settled, store, verdict};
use crate::support::{BRIEFLY, Sandbox, assert_mentions, gate, text};

const STEADY: &[(&str, f64)] = &[("model@cuda", 1000.0)];
const SLOW: &[(&str, f64)] = &[("model@cuda", 10_000.0)];

fn next_year() -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(24 * 365)
}

fn dated(time: Timestamp, part: Part) -> Part {
    changed(part, |part| part.header.run.time = time)
}

fn lost(part: Part) -> Part {
    let reason = "gone".into();
    changed(part, |part| end_with(part, 0, &Outcome::Lost { reason }))
}

fn import_rows(sandbox: &Sandbox, rows: &str, options: &str) {
    sandbox.write("log.csv", format!("name,value,status,date\n{rows}"));
    sandbox.run(&format!("import log.csv {options}")).expect(0);
}

/// Ten days on which `a` took 5.
fn steady_rows() -> String {
    (10..20)
        .map(|day| format!("a,5,ok,2024-01-{day}\n"))
        .collect()
}

fn copy_files(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for file in std::fs::read_dir(from).unwrap() {
        let file = file.unwrap();
        std::fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
}

fn on(host: &str, part: Part) -> Part {
    changed(part, |part| part.header.host.name = host.into())
}

#[test]
fn a_record_from_a_clock_set_back_is_judged_until_the_next() {
    let sandbox = settled(STEADY);
    let earlier = night(11, &[]).header.run.time - SignedDuration::from_hours(1);
    store(&sandbox, [dated(earlier, night(12, SLOW))]);
    let result = sandbox.json("gate", 1);
    assert_eq!(verdict(&result, "model"), "fail");
    assert_eq!(result["runs"], json!(["night012"]));
    sandbox.json("gate --since 2026-03-12T01:30Z", 1);
    sandbox.run("compact").expect(0);
    sandbox.json("gate", 1);
    store(&sandbox, [night(13, STEADY)]);
    sandbox.json("gate --strict", 0);
}

#[test]
fn old_records_that_passed_can_be_imported_late() {
    let sandbox = Sandbox::new();
    store(&sandbox, (20..32).map(|number| night(number, STEADY)));
    store(&sandbox, [night(0, SLOW), night(1, STEADY)]);
    assert_eq!(
        sandbox.json("gate --strict", 0)["runs"],
        json!(["night031"])
    );
}

#[test]
fn back_filled_failures_leave_todays_verdict_alone() {
    let sandbox = Sandbox::new();
    store(&sandbox, (20..32).map(|number| night(number, STEADY)));
    let today = sandbox.json("gate --strict", 0)["runs"].clone();
    for parts in [
        vec![night(0, STEADY), night(1, SLOW)],
        vec![lost(night(2, STEADY))],
        vec![
            on("gone", night(3, STEADY)),
            on("gone", lost(night(4, STEADY))),
        ],
    ] {
        store(&sandbox, parts);
        assert_eq!(sandbox.json("gate --strict", 0)["runs"], today);
    }
}

#[test]
fn a_back_filled_pass_hides_no_failure() {
    let sandbox = settled(STEADY);
    store(&sandbox, [night(13, SLOW)]);
    store(&sandbox, [night(12, STEADY)]);
    assert_eq!(sandbox.json("gate", 1)["runs"], json!(["night013"]));
}

#[test]
fn the_nights_records_are_judged_however_far_their_clock_is_behind() {
    for command in ["import --new", "nightly publish --out site --records"] {
        let sandbox = settled(STEADY);
        let records = save(&sandbox, [night(-365, SLOW)]);
        // The second time adds nothing.
        for _ in 0..2 {
            sandbox.run(&format!("{command} {records} --store results/runs"));
            assert_eq!(verdict(&sandbox.json("gate", 1), "model"), "fail");
        }
        assert_eq!(ask(&sandbox, "select count(*) from runs"), 13);
        store(&sandbox, [night(12, STEADY)]);
        sandbox.json("gate", 0);
    }
}

#[test]
fn a_clock_a_few_hours_ahead_hides_no_later_run() {
    let sandbox = settled(STEADY);
    let now = Timestamp::now();
    let ahead = now + SignedDuration::from_hours(9);
    store(&sandbox, [dated(ahead, night(12, STEADY))]);
    store(&sandbox, [dated(now, night(13, SLOW))]);
    assert_eq!(sandbox.json("gate", 1)["runs"], json!(["night013"]));
}

#[test]
fn a_run_dated_next_year_is_judged_after_those_named_before_it() {
    let sandbox = Sandbox::new();
    let nights = (0..12).map(|number| night(number, STEADY));
    store(
        &sandbox,
        nights.chain([dated(next_year(), night(12, SLOW))]),
    );
    assert_eq!(verdict(&sandbox.json("gate", 1), "model"), "fail");
}

#[test]
fn a_run_dated_next_year_hides_no_later_run() {
    let (ahead, slow) = (dated(next_year(), night(12, STEADY)), night(13, SLOW));
    let together = vec![vec![ahead.clone(), slow.clone()]];
    for imports in [vec![vec![ahead], vec![slow]], together] {
        let sandbox = settled(STEADY);
        imports.into_iter().for_each(|parts| store(&sandbox, parts));
        sandbox.json("gate", 1);
        sandbox.run("mark accept --reason larger").expect(0);
        sandbox.json("gate", 0);
    }
}

#[test]
fn a_run_dated_next_year_hides_no_other_host_and_is_not_recent() {
    let sandbox = settled(STEADY);
    let ahead = on("mac", dated(next_year(), night(13, STEADY)));
    store(&sandbox, [night(12, SLOW)]);
    store(&sandbox, [ahead]);
    sandbox.json("gate", 1);
    let result = sandbox.json("gate --host mac --since 1d", 1);
    assert_eq!(gate(&result, "*", "asked-for")["host"], "mac");

    store(&sandbox, (13..19).map(|day| on("mac", night(day, STEADY))));
    sandbox.json("gate", 1);
    store(&sandbox, [on("mac", night(19, STEADY))]);
    assert_mentions(
        &sandbox.run("gate").expect(0).stdout,
        &["Host lab is left out"],
    );
}

#[test]
fn a_host_that_is_a_year_behind_is_not_taken_for_silent() {
    let sandbox = settled(STEADY);
    store(&sandbox, [on("mac", lost(night(-365, STEADY)))]);
    assert_eq!(
        gate(&sandbox.json("gate", 1), "model", "status")["host"],
        "mac"
    );
}

#[test]
fn bench_follows_all_that_is_stored_and_keeps_its_own_date() {
    let sandbox = Sandbox::new();
    store(&sandbox, [on("here", dated(next_year(), night(0, STEADY)))]);
    let bench = format!("bench linucb --set batch=8 --replicates 2 {BRIEFLY} --engine");
    let failed = sandbox.json(&format!("{bench} scripted-zeros"), 1);
    assert_eq!(failed["cases"][0]["status"], "wrong");
    assert_mentions(
        &sandbox.json("gate", 1)["runs"].to_string(),
        &[text(&failed["runs"][0])],
    );
    let time: Timestamp = text(&ask(&sandbox, "select time from failures"))
        .parse()
        .unwrap();
    assert!(time <= Timestamp::now());
}

#[test]
fn another_tools_wrong_date_hides_no_later_result() {
    let sandbox = Sandbox::new();
    let import = |rows: &str, code| {
        import_rows(&sandbox, rows, "");
        sandbox.json("gate", code);
    };
    import(&steady_rows(), 0);
    import(&format!("a,5,ok,{}\n", next_year()), 0);
    import("a,50,ok,2024-01-20\n", 1);
    import("a,5,ok,2024-01-21\n", 0);
    import("a,,failed,2024-01-22\n", 1);
    sandbox.run("mark retire a --reason dropped").expect(0);
    import("a,,failed,2024-01-23\n", 1);
}

#[test]
fn another_tools_back_filled_failures_leave_todays_verdict_alone() {
    let sandbox = Sandbox::new();
    import_rows(&sandbox, &steady_rows(), "");
    for rows in [
        "a,50,ok,2024-01-17T12:00Z\n",
        "a,,failed,2024-01-18T12:00Z\n",
    ] {
        import_rows(&sandbox, rows, "");
        sandbox.json("gate", 0);
    }
    import_rows(&sandbox, "a,50,ok,2023-01-01\n", "--new");
    sandbox.json("gate", 1);
    for (row, code) in [("a,5,ok", 0), ("a,,failed", 1)] {
        sandbox.write("undated.csv", format!("name,value,status\n{row}\n"));
        sandbox.run("import undated.csv").expect(0);
        sandbox.json("gate", code);
    }
}

#[test]
fn a_row_dated_next_year_follows_the_row_above_it_and_is_stored_once() {
    let (steady, ahead) = (steady_rows(), next_year());
    for (rows, code) in [
        (format!("a,5,ok,{ahead}\na,50,ok,2024-01-20\n"), 1),
        (format!("a,5,ok,2024-01-20\na,50,ok,{ahead}\n"), 1),
        (format!("a,5,ok,{ahead}\na,,failed,2024-01-20\n"), 1),
        (format!("a,5,ok,2024-01-20\na,,failed,{ahead}\n"), 1),
        (format!("a,,failed,{ahead}\na,5,ok,2024-01-20\n"), 0),
    ] {
        let sandbox = Sandbox::new();
        for _ in 0..2 {
            import_rows(&sandbox, &format!("{steady}{rows}"), "");
        }
        sandbox.json("gate", code);
        assert_eq!(ask(&sandbox, "select count(*) from runs"), 12);
    }
}

#[test]
fn a_result_that_two_stores_placed_differently_is_one_when_they_are_merged() {
    let sandbox = Sandbox::new();
    let late = save(&sandbox, [night(0, STEADY)]);
    let other = save(&sandbox, [on("mac", night(1, STEADY))]);
    for (records, store) in [(&late, "results/runs"), (&other, "q"), (&late, "q")] {
        (sandbox.run(&format!("import {records} --store {store}"))).expect(0);
    }
    let path = |name| sandbox.project.join(name);
    copy_files(&path("q/points"), &path("results/runs/points"));
    assert_eq!(ask(&sandbox, "select count(*) from runs"), 2);
}

/// Version 0.1 wrote the fixture, which must never be made again. After ten steady days of `a` and
/// `b`, it took a day in 2094, then one in 2024 on which `a` was slow and `b` failed, and retired `b`.
#[test]
fn a_store_with_two_orders_keeps_its_verdicts_and_the_ids_of_its_marks() {
    let sandbox = Sandbox::new();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/history/format-1-future");
    for folder in ["points", "marks"] {
        let copy = sandbox.project.join("results/runs").join(folder);
        copy_files(&fixture.join(folder), &copy);
    }
    assert_eq!(sandbox.json("mark list", 0)[0]["id"], "82d47cd0");
    assert_eq!(ask(&sandbox, "select count(*) from points"), 23);
    let result = sandbox.json("gate", 1);
    assert_eq!(gate(&result, "a", "history:value")["verdict"], "fail");
    assert_eq!(result["gates"].as_array().unwrap().len(), 1);
    import_rows(&sandbox, "a,5,ok,2024-01-21\nb,,failed,2024-01-21\n", "");
    sandbox.run("compact").expect(0);
    sandbox.json("gate a", 0);
    sandbox.json("gate b", 1);
}

#[test]
fn marks_apply_in_the_order_in_which_they_were_made() {
    let sandbox = settled(&[("first@cpu", 1000.0)]);
    store(&sandbox, [night(12, &[("second@cpu", 1000.0)])]);
    let join = json!({
        "format": 1, "time": next_year(), "reason": "renamed", "action": "join",
        "from": "first/batch=8@cpu", "to": "second/batch=8@cpu", "hosts": null,
    })
    .to_string();
    let hash = benchlab_datasets::hash::of_bytes(&join);
    sandbox.write(
        &format!("results/runs/marks/{}-{}.json", &hash[..32], join.len()),
        &join,
    );
    store(&sandbox, [night(13, &[("third@cpu", 10_000.0)])]);
    sandbox
        .run("mark join second third --reason again")
        .expect(0);
    assert_eq!(verdict(&sandbox.json("gate", 1), "third"), "fail");
}

#[test]
fn a_result_that_equals_a_backfilled_one_is_no_repeat() {
    let sandbox = Sandbox::new();
    let days = (10..22).map(|day| format!("a,100,2024-12-{day}\n"));
    sandbox.write(
        "log.csv",
        format!("name,value,date\n{}", String::from_iter(days)),
    );
    sandbox.write("slow.csv", "name,value\na,200\n");
    for line in [
        "import log.csv",
        "import slow.csv --time 2024-11-01",
        "import slow.csv --time now",
        "import slow.csv --time now",
    ] {
        sandbox.run(line).expect(0);
    }
    assert_eq!(ask(&sandbox, "select count(*) from points"), 14);
    sandbox.json("gate", 1);
}

#[test]
fn a_retirement_holds_when_a_store_that_had_the_result_late_is_merged_in() {
    // Files are read in the order of their hashes, so each reason stands for one order or the other.
    for reason in 0..8 {
        let sandbox = Sandbox::new();
        let head = "name,value,status,reason,date";
        sandbox.write("a.csv", format!("{head}\na,,failed,{reason},2024-01-10\n"));
        sandbox.write("b.csv", format!("{head}\nb,5,ok,,2024-01-11\n"));
        for line in [
            "import a.csv --store p",
            "mark retire a --reason dropped --store p",
            "import b.csv --store q",
            "import a.csv --store q",
        ] {
            sandbox.run(line).expect(0);
        }
        let path = |name| sandbox.project.join(name);
        copy_files(&path("q/points"), &path("p/points"));
        sandbox.json("gate --store p", 0);
    }
}
