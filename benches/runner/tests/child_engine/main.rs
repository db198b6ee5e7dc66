//! An engine in another process, through the real runner: honest, lying, crashing and hanging.

use std::fs::{self, File};
use std::io::BufReader;
use std::process::Command;

use benchlab_record::{Part, Status, metric, skip};

const LENGTH: usize = 4096;
const SHADER: &str = "@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64) fn k(@builtin(global_invocation_id) id: vec3<u32>) {
    y[id.x] = 2.0 * x[id.x];
}";

/// A `.npy` file of the numbers from 1 to `LENGTH`, each multiplied by `factor`.
fn ramp(factor: f32) -> Vec<u8> {
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({LENGTH},), }}");
    let mut file = b"\x93NUMPY\x01\x00\x76\x00".to_vec();
    file.extend(format!("{header:117}\n").bytes());
    file.extend((1..=LENGTH).flat_map(|value| (value as f32 * factor).to_le_bytes()));
    file
}

/// Only an optimised runner times, and it is the one that `cargo xtask test` names.
fn bench(fault: &str) -> Option<Part> {
    let runner = std::env::var_os("BENCHLAB_RUNNER");
    let has_python = Command::new("python3").arg("--version").output().is_ok();
    let Some(runner) = runner.filter(|_| has_python) else {
        skip::missing("python3, and BENCHLAB_RUNNER, which `cargo xtask test` sets");
        return None;
    };
    let timeout = if fault == "hang" { 1 } else { 120 };
    let workload = format!(
        "name = 'w'\nkind = 'kernel'\nengines = ['scripted-child']\ntimeout = '{timeout} s'
        wgsl = 'k.wgsl'\nentry = 'k'\nthreads = {LENGTH}
        [[buffer]]\nname = 'x'\nfile = 'x.npy'
        [[buffer]]\nname = 'y'\ndtype = 'f32'\nlen = {LENGTH}\noutput = true\nexpect = 'y.npy'"
    );
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("w.toml"), workload).unwrap();
    fs::write(path("k.wgsl"), SHADER).unwrap();
    fs::write(path("x.npy"), ramp(1.0)).unwrap();
    fs::write(path("y.npy"), ramp(2.0)).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/child_engine/double.py");
    let output = Command::new(runner)
        .current_dir(&folder)
        .envs([
            ("BENCHLAB_CACHE", "cache"),
            ("BENCHLAB_LOCKS", "."),
            ("BENCHLAB_SCRIPTED", "child"),
            ("BENCHLAB_SCRIPTED_CHILD", script),
            ("LAB_VERSION", benchlab_measure::VERSION),
            ("FAULT", fault),
        ])
        .args(["bench", "w.toml", "--replicates=2", "--record=record.jsonl"])
        .output()
        .unwrap();
    let record = File::open(path("record.jsonl")).unwrap_or_else(|_| panic!("{output:?}"));
    Some(Part::read(BufReader::new(record)).unwrap())
}

#[test]
fn an_honest_child_is_checked_and_timed_and_the_memory_is_its_own() {
    let Some(part) = bench("heavy") else { return };
    let case = part.summaries().remove(0);
    assert_eq!(case.status, Status::Measured, "{:?}", case.reason);
    assert_eq!(case.evidence.details["language"], "python");
    let value = |name: &str| case.metrics[name].value;
    assert!(value(metric::LATENCY) > 0.0);
    // The child allocates 200 MB as it loads, and the worker allocates next to nothing.
    assert!(value(metric::PEAK_MEMORY) - value("memory-before") > 190e6);
}

#[test]
fn a_faulty_child_fails_its_case_and_has_no_number() {
    for (fault, status, words) in [
        ("understates", Status::Wrong, "by the runner's clock"),
        ("overstates", Status::Wrong, "by the runner's clock"),
        ("miscounts", Status::Wrong, "0 samples when asked for 1"),
        ("wrong", Status::Wrong, "`y`"),
        ("truncates", Status::Crashed, "their shapes need 16384"),
        ("crash", Status::Crashed, "last words"),
        ("old", Status::Unavailable, "is version 0.0.0"),
    ] {
        let Some(part) = bench(fault) else { return };
        let case = part.summaries().remove(0);
        let reason = case.reason.unwrap_or_default();
        assert_eq!(case.status, status, "{fault}: {reason}");
        assert!(reason.contains(words), "{fault}: {reason}");
        assert!(!case.metrics.contains_key(metric::LATENCY), "{fault}");
    }
}

#[test]
fn a_child_that_hangs_is_killed_at_the_deadline() {
    let Some(part) = bench("hang") else { return };
    let case = part.summaries().remove(0);
    let reason = case.reason.unwrap_or_default();
    assert_eq!(case.status, Status::TimedOut, "{reason}");
    let (_, pid) = reason.split_once("last words of process ").unwrap();
    // It may linger as a zombie, which has no command line.
    let is_gone = || {
        fs::read(format!("/proc/{pid}/cmdline"))
            .unwrap_or_default()
            .is_empty()
    };
    let ends = (0..1000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        is_gone()
    });
    assert!(ends, "process {pid} survived");
}
