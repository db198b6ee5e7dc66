//! The cache's limit, and the command that shows and clears it.
#![cfg(unix)]

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use crate::support::{Ran, Sandbox, assert_mentions, signal, wait_until};

fn answers(sandbox: &Sandbox) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(sandbox.beside("cache/answers"))
        .into_iter()
        .flatten();
    let whole = entries
        .flatten()
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    whole.map(|entry| entry.path()).collect()
}

/// Returns the answers that are new.
fn verify(sandbox: &Sandbox, batch: u32, limit: &str) -> BTreeSet<PathBuf> {
    let before = answers(sandbox);
    let line = format!("verify linucb --engine cpu --set batch={batch} --iterations 2 --threads 1");
    let ran = sandbox
        .command(&line)
        .env("BENCHLAB_CACHE_LIMIT", limit)
        .output();
    Ran::from(ran.unwrap()).expect(0);
    &answers(sandbox) - &before
}

#[test]
fn what_was_used_longest_ago_goes_first() {
    let sandbox = Sandbox::new();
    let [first, _] = [1000, 1001].map(|batch| verify(&sandbox, batch, ""));
    assert_eq!(verify(&sandbox, 1000, ""), BTreeSet::new());
    let files = walkdir::WalkDir::new(sandbox.beside("cache/answers"))
        .into_iter()
        .flatten();
    let files = files.filter(|file| file.file_type().is_file());
    let of_two: u64 = files.map(|file| file.metadata().unwrap().len()).sum();

    let third = verify(&sandbox, 1002, &format!("{} B", of_two * 5 / 4));
    assert_eq!(answers(&sandbox), &first | &third);
    // A run keeps its own, whatever the limit.
    assert_eq!(verify(&sandbox, 1003, "1 B"), answers(&sandbox));
    assert_eq!(answers(&sandbox).len(), 1);
}

#[test]
fn clearing_spares_what_is_in_use_and_what_is_not_ours() {
    let sandbox = Sandbox::new();
    let own = sandbox.beside("cache/models/my-own");
    let fetched = sandbox.beside("cache/downloads/model");
    for folder in [&own, &fetched] {
        fs::create_dir_all(folder).unwrap();
    }
    let [reused, idle] = [8, 32].map(|batch| verify(&sandbox, batch, ""));
    let running = sandbox.start("bench linucb --set batch=8,16 --engine scripted-hang");
    wait_until("both cases are ready", || {
        sandbox
            .journal()
            .matches(r#""engine":"scripted-hang""#)
            .count()
            == 2
    });
    let needed = &answers(&sandbox) - &idle;
    assert!(needed.is_superset(&reused) && needed.len() == 2);
    assert_mentions(
        &sandbox.run("cache").expect(0).stdout,
        &["answers", "limit of 10"],
    );
    assert_mentions(&sandbox.run("cache clear").expect(0).stdout, &["in use"]);
    assert_eq!(answers(&sandbox), needed);
    sandbox.run("cache clear --all").expect(1);
    assert!(fetched.exists());

    signal("TERM", running.id());
    Ran::from(running.wait_with_output().unwrap()).expect(1);
    sandbox.run("cache clear --all").expect(0);
    assert_eq!(answers(&sandbox), BTreeSet::new());
    assert!(own.exists() && !fetched.exists() && !sandbox.journal().is_empty());
}

#[test]
fn a_limit_that_is_no_size_is_refused() {
    let sandbox = Sandbox::new();
    for line in ["cache", "verify linucb"] {
        let ran = sandbox
            .command(line)
            .env("BENCHLAB_CACHE_LIMIT", "20")
            .output();
        assert_mentions(
            &Ran::from(ran.unwrap()).expect(2).stderr,
            &["BENCHLAB_CACHE_LIMIT", "20 GB"],
        );
    }
}
