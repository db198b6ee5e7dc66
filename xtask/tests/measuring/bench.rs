//! The main job: measure, store, and print the gate table.

use std::process::Command;

use benchlab_record::skip;
use serde_json::json;

use crate::support::{BRIEFLY, Ran, Sandbox, assert_mentions, case, gate, text};

#[test]
fn a_run_is_checked_gated_and_stored_with_every_lifecycle() {
    let sandbox = Sandbox::new();
    let result = sandbox.json(&format!("bench linucb --engine cpu {BRIEFLY}"), 0);

    let measured = case(&result, "linucb/batch=2048@cpu");
    assert_eq!(result["verdict"], "pass");
    assert_eq!(
        [&measured["status"], &measured["checked"], &measured["host"]],
        ["measured", "reference", "here"]
    );
    assert_eq!(measured["axes"], json!({"batch": 2048}));
    for (metric, unit, replicates) in [
        ("latency", "ns", 5),
        ("latency.cold", "ns", 5),
        ("creation-time.cold", "ns", 5),
        ("latency.first-use", "ns", 1),
        ("throughput", "states/s", 5),
        ("peak-memory", "bytes", 1),
    ] {
        let found = &measured["metrics"][metric];
        assert_eq!(
            (
                text(&found["unit"]),
                found["replicates"].as_array().unwrap().len()
            ),
            (unit, replicates),
            "{metric}"
        );
    }
    assert!(measured["metrics"]["device-time"].is_null());
    assert_mentions(
        text(&measured["absent"]["device-time"]),
        &["no device clock"],
    );
    for name in ["parity", "determinism", "buffer-memory"] {
        assert_eq!(gate(&result, "@cpu", name)["verdict"], "pass", "{name}");
    }
    let stored = sandbox.json(
        "query \"select value from points where metric = 'latency'\"",
        0,
    );
    assert_eq!(
        stored,
        json!([{"value": measured["metrics"]["latency"]["value"]}])
    );
}

#[test]
fn counts_can_be_set_and_first_use_left_unreported() {
    let result = Sandbox::new().json(
        &format!("bench linucb --engine cpu --replicates 2 --first-use 0 --memory 0 {BRIEFLY}"),
        0,
    );
    let metrics = &case(&result, "@cpu")["metrics"];
    assert_eq!(
        metrics["latency.cold"]["replicates"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert!(metrics["latency.first-use"].is_null() && metrics["peak-memory"].is_null());
}

#[test]
fn a_software_adapter_is_named_and_passes_no_gpu_budget() {
    let sandbox = Sandbox::new();
    if !sandbox.has("wgpu") {
        return;
    }
    let result = sandbox.json(&format!("bench linucb --engine wgpu --quick {BRIEFLY}"), 0);
    if case(&result, "@wgpu")["device_kind"] == "software" {
        assert_eq!(gate(&result, "@wgpu", "device-time")["verdict"], "skipped");
        sandbox
            .run(&format!(
                "bench linucb --engine wgpu --require wgpu --quick {BRIEFLY}"
            ))
            .expect(1);
    }
}

#[test]
fn a_broken_budget_fails_only_the_cases_that_it_names() {
    let sandbox = Sandbox::new();
    let budget = "[[gate]]\nmetric = 'buffer-memory'\nmax = '1 KiB'\nwhen = { engine = 'cpu', batch = 4096 }";
    sandbox.write(
        "small.toml",
        format!("name = 'small'\nkind = 'linucb'\n[axes]\nbatch = [512, 4096]\n{budget}"),
    );
    let result = sandbox.json(
        &format!("bench small.toml --engine cpu --quick {BRIEFLY}"),
        1,
    );
    assert_eq!(
        [
            &result["verdict"],
            &gate(&result, "", "buffer-memory")["case"]
        ],
        ["fail", "small/batch=4096@cpu"]
    );
}

#[test]
fn a_missing_engine_fails_the_run_only_when_it_was_named() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "two.toml",
        "name = 'two'\nkind = 'linucb'\nengines = ['cpu', 'scripted-missing']",
    );
    let [table, details] = ["", "--details"].map(|more| {
        let mut unnamed = sandbox.command(&format!("bench two.toml --quick {BRIEFLY} {more}"));
        let output = unnamed.env("BENCHLAB_SCRIPTED", "missing").output();
        Ran::from(output.unwrap()).expect(0).stdout
    });
    assert_mentions(
        &table,
        &["unavailable: scripted-missing; `benchlab doctor`"],
    );
    assert_mentions(
        &details,
        &["the scripted driver is gone", "write another script"],
    );
    assert!(
        table.lines().all(|line| line.chars().count() <= 100),
        "{table}"
    );

    let named = sandbox.json("bench two.toml --quick --engine scripted-missing", 1);
    assert_eq!(case(&named, "missing")["status"], "unavailable");
}

