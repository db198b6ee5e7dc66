//! Deadlines, caches and references, through the runner alone and its scripted engines.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// A run that takes longer is waiting for the wrong deadline.
const PATIENCE: Duration = Duration::from_secs(300);
const LINUCB: &str = "kind = 'linucb'\n";
/// It has one integer output, and is for the scripted engines only.
const KERNEL: &str = "kind = 'kernel'
engines = ['scripted-idle', 'scripted-endless']
wgsl = 'k.wgsl'
cuda = 'k.cu'
entry = 'k'
threads = 8
sweep = []
";
const SHADER: &str = "@group(0) @binding(0) var<storage, read_write> y: array<u32>;
@compute @workgroup_size(8) fn k() { y[0] = 1u; }";
const OUTPUT: &str = "[[buffer]]\nname = 'y'\ndtype = 'u32'\nlen = 8\noutput = true\n";

struct Bench(TempDir);

impl Bench {
    fn new(workload: &str) -> Self {
        let bench = Self(tempfile::tempdir().unwrap());
        bench.write("w.toml", &format!("name = 'w'\n{workload}"));
        bench.write("k.wgsl", SHADER);
        bench.write("k.cu", "");
        bench
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// What it printed of its one case.
    fn verify(&self, script: &str, arguments: &[&str]) -> String {
        let mut runner = Command::new(env!("CARGO_BIN_EXE_benchlab-runner"))
            .current_dir(self.0.path())
            .env("BENCHLAB_CACHE", "cache")
            .env("BENCHLAB_LOCKS", ".")
            .env("BENCHLAB_SCRIPTED", format!("{script},endless"))
            .args(["verify", "w.toml", &format!("--engine=scripted-{script}")])
            .args(arguments)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let start = Instant::now();
        while runner.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(50));
        }
        runner.kill().unwrap();
        let output = runner.wait_with_output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    #[track_caller]
    fn assert_says(&self, script: &str, arguments: &[&str], words: &str) {
        let printed = self.verify(script, arguments);
        assert!(printed.contains(words), "{printed}");
    }
}

#[test]
fn each_call_has_its_own_deadline() {
    let bench = Bench::new(&format!("{LINUCB}timeout = '1.9 s'"));
    bench.assert_says("sluggish", &["--iterations=2"], "  verified");
}

#[test]
fn a_thread_that_is_still_loading_keeps_the_deadline_for_loading() {
    let bench = Bench::new(&format!("{LINUCB}timeout = '1 s'"));
    bench.assert_says("loads-slower", &["--threads=2"], "  verified");
}

#[test]
fn threads_that_agree_on_a_wrong_answer_are_not_verified() {
    Bench::new(LINUCB).assert_says("right-once", &[], "  wrong");
}

#[test]
fn hosts_that_share_a_cache_folder_keep_their_engine_caches_apart() {
    let bench = Bench::new(LINUCB);
    for host in ["one", "two", "one"] {
        bench.assert_says("honest", &["--host-name", host], "  verified");
    }
    let caches = bench.0.path().join("cache/engines").read_dir().unwrap();
    assert_eq!(caches.count(), 2);
}

#[test]
fn an_endless_reference_gets_the_deadline_of_a_call() {
    let deadlines = "timeout = '1 s'\nload-timeout = '1440 min'\n";
    let bench = Bench::new(&format!("{KERNEL}{deadlines}{OUTPUT}"));
    bench.assert_says("idle", &[], "of 1 case.");
}

#[test]
fn a_broken_source_is_never_the_reference() {
    let bench = Bench::new(&format!("{KERNEL}timeout = '1440 min'\n{OUTPUT}"));
    bench.write("k.wgsl", "fn (");
    bench.assert_says("idle", &[], "of 1 case.");
}

#[test]
fn integers_that_a_kernel_leaves_out_do_not_agree_with_themselves() {
    let bench = Bench::new(&format!("{KERNEL}timeout = '1 s'\n{OUTPUT}"));
    let words = "wrong: 8 of 8 elements of output `y` were never written";
    bench.assert_says("idle", &[], words);
}
