//! How a host gets its runner: sent, installed or built, into a cache that hosts may share.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::servers::Sshd;
use crate::support::{BRIEFLY, Ran, Sandbox, assert_mentions, text};

/// Measures on hosts of these names, which all have `cache`.
fn bench(sandbox: &Sandbox, sshd: &Sshd, hosts: &[&str], cache: &str, code: i32) -> Vec<Value> {
    let entry = sshd.entry("lab", &sandbox.beside(cache));
    let entries = hosts.iter().map(|host| format!("[host.{host}]\n{entry}"));
    sandbox.write("benchlab.toml", entries.collect::<String>());
    let line = format!("bench linucb --engine cpu --host all --quick {BRIEFLY}");
    let result = sandbox.json(&line, code);
    result["cases"].as_array().unwrap().clone()
}

fn runners(cache: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(cache.join("runners")).into_iter();
    let files = entries.flatten().filter(|entry| entry.path().is_file());
    files.map(walkdir::DirEntry::into_path).collect()
}

#[test]
fn a_late_upload_leaves_the_runner_that_another_host_is_using() {
    let sandbox = Sandbox::new();
    let Some(sshd) = Sshd::start(&sandbox) else {
        return;
    };
    // Both uploads begin, and the second ends only once the first is in place.
    let cache = sandbox.beside("shared");
    let first_inode = format!(
        "stat -c %i $(find {} -name benchlab-runner) > inode",
        cache.display()
    );
    sshd.install(
        "cat",
        &format!(
            "cd {}\nif mkdir first; then until test -e inode; do sleep 0.01; done\n\
             else until {first_inode}; do sleep 0.01; done; fi 2> /dev/null\nexec /bin/cat",
            sandbox.beside("").display()
        ),
    );

    let cases = bench(&sandbox, &sshd, &["one", "two"], "shared", 0);

    assert_eq!([&cases[0]["status"], &cases[1]["status"]], ["measured"; 2]);
    let inode = |runner: &PathBuf| format!("{}\n", runner.metadata().unwrap().ino());
    assert_eq!(
        runners(&cache).iter().map(inode).collect::<Vec<_>>(),
        [fs::read_to_string(sandbox.beside("inode")).unwrap()]
    );
}

#[test]
fn hosts_behind_one_busy_server_all_get_their_turn() {
    let sandbox = Sandbox::new();
    let Some(mut sshd) = Sshd::start(&sandbox) else {
        return;
    };
    sshd.admit_one_at_a_time();
    sshd.install("cargo", "exit 1");
    let cases = bench(&sandbox, &sshd, &["a", "b", "c", "d"], "shared", 0);
    let statuses: Vec<_> = cases.iter().map(|case| &case["status"]).collect();
    assert_eq!(statuses, ["measured"; 4]);
}

#[test]
fn a_cache_named_by_a_relative_variable_gets_the_runner() {
    let sandbox = Sandbox::new();
    // With no `ssh` the scripts run here, and see our environment. No Slurm is asked.
    sandbox.write("benchlab.toml", "[host.queue]\nslurm = {}");
    let bin = sandbox.beside("bin");
    fs::create_dir(&bin).unwrap();
    symlink("/bin/false", bin.join("sbatch")).unwrap();
    let mut command = sandbox.command("bench linucb --engine cpu --host queue --format json");
    let path = std::env::var("PATH").unwrap();
    command.env("PATH", format!("{}:{path}", bin.display()));
    Ran::from(command.env("BENCHLAB_CACHE", "near").output().unwrap()).expect(1);
    assert_eq!(runners(&sandbox.project.join("near")).len(), 1);
}

#[test]
fn an_upload_cut_short_is_not_kept() {
    let sandbox = Sandbox::new();
    let Some(sshd) = Sshd::start(&sandbox) else {
        return;
    };
    // With so little missing, the program still starts.
    sshd.install("cat", "exec head -c -100");
    sshd.install("cargo", "exit 1");
    let cases = bench(&sandbox, &sshd, &["lab"], "remote", 1);
    assert_mentions(text(&cases[0]["reason"]), &["cut short"]);
    assert_eq!(runners(&sandbox.beside("remote")), [] as [PathBuf; 0]);
}

#[test]
fn a_host_of_another_kind_builds_a_runner_or_uses_an_installed_one() {
    let sandbox = Sandbox::new();
    let Some(sshd) = Sshd::start(&sandbox) else {
        return;
    };
    let Ok(runner) = std::env::var("BENCHLAB_RUNNER") else {
        return benchlab_record::skip::missing("BENCHLAB_RUNNER, which `cargo xtask test` sets");
    };
    bench(&sandbox, &sshd, &["alike"], "shared", 0);
    let on_mac = |cache, code| bench(&sandbox, &sshd, &["mac"], cache, code).remove(0);
    sshd.install("uname", "echo Darwin arm64");
    sshd.install("benchlab-runner", "echo benchlab-runner 0.0.0");
    sshd.install("cargo", "echo no compiler >&2; exit 1");
    assert_mentions(
        text(&on_mac("shared", 1)["reason"]),
        &["Darwin arm64", "no compiler", "cargo install --locked"],
    );

    let sources_arrived = "test -f Cargo.lock -a -f engines/wgpu/kernels/linucb.wgsl";
    let build = format!("mkdir -p ../target/release && cp '{runner}' ../target/release/");
    sshd.install("cargo", &format!("{sources_arrived} && {build}"));
    assert_eq!(on_mac("built", 0)["status"], "measured");

    sshd.install("cargo", "exit 1");
    sshd.install("benchlab-runner", &format!("exec '{runner}' \"$@\""));
    assert_eq!(on_mac("installed", 0)["status"], "measured");
}

#[test]
fn a_host_keeps_to_its_own_limit_and_its_cache_can_be_cleared_from_here() {
    let sandbox = Sandbox::new();
    let Some(sshd) = Sshd::start(&sandbox) else {
        return;
    };
    let cache = sandbox.beside("remote");
    let entry = sshd.entry("lab", &cache);
    sandbox.write(
        "benchlab.toml",
        format!("[host.far]\n{entry}cache-limit = '1 kB'"),
    );
    let old_runner = cache.join("runners/Linux-any/0123456789abcdef");
    let old_file = cache.join("blobs/0123456789abcdef");
    for folder in [&old_runner, &old_file] {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("content"), [0; 2000]).unwrap();
    }
    let shown = sandbox.run("cache --host far").expect(0).stdout;
    assert_mentions(&shown, &["far: ", "limit of 1.00 kB", "blobs"]);

    sandbox.json(
        &format!("bench linucb --engine cpu --host far --quick {BRIEFLY}"),
        0,
    );
    assert!(!old_runner.exists() && !old_file.exists());
    assert_eq!(runners(&cache).len(), 1);
    let answers = || fs::read_dir(cache.join("answers")).unwrap().count();
    assert_eq!(answers(), 1);
    sandbox.run("cache clear --host far").expect(0);
    assert_eq!(answers(), 0);
}
