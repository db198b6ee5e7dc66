//! Ctrl-C, `kill -9`, resuming, and two runs at once.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::support::{
    BRIEFLY, Ran, Sandbox, assert_mentions, case, processes_using, signal, wait_until,
};

const SLOW: &str = "bench linucb --set batch=64 --engine scripted-slow --replicates 20 --time-budget=5ms --format json";

fn replicates(result: &Value) -> Vec<Value> {
    case(result, "slow")["metrics"]["latency"]["replicates"]
        .as_array()
        .unwrap()
        .clone()
}

fn resume(sandbox: &Sandbox) -> Value {
    Ran::from(
        sandbox
            .command("bench --resume --format json")
            .env("BENCHLAB_SCRIPTED", "slow")
            .output()
            .unwrap(),
    )
    .json(0)
}

#[test]
fn ctrl_c_keeps_what_was_finished_and_resume_does_only_the_rest() {
    let sandbox = Sandbox::new();
    let running = sandbox.start(SLOW);
    wait_until("a replicate is timed", || {
        sandbox.journal().contains(r#""pass":"timing""#)
    });
    signal("INT", running.id());
    let interrupted = Ran::from(running.wait_with_output().unwrap()).json(1);

    assert_eq!(processes_using(&sandbox.beside("cache")), []);
    sandbox.run("gate").expect(1);
    let finished = replicates(&interrupted);
    assert!((1..20).contains(&finished.len()));
    let stored = || {
        sandbox.json(
            "query \"select run from points where metric = 'latency'\"",
            0,
        )
    };
    let run = stored();
    assert_eq!(run.as_array().unwrap().len(), 1);

    let all = replicates(&resume(&sandbox));
    assert_eq!(
        (all.len(), &all[..finished.len()]),
        (20, finished.as_slice())
    );
    assert_eq!(stored(), run);
    sandbox.run("bench --resume").expect(2);
}

#[test]
fn a_resumed_run_is_still_redacted() {
    let sandbox = Sandbox::new();
    let mut running = sandbox.start(&format!("{SLOW} --redact --record records"));
    wait_until("a replicate is timed", || {
        sandbox.journal().contains(r#""pass":"timing""#)
    });
    running.kill().unwrap();
    running.wait().unwrap();
    wait_until("its processes have ended", || {
        processes_using(&sandbox.beside("cache")).is_empty()
    });
    assert!(sandbox.journal().contains(r#""node":""#));

    resume(&sandbox);
    let mut records = std::fs::read_dir(sandbox.project.join("records")).unwrap();
    let record = std::fs::read_to_string(records.next().unwrap().unwrap().path()).unwrap();
    assert!(!record.contains(r#""node":""#), "{record}");
}

#[test]
fn a_killed_run_leaves_no_process_and_can_be_resumed() {
    let sandbox = Sandbox::new();
    let mut running = sandbox.start(&format!("{SLOW} --store elsewhere"));
    wait_until("a replicate is timed", || {
        sandbox.journal().contains(r#""pass":"timing""#)
    });
    running.kill().unwrap();
    running.wait().unwrap();
    wait_until("every process has ended", || {
        processes_using(&sandbox.beside("cache")).is_empty()
    });
    assert_eq!(replicates(&resume(&sandbox)).len(), 20);
    assert_eq!(
        replicates(&sandbox.json("gate --store elsewhere", 0)).len(),
        20
    );
}

#[test]
fn a_second_run_waits_for_the_device() {
    let sandbox = Sandbox::new();
    let workers = || processes_using(&sandbox.beside("cache/engines"));
    let first = sandbox.start("bench linucb --engine scripted-hang");
    wait_until("the first run holds the device", || !workers().is_empty());

    let mut second = sandbox.start(&format!("bench linucb --engine cpu --quick {BRIEFLY}"));
    let mut said = std::io::BufRead::lines(std::io::BufReader::new(second.stderr.take().unwrap()));
    assert!(said.any(|line| line.unwrap().contains("waiting for another run")));
    assert_eq!(workers().len(), 1);

    signal("TERM", first.id());
    Ran::from(first.wait_with_output().unwrap()).expect(1);
    Ran::from(second.wait_with_output().unwrap()).expect(0);
}

#[test]
fn a_runner_replaced_midway_measures_nothing_under_the_old_hash() {
    let sandbox = Sandbox::new();
    let Some(other) = sandbox.runner_after("") else {
        return;
    };
    // Not by this process, or another test's child could hold the copy open, and it would not start.
    let installed = sandbox.beside("installed");
    let copied = std::process::Command::new("cp")
        .arg(std::env::var_os("BENCHLAB_RUNNER").unwrap())
        .arg(&installed)
        .status();
    assert!(copied.unwrap().success());
    let mut command = sandbox.command(&SLOW.replace("20", "200"));
    command.env("BENCHLAB_RUNNER", &installed);
    let ran = std::thread::scope(|scope| {
        let running = scope.spawn(|| Ran::from(command.output().unwrap()));
        wait_until("a replicate is timed", || {
            sandbox.journal().contains(r#""pass":"timing""#)
        });
        std::fs::rename(other, &installed).unwrap();
        running.join().unwrap()
    });
    assert_mentions(&ran.stderr, &["installed was replaced during the run"]);
    assert_eq!(case(&ran.json(1), "slow")["status"], "lost");
}

/// Gives the id of a run whose runner died before it measured anything.
fn lose_a_run(sandbox: &Sandbox, runner: &std::path::Path) -> Value {
    sandbox.write("broken", "");
    let line = format!("bench linucb --engine cpu --quick {BRIEFLY} --format json");
    let lost = sandbox.run_with(&line, runner).json(1);
    std::fs::remove_file(sandbox.project.join("broken")).unwrap();
    lost["runs"].clone()
}

const DIES_WHILE_BROKEN: &str = r#"[ "$1" = plan ] && [ -e broken ] && exit 1"#;

#[test]
fn resume_takes_the_latest_run_though_the_clock_was_set_back() {
    let sandbox = Sandbox::new();
    let Some(runner) = sandbox.runner_after(DIES_WHILE_BROKEN) else {
        return;
    };
    lose_a_run(&sandbox, &runner);
    let tomorrow = SystemTime::now() + Duration::from_secs(24 * 3600);
    for entry in walkdir::WalkDir::new(sandbox.beside("cache/unfinished")) {
        let file = File::open(entry.unwrap().path()).unwrap();
        file.set_modified(tomorrow).unwrap();
    }
    let latest = lose_a_run(&sandbox, &runner);
    let resumed = sandbox.run_with("bench --resume --format json", &runner);
    assert_eq!(resumed.json(0)["runs"], latest);
}

#[test]
fn a_run_that_ended_before_its_runner_spoke_is_replaced_when_resumed() {
    let sandbox = Sandbox::new();
    let Some(runner) = sandbox.runner_after(DIES_WHILE_BROKEN) else {
        return;
    };
    let unnamed = |line: &str| {
        let mut command = sandbox.command(line);
        command.env("BENCHLAB_RUNNER", &runner);
        Ran::from(command.env_remove("BENCHLAB_HOST_NAME").output().unwrap())
    };
    sandbox.write("broken", "");
    unnamed(&format!("bench linucb --engine cpu --quick {BRIEFLY}")).expect(1);
    std::fs::remove_file(sandbox.project.join("broken")).unwrap();
    unnamed("bench --resume").expect(0);
    sandbox.run("gate").expect(0);
}

#[test]
fn a_resumed_run_does_not_hide_one_made_since() {
    let sandbox = Sandbox::new();
    let Some(runner) = sandbox.runner_after(DIES_WHILE_BROKEN) else {
        return;
    };
    lose_a_run(&sandbox, &runner);
    let later = sandbox.json("bench linucb --engine scripted-zeros --quick", 1);
    sandbox.run_with("bench --resume", &runner).expect(0);
    assert_eq!(sandbox.json("gate", 1)["runs"], later["runs"]);
}

#[test]
fn resume_takes_neither_another_runner_nor_another_selection() {
    let sandbox = Sandbox::new();
    let Some(runner) = sandbox.runner_after(DIES_WHILE_BROKEN) else {
        return;
    };
    lose_a_run(&sandbox, &runner);
    for more in [
        "linucb",
        "--engine cpu",
        "--shard 1/2",
        "--seed 1",
        "--quick",
    ] {
        let ran = sandbox.run_with(&format!("bench --resume {more}"), &runner);
        assert_mentions(&ran.expect(2).stderr, &["cannot be used with"]);
    }
    assert_mentions(
        &sandbox.run("bench --resume").expect(2).stderr,
        &["the runner has changed"],
    );
}
