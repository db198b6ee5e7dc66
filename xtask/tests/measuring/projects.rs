//! A user's own repository, and the commands that only tell.

use std::process::Stdio;

use serde_json::json;

use crate::support::{BRIEFLY, Ran, Sandbox, assert_mentions, case};

#[test]
fn after_init_bench_means_the_projects_own_workloads() {
    let sandbox = Sandbox::new();
    sandbox.run("init").expect(0);
    let mut below = sandbox.command("list --format json");
    let listed = Ran::from(
        below
            .current_dir(sandbox.project.join("bench"))
            .output()
            .unwrap(),
    )
    .json(0);
    assert_eq!(
        listed["workloads"]
            .as_array()
            .unwrap()
            .iter()
            .map(|workload| &workload["name"])
            .collect::<Vec<_>>(),
        ["first"]
    );
    if sandbox.has("ort-cpu") {
        let result = sandbox.json(&format!("bench --engine ort-cpu --quick {BRIEFLY}"), 0);
        assert_eq!(case(&result, "first/")["status"], "measured");
    }
}

#[test]
fn init_overwrites_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("bench/first.toml", "mine");
    assert_mentions(
        &sandbox.run("init").expect(0).stdout,
        &["kept bench/first.toml"],
    );
    assert_eq!(
        std::fs::read_to_string(sandbox.project.join("bench/first.toml")).unwrap(),
        "mine"
    );
}

#[test]
fn a_run_is_filed_under_its_commit_and_only_tracked_changes_are_dirt() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "one");
    let commit = sandbox.commit("Start");
    let bench = format!("bench linucb --engine cpu --replicates 1 {BRIEFLY}");
    sandbox.write("untracked.txt", "new");
    sandbox.run(&bench).expect(0);
    sandbox.git("checkout --quiet --detach");
    sandbox.write("notes.txt", "two");
    Ran::from(
        sandbox
            .command(&bench)
            .env("GITHUB_REF_NAME", "release")
            .output()
            .unwrap(),
    )
    .expect(0);

    let runs = sandbox.json(
        "query 'select commit, branch, dirty from runs order by time'",
        0,
    );
    assert_eq!(
        runs,
        json!([{"commit": commit, "branch": "main", "dirty": false}, {"commit": commit, "branch": "release", "dirty": true}])
    );
}

#[test]
fn a_detached_checkout_is_on_a_branch_only_at_its_tip() {
    let sandbox = Sandbox::new();
    let (old, new) = (sandbox.commit("Old"), sandbox.commit("New"));
    let filed = |commit: &str, variables: &[(&str, &str)]| {
        sandbox.git(&format!("checkout --quiet --detach {commit}"));
        let bench = format!("bench linucb --engine cpu --quick --replicates 1 {BRIEFLY}");
        let mut command = sandbox.command(&bench);
        Ran::from(command.envs(variables.iter().copied()).output().unwrap()).expect(0);
        let last = "query 'select branch from runs order by time desc limit 1'";
        sandbox.json(last, 0)[0]["branch"].clone()
    };
    let detached = "a detached HEAD";
    sandbox.git("branch another");
    assert_eq!(filed(&new, &[]), "main");
    // A remote that has not been pushed to is behind, and its tip is an old commit.
    sandbox.git(&format!("update-ref refs/remotes/origin/main {old}"));
    assert_eq!(filed(&old, &[]), detached);

    let job = |commit| [("GITHUB_REF_NAME", "main"), ("GITHUB_SHA", commit)];
    assert_eq!(filed(&old, &job(new.as_str())), detached);
    assert_eq!(filed(&old, &job(old.as_str())), "main");

    sandbox.git("branch --delete --force main");
    assert_eq!(filed(&old, &[]), "main");
}

#[test]
fn every_command_has_help_with_an_example() {
    let sandbox = Sandbox::new();
    let help = sandbox.run("--help").expect(0).stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(commands.len() > 15, "{help}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        assert_mentions(
            &sandbox.run(&format!("{command} --help")).expect(0).stdout,
            &["Example"],
        );
    }
    assert_mentions(
        &sandbox.run("completions zsh").expect(0).stdout,
        &["#compdef benchlab", "--suite"],
    );
}

#[test]
fn pipes_get_no_colour_and_a_closed_one_is_no_error() {
    let sandbox = Sandbox::new();
    let listed = sandbox.run("list").expect(0).stdout;
    assert_mentions(&listed, &["linucb", "squeezenet", "batch=2048"]);
    assert!(!listed.contains('\u{1b}'));

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = Ran::from(
        sandbox
            .command("list")
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap(),
    );
    assert_eq!(ran.expect(0).stderr, "");
}

#[test]
fn models_with_one_file_name_are_different_workloads() {
    let sandbox = Sandbox::new();
    let model = include_bytes!("../../../benches/suite/examples/reduce.onnx");
    for owner in ["alpha", "beta"] {
        sandbox.write(&format!("{owner}/onnx/model.onnx"), model);
    }
    let listed = sandbox.json("list alpha/onnx/model.onnx beta/onnx/model.onnx", 0);
    let workloads = listed["workloads"].as_array().unwrap();
    let names: Vec<_> = workloads.iter().map(|one| &one["name"]).collect();
    assert_eq!(names, ["alpha-onnx", "beta-onnx"]);
}