#[test]
fn shards_split_a_suite_with_nothing_lost_or_repeated() {
    let sandbox = Sandbox::new();
    let ids = |shard: &str| {
        let ran = sandbox.run(&format!("verify linucb --engine cpu --set batch=1,2,3,4,5,6,7,8 --iterations 2 --format json {shard}"));
        let ids = ran.json(0)["cases"]
            .as_array()
            .unwrap()
            .iter()
            .map(|case| text(&case["id"]).to_owned())
            .collect::<Vec<_>>();
        assert!(!ids.is_empty());
        ids
    };
    let mut both = [ids("--shard 1/2"), ids("--shard 2/2")].concat();
    both.sort();
    assert_eq!(both, ids(""));
}

#[test]
fn a_model_file_needs_no_other_file_and_is_checked_in_both_precisions() {
    let sandbox = Sandbox::new();
    let Some(model) = skip::shared("models/mnist.onnx").filter(|_| sandbox.has("ort-cpu")) else {
        return;
    };
    let result = sandbox.json(
        &format!(
            "bench '{}' --engine ort-cpu --set precision=f32,f16 --quick {BRIEFLY}",
            model.display()
        ),
        0,
    );
    for precision in ["f32", "f16"] {
        let measured = case(&result, precision);
        assert_eq!(
            [&measured["status"], &measured["checked"]],
            ["measured", "reference"]
        );
    }
    assert!(case(&result, "f16")["worst_error"].as_f64() > Some(0.0));
}

#[test]
fn a_runner_alone_writes_a_record_that_imports() {
    let sandbox = Sandbox::new();
    let Some(runner) = std::env::var_os("BENCHLAB_RUNNER") else {
        return skip::missing("BENCHLAB_RUNNER, which `cargo xtask test` sets");
    };
    let mut alone = Command::new(runner);
    alone
        .args([
            "bench",
            "linucb",
            "--engine=cpu",
            "--host-name=gpu-box",
            "--record=out.jsonl",
            BRIEFLY,
        ])
        .current_dir(&sandbox.project);
    alone
        .env("BENCHLAB_CACHE", sandbox.beside("cache"))
        .env("BENCHLAB_LOCKS", sandbox.beside("locks"));
    assert_mentions(
        &Ran::from(alone.output().unwrap()).expect(0).stdout,
        &["linucb/batch=2048", "PASS. Results for 1 of 1 case."],
    );
    Ran::from(alone.output().unwrap()).expect(2);

    sandbox.run("import out.jsonl").expect(0);
    assert_eq!(case(&sandbox.json("gate", 0), "@cpu")["host"], "gpu-box");
}

#[test]
fn doctor_checks_each_engine_and_gives_remedies() {
    let diagnosis = Sandbox::new().json("doctor --engine cpu,scripted-zeros,scripted-missing", 1);
    let state = |engine: &str| {
        crate::support::only(&diagnosis, "engines", |state| state["engine"] == engine).clone()
    };
    assert_eq!(
        [&state("cpu")["status"], &state("scripted-zeros")["status"]],
        ["measured", "wrong"]
    );
    assert_mentions(
        text(&state("scripted-missing")["reason"]),
        &["write another script"],
    );
    assert_eq!(diagnosis["clocks"][0]["engine"], "cpu");
}

#[test]
fn a_run_is_the_newest_though_the_clock_was_set_back() {
    let sandbox = Sandbox::new();
    let bench = format!("bench linucb --engine cpu --quick {BRIEFLY} --record records");
    sandbox.run(&bench).expect(0);
    let mut files = std::fs::read_dir(sandbox.project.join("records")).unwrap();
    let record = std::fs::read(files.next().unwrap().unwrap().path()).unwrap();
    let mut part = benchlab_record::Part::read(record.as_slice()).unwrap();
    part.header.run.id = "ahead".into();
    part.header.run.time += jiff::SignedDuration::from_hours(2);
    let mut record = Vec::new();
    part.write(&mut record).unwrap();
    sandbox.write("ahead.jsonl", record);
    sandbox.run("import ahead.jsonl").expect(0);
    let newest = sandbox.json(&bench, 0);
    assert_eq!(sandbox.json("gate", 0)["runs"], newest["runs"]);
}

#[test]
fn one_host_under_two_names_is_refused() {
    let ran = Sandbox::new().run("bench linucb --engine cpu --quick --host local,here");
    assert_mentions(&ran.expect(2).stderr, &["both be filed as `here`"]);
}

#[test]
fn a_transformer_with_a_few_nodes_on_the_cpu_is_timed_and_marked() {
    let sandbox = Sandbox::new();
    let Some(model) = skip::shared("models/tiny-bert.onnx") else {
        return;
    };
    if !sandbox.has("ort-webgpu") {
        return;
    }
    sandbox.write("bert.onnx", std::fs::read(model).unwrap());
    let line = "bench bert.onnx --engine ort-webgpu --replicates 1 --first-use 0 --memory 0";
    let table = sandbox.run(line).expect(0).stdout;
    assert_mentions(&table, &["s †", "some nodes ran elsewhere"]);
}
