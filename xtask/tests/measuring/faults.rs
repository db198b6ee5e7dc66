//! Engines that lie, hang and crash cost their own case and nothing else.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{BRIEFLY, Sandbox, assert_mentions, case, gate, text};

fn bench(sandbox: &Sandbox, scripts: &[&str], more: &str) -> Value {
    let engines: Vec<_> = scripts
        .iter()
        .map(|script| format!("scripted-{script}"))
        .collect();
    let result = sandbox.json(
        &format!(
            "bench linucb --engine cpu,{} --replicates 2 {more}",
            engines.join(",")
        ),
        1,
    );
    assert_eq!(case(&result, "@cpu")["status"], "measured");
    result
}

#[test]
fn a_wrong_answer_gets_no_timing() {
    let sandbox = Sandbox::new();
    let faults: [(_, &[_]); 6] = [
        ("zeros", &["output `action`", "is 0, expected"]),
        ("stale", &["before timing"]),
        ("memoised", &["after timing"]),
        ("nan", &["output `score` at index 0 is NaN"]),
        (
            "one-wrong",
            &["at index 77 is 1234.5, expected", "1 of 2048 elements"],
        ),
        ("tires", &["elements are wrong"]),
    ];
    let result = bench(
        &sandbox,
        &faults.map(|(script, _)| script),
        "--time-budget=100ms",
    );
    for (script, words) in faults {
        let wrong = case(&result, &format!("@scripted-{script}"));
        assert_eq!(
            [&wrong["status"], &wrong["metrics"]],
            [&json!("wrong"), &json!({})],
            "{script}"
        );
        assert_mentions(text(&wrong["reason"]), words);
    }
    let (_, folder) = text(&case(&result, "one-wrong")["reason"])
        .split_once("saved in ")
        .unwrap();
    let saved =
        benchlab_datasets::tensor_file::read(&Path::new(folder).join("output-1.npy")).unwrap();
    assert_eq!(saved.view().values().nth(77), Some(1234.5));
    assert_eq!(
        sandbox.json("query 'select distinct engine from points'", 0),
        json!([{"engine": "cpu"}])
    );
}

#[test]
fn a_crash_costs_one_case_and_leaves_the_tail_of_its_log() {
    let result = bench(
        &Sandbox::new(),
        &["panic", "abort", "out-of-memory", "rejects"],
        BRIEFLY,
    );
    for (script, status, words) in [
        ("panic", "crashed", "the script panics"),
        ("abort", "crashed", "the process ended"),
        ("out-of-memory", "crashed", "memory allocation"),
        ("rejects", "invalid", "the script rejects"),
    ] {
        let failed = case(&result, &format!("@scripted-{script}"));
        assert_eq!(failed["status"], status);
        assert_mentions(text(&failed["reason"]), &[words]);
    }
}

#[test]
fn an_engine_that_cannot_start_is_unavailable_unless_it_started_before() {
    let result = bench(&Sandbox::new(), &["unstartable", "starts-once"], BRIEFLY);
    assert_eq!(case(&result, "unstartable")["status"], "unavailable");
    assert_eq!(case(&result, "starts-once")["status"], "crashed");
}

#[test]
fn a_long_error_is_said_once_with_the_path_of_its_log() {
    let sandbox = Sandbox::new();
    let line = format!("bench linucb --set batch=8,16,32 --engine scripted-panic {BRIEFLY}");
    let table = sandbox.run(&line).expect(1).stdout;
    assert_eq!(table.matches("the process ended").count(), 1, "{table}");
    assert!(!table.contains("the script panics"), "{table}");
    let log = table
        .lines()
        .find_map(|line| line.strip_prefix("    log: "));
    let log = std::fs::read_to_string(log.unwrap()).unwrap();
    assert_mentions(&log, &["the script panics"]);
    // A pull request's reader cannot open this machine's files.
    for more in ["--details", "--format markdown"] {
        let whole = sandbox.run(&format!("{line} {more}")).expect(1).stdout;
        assert_mentions(&whole, &["the script panics"]);
    }
}

#[test]
fn loading_and_calling_each_have_a_deadline() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "hasty.toml",
        "name = 'hasty'\nkind = 'linucb'\ntimeout = '0.2 s'\nload-timeout = '3 s'",
    );
    let result = sandbox.json(
        "bench hasty.toml --engine scripted-hang,scripted-hang-loading",
        1,
    );
    for (index, key) in [(0, "`timeout`"), (1, "`load-timeout`")] {
        let late = &result["cases"][index];
        assert_eq!(late["status"], "timed-out");
        assert_mentions(text(&late["reason"]), &[key, "the script hangs"]);
    }
    assert_eq!(
        crate::support::processes_using(&sandbox.beside("cache")),
        []
    );
}

