//! `bench`, `compare` and the runner alone give the same verdict on the same fault.

use std::collections::BTreeSet;
use std::process::Command;

use benchlab_record::skip;
use serde_json::Value;

use crate::support::{BRIEFLY, Ran, Sandbox, assert_mentions, gate, text};

const WORKLOAD: &str = "name = 'w'\nkind = 'linucb'\n[axes]\nthreads = 1\nbatch = 2048\n";
const TIGHT_BUDGET: &str = "[[gate]]\nmetric = 'latency'\nmax = '1 ns'\n";
/// No ratio fails under it, so only the other gates decide.
const ANY_RATIO: &str = "--least-change 100000 --max-time 1ms";

fn failed_gates(result: &Value) -> BTreeSet<&str> {
    let gates = result["gates"].as_array().unwrap().iter();
    let failed = gates.filter(|gate| gate["verdict"] == "fail");
    failed.map(|gate| text(&gate["gate"])).collect()
}

/// Checks `bench`, a fresh comparison and a comparison of the stored run with itself.
#[track_caller]
fn assert_all_fail(sandbox: &Sandbox, options: &str, expected: &[&str]) {
    let bench = sandbox.json(&format!("bench w.toml {options} {BRIEFLY}"), 1);
    let run = text(&bench["runs"][0]);
    let compare = |sides: &str| sandbox.json(&format!("compare {sides} {options} {ANY_RATIO}"), 1);
    let (fresh, stored) = (
        compare("w.toml w.toml"),
        compare(&format!("run:{run} run:{run}")),
    );
    for result in [&bench, &fresh, &stored] {
        let expected = expected.iter().copied().collect();
        assert_eq!(failed_gates(result), expected, "{result:#}");
    }
}

fn alone(sandbox: &Sandbox, script: &str, options: &[&str]) -> Option<Ran> {
    let Some(runner) = std::env::var_os("BENCHLAB_RUNNER") else {
        skip::missing("BENCHLAB_RUNNER, which `cargo xtask test` sets");
        return None;
    };
    let mut command = Command::new(runner);
    command
        .args(["bench", "w.toml", BRIEFLY])
        .arg(format!("--engine=scripted-{script}"))
        .args(options)
        .current_dir(&sandbox.project)
        .env("BENCHLAB_SCRIPTED", script)
        .env("BENCHLAB_CACHE", sandbox.beside("cache"))
        .env("BENCHLAB_LOCKS", sandbox.beside("locks"));
    Some(command.output().unwrap().into())
}

#[test]
fn each_fault_fails_the_same_gates_everywhere() {
    for (script, budget, gates) in [
        ("wanders", "", &["determinism"][..]),
        ("zeros", "", &["parity", "asked-for"]),
        ("missing", "", &["asked-for"]),
        ("honest", TIGHT_BUDGET, &["latency"]),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("w.toml", [WORKLOAD, budget].concat());
        assert_all_fail(&sandbox, &format!("--engine scripted-{script}"), gates);
        if let Some(ran) = alone(&sandbox, script, &[]) {
            assert_mentions(&ran.expect(1).stdout, &[gates, &["FAIL."]].concat());
        }
    }
}

#[test]
fn a_required_engine_that_ran_only_in_software_fails_a_comparison() {
    let sandbox = Sandbox::new();
    if !sandbox.has("wgpu") {
        return;
    }
    sandbox.write("w.toml", "name = 'w'\nkind = 'linucb'\n[axes]\nbatch = 64");
    let options = "--engine wgpu --host lab";
    sandbox.write("benchlab.toml", "[host.lab]");
    let free = sandbox.json(&format!("bench w.toml --quick {options} {BRIEFLY}"), 0);
    if free["cases"][0]["device_kind"] == "software" {
        sandbox.write("benchlab.toml", "[host.lab]\nrequire = ['wgpu']");
        assert_all_fail(&sandbox, options, &["asked-for"]);
    }
}

#[test]
fn a_comparison_holds_only_the_second_side_to_the_budgets_that_it_measures() {
    let sandbox = Sandbox::new();
    let memory = "[[gate]]\nmetric = 'peak-memory'\nmax = '1 B'\n";
    sandbox.write("old.toml", [WORKLOAD, TIGHT_BUDGET].concat());
    sandbox.write("new.toml", [WORKLOAD, memory].concat());
    let options = format!("--engine cpu --strict {ANY_RATIO}");

    let mended = sandbox.json(&format!("compare old.toml new.toml {options}"), 0);
    assert_eq!(gate(&mended, "w", "peak-memory")["verdict"], "skipped");
    let broken = sandbox.run(&format!("compare new.toml old.toml {options}"));
    assert_mentions(&broken.expect(1).stdout, &["against a budget of at most"]);
}

#[test]
fn the_runner_alone_can_leave_budgets_to_the_history() {
    let sandbox = Sandbox::new();
    sandbox.write("w.toml", [WORKLOAD, TIGHT_BUDGET].concat());
    if let Some(ran) = alone(&sandbox, "honest", &["--no-budgets", "--record=out.jsonl"]) {
        ran.expect(0);
        sandbox.run("import out.jsonl");
        assert_eq!(failed_gates(&sandbox.json("gate", 1)), ["latency"].into());
    }
}

#[test]
fn a_shader_that_does_not_translate_is_no_pass() {
    let sandbox = Sandbox::new();
    let shader = "enable wgpu_f64;
        @group(0) @binding(0) var<storage, read_write> y: array<f64>;
        @compute @workgroup_size(8) fn k() { y[0] = y[1]; }";
    sandbox.write("double.wgsl", shader);
    let result = sandbox.json("verify double.wgsl --strict", 1);
    let translation = gate(&result, "double", "shader-translation");
    assert_eq!(translation["verdict"], "inconclusive");
    assert_mentions(text(&translation["detail"]), &["not translate to MSL"]);
}
