//! The history rule through `import` and `gate`: what it learns as noise, and what it says.

use benchlab_analysis::history::DETACHED;
use benchlab_record::{Part, Purpose};

use crate::nights::{changed, night, settled, store, verdict};
use crate::support::{Sandbox, assert_mentions, gate};

/// One series, `a`, that wobbles by half a percent around each night's level.
fn imported(nights: i32, level: impl Fn(i32) -> f64, commit: impl Fn(i32) -> i32) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut rows = "name,value,unit,index,commit\n".to_owned();
    for night in 0..nights {
        let value = level(night) * (1.0 + f64::from(night * 7 % 11 - 5) / 1000.0);
        rows += &format!("a,{value:.2},ms,{night},c{:06}\n", commit(night));
    }
    sandbox.write("rows.csv", rows);
    sandbox.run("import rows.csv").expect(0);
    sandbox
}

fn doubled_four_times(night: i32) -> f64 {
    if [10, 20, 30, 40].contains(&night) {
        200.0
    } else {
        100.0
    }
}

#[test]
fn a_fourth_regression_fails_like_the_three_that_were_fixed() {
    let sandbox = imported(41, doubled_four_times, |night| night);
    assert_eq!(verdict(&sandbox.json("gate", 1), "a"), "fail");
}

#[test]
fn a_series_too_noisy_to_show_a_change_does_not_pass() {
    let sandbox = imported(41, doubled_four_times, |_| 0);
    assert_eq!(verdict(&sandbox.json("gate", 0), "a"), "inconclusive");
    let table = sandbox.run("gate --strict").expect(1).stdout;
    assert_mentions(&table, &["too noisy to show a change of 50%"]);

    let steady = imported(41, |_| 100.0, |_| 0);
    steady.write("benchlab.toml", "[history]\nleast-change = '60%'");
    steady.json("gate --strict", 0);
}

/// Three times, one night on another model is 3.5% slower, and is then measured again.
fn fourth_rise_after(measured_again: f64) -> String {
    let run = |number, latency, model: &str| {
        changed(night(number, &[("a@cpu", latency)]), |part| {
            part.header.run.project.commit = None;
            part.cases[0]
                .hashes
                .insert("model".into(), model.repeat(64));
        })
    };
    let confirm = |part: &mut Part| part.header.run.purpose = Purpose::Confirm;
    let one_night = |number| match number {
        30 | 35 | 40 => vec![
            run(number, 1035.0, "2"),
            changed(run(number, measured_again, "2"), confirm),
        ],
        45 => vec![run(number, 1035.0, "2")],
        _ => vec![run(number, 1000.0, "1")],
    };
    let sandbox = Sandbox::new();
    store(&sandbox, (0..=45).flat_map(one_night));
    verdict(&sandbox.json("gate", 0), "a").to_owned()
}

#[test]
fn measuring_again_decides_whether_a_rise_is_learned_as_noise() {
    assert_eq!(fourth_rise_after(1035.0), "suspect");
    assert_eq!(fourth_rise_after(1000.0), "pass");
}

#[test]
fn a_regression_in_the_first_runs_is_named_until_it_is_accepted() {
    let sandbox = imported(30, |night| if night < 2 { 100.0 } else { 200.0 }, |_| 0);
    let result = sandbox.json("gate", 0);
    assert_eq!(
        gate(&result, "a", "history:latency")["first_runs"]["count"],
        2
    );
    assert_mentions(
        &sandbox.run("gate").stdout,
        &["got worse early", "first 2 runs"],
    );
    assert_mentions(
        &sandbox.run("trend").stdout,
        &["after the first runs", "+100%"],
    );

    sandbox.run("mark accept a --reason known").expect(0);
    sandbox.write("next.csv", "name,value,unit,index\na,200,ms,30");
    sandbox.run("import next.csv").expect(0);
    let table = sandbox.run("gate --strict").expect(0).stdout;
    assert!(!table.contains("got worse early"), "{table}");
}

#[test]
fn trend_says_that_a_recent_rise_still_lasts() {
    let sandbox = imported(12, |night| if night < 9 { 100.0 } else { 200.0 }, |_| 0);
    sandbox.write("zero.csv", "name,value,unit,index\nb,0,allocs,0\nb,0,allocs,1\nb,0,allocs,2\nb,0,allocs,3\nb,1,allocs,4");
    sandbox.run("import zero.csv").expect(0);
    let listing = sandbox.run("trend").expect(0).stdout;
    assert_mentions(&listing, &["still last", "index 9", "0 allocs to 1"]);
    assert!(!listing.contains("did not last"), "{listing}");
}

#[test]
fn import_says_how_to_start_from_todays_levels_and_gate_says_accepted() {
    let sandbox = imported(30, |night| if night < 15 { 100.0 } else { 120.0 }, |_| 0);
    let advice = "benchlab mark accept --reason imported --store=other";
    let said = sandbox
        .run("import rows.csv --store other")
        .expect(0)
        .stdout;
    assert_mentions(&said, &["1 series", advice]);
    sandbox.write("next.csv", "name,value,unit,index\na,120,ms,30");
    let said = sandbox
        .run("import next.csv --store other")
        .expect(0)
        .stdout;
    assert!(!said.contains("mark accept"), "{said}");

    sandbox.run(&advice["benchlab ".len()..]).expect(0);
    let table = sandbox.run("gate --store other").expect(0).stdout;
    assert_mentions(&table, &["accepted: imported"]);
}

#[test]
fn detached_checkouts_form_no_baseline() {
    let old = |number| {
        changed(night(number, &[("a@cpu", 500.0)]), |part| {
            part.header.run.project.branch = Some(DETACHED.into());
        })
    };
    let sandbox = settled(&[("a@cpu", 1000.0)]);
    store(&sandbox, (12..20).map(old));
    store(&sandbox, [night(20, &[("a@cpu", 1000.0)])]);
    assert_eq!(verdict(&sandbox.json("gate", 0), "a"), "pass");

    let only_detached = Sandbox::new();
    store(&only_detached, (0..8).map(old));
    let table = only_detached.run("gate --strict").expect(1).stdout;
    assert_mentions(&table, &["its checkout is detached"]);
}