#[test]
fn every_run_notices_answers_that_differ_between_processes() {
    let result = bench(&Sandbox::new(), &["wanders"], BRIEFLY);
    assert_eq!(case(&result, "wanders")["status"], "measured");
    assert_eq!(gate(&result, "wanders", "determinism")["verdict"], "fail");
}

#[test]
fn verify_locates_one_differing_call_in_ten_thousand() {
    let result = Sandbox::new().json("verify linucb --engine scripted-flicker,scripted-wanders,scripted-honest --iterations 10000 --threads 1", 1);
    let finding = |script| gate(&result, script, "repeatability");
    // Three checked calls come before the first iteration.
    assert_mentions(
        text(&finding("flicker")["detail"]),
        &[
            "1 of 5000",
            "iteration 2996, on thread 0",
            "`score`",
            "index 5 (byte 20)",
            "1 ULPs",
        ],
    );
    assert_mentions(
        text(&finding("wanders")["detail"]),
        &["two processes disagree"],
    );
    assert_eq!(
        ["flicker", "wanders", "honest"].map(|script| text(&finding(script)["verdict"])),
        ["fail", "fail", "pass"]
    );
}

#[test]
fn a_workload_may_repeat_only_within_its_tolerance() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "loose.toml",
        "name = 'loose'\nkind = 'linucb'\nrepeatable = 'within-tolerance'",
    );
    let result = sandbox.json("verify loose.toml --engine scripted-wanders", 0);
    assert_mentions(
        text(&gate(&result, "wanders", "repeatability")["detail"]),
        &["within the tolerance"],
    );
}

#[test]
fn a_workload_sets_its_own_tolerance() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "exact.toml",
        "name = 'exact'\nkind = 'linucb'\n[tolerance]\nabsolute = 1e-12",
    );
    assert_eq!(
        case(&sandbox.json("verify exact.toml --engine cpu", 1), "@cpu")["status"],
        "wrong"
    );
}

#[test]
fn a_workload_can_skip_a_known_fault() {
    let sandbox = Sandbox::new();
    sandbox.write("benchlab.toml", "workloads = ['w.toml']");
    let skip = |when: &str| {
        let head = "name = 'w'\nkind = 'linucb'\naxes.batch = [64, 128]";
        let table = format!("[[skip]]\nwhen = {{ {when} }}\nwhy = 'it gives zeros'");
        sandbox.write("w.toml", format!("{head}\n{table}"));
    };
    let check = |when: &str, target: &str, expected: [&str; 2]| {
        skip(when);
        let result = sandbox.json(&format!("verify {target} --engine cpu,scripted-zeros"), 1);
        let status = |id: &str| text(&case(&result, id)["status"]);
        assert_eq!(["=64@scripted", "=128@scripted"].map(status), expected);
        assert_eq!(status("=64@cpu"), "verified");
        result
    };
    let known = "engine = 'scripted-zeros', batch = 64";
    let result = check(known, "", ["skipped", "wrong"]);
    let reason = text(&case(&result, "=64@scripted")["reason"]);
    assert_mentions(reason, &["it gives zeros"]);
    check(known, "w", ["wrong", "wrong"]);
    check("device = 'software'", "", ["wrong", "wrong"]);

    for (when, words) in [("engine = 'cpuu'", "no engine"), ("bach = 64", "no axis")] {
        skip(when);
        assert_mentions(&sandbox.run("verify").expect(2).stderr, &[words]);
    }
}

#[cfg(unix)]
#[test]
fn a_record_names_no_path_under_the_home_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("own.toml", "name = 'own'\nkind = 'linucb'\n");
    let (home, target) = (sandbox.beside(""), sandbox.project.join("own.toml"));
    let line = format!(
        "bench '{}' --engine scripted-one-wrong --quick --record records {BRIEFLY}",
        target.display()
    );
    let mut command = sandbox.command(&line);
    command.env("HOME", &home);
    command.env("VK_DRIVER_FILES", home.join("driver.json"));
    let ran = crate::support::Ran::from(command.output().unwrap()).expect(1);
    assert_mentions(&ran.stdout, &["~/'my projèct/own.toml'"]);

    let mut records = std::fs::read_dir(sandbox.project.join("records")).unwrap();
    let record = std::fs::read_to_string(records.next().unwrap().unwrap().path()).unwrap();
    assert_mentions(
        &record,
        &["~/driver.json", "~/cache/", "~/my projèct/own.toml"],
    );
    let stored = sandbox.run("gate --details").expect(1).stdout;
    for text in [record, stored] {
        assert!(!text.contains(home.to_str().unwrap()), "{text}");
    }
}
