//! The project's `build` command, and files that change before a run is resumed.
#![cfg(unix)]

use std::fs;

use crate::support::{BRIEFLY, Sandbox, assert_mentions, case};

fn workload(batch: u32) -> String {
    format!("name = 'made'\nkind = 'linucb'\n[axes]\nbatch = {batch}\n")
}

fn project(build: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let settings = format!("workloads = ['made.toml']\nbuild = '{build}'\n");
    sandbox.write("benchlab.toml", settings);
    sandbox.write("made.toml", workload(8));
    sandbox.write("recipe", workload(16));
    sandbox
}

#[test]
fn what_is_measured_is_built_first_unless_that_is_declined() {
    let bench = format!("bench --quick {BRIEFLY}");
    for command in [&bench, "verify"] {
        let sandbox = project("cp recipe made.toml && echo built");
        for (option, batch) in [("--no-build", 8), ("", 16)] {
            let result = sandbox.json(&format!("{command} --engine cpu {option}"), 0);
            assert_eq!(case(&result, "made")["axes"]["batch"], batch);
        }
    }
}

#[test]
fn a_failed_build_measures_nothing() {
    let sandbox = project("exit 3");
    for line in ["bench", "verify", "load", "compare made made"] {
        let ran = sandbox.run(line).expect(2);
        assert_mentions(&ran.stderr, &["does not build", "`exit 3`"]);
    }
    let nightly = "nightly --store kept measure --host-name here --records out";
    let more = format!("-- --engine cpu --quick {BRIEFLY}");
    sandbox.run(&format!("{nightly} {more}")).expect(1);
    assert!(!sandbox.project.join("out").exists());
    sandbox
        .run(&format!("{nightly} --no-build {more}"))
        .expect(0);
}

#[test]
fn a_build_may_call_benchlab() {
    let benchlab = env!("CARGO_BIN_EXE_benchlab");
    let sandbox = project(&format!("mkdir once && \"{benchlab}\" verify --engine cpu"));
    sandbox.run("verify --engine cpu").expect(0);
}

#[test]
fn resume_refuses_while_any_file_of_a_case_differs() {
    let sandbox = Sandbox::new();
    let dies = r#"[ "$1" = plan ] && exit 1"#;
    let Some(runner) = sandbox.runner_after(dies) else {
        return;
    };
    let kernel =
        "name = 'k'\nkind = 'kernel'\nwgsl = 'k.wgsl'\ncuda = 'k.cu'\nentry = 'k'\nthreads = 1
        [[buffer]]\nname = 'y'\ndtype = 'f32'\nlen = 1\noutput = true\n";
    let files = [
        ("k.toml", kernel, "the workload `k`"),
        ("k.wgsl", "", "k.wgsl"),
        ("k.cu", "#include \"k.h\"\n", "k.cu"),
        ("k.h", "", "k.h"),
    ];
    for (name, text, _) in files {
        sandbox.write(name, text);
    }
    sandbox.run_with("bench k.toml", &runner).expect(1);
    for (name, text, named) in files {
        sandbox.write(name, format!("{text}\n"));
        let ran = sandbox.run_with("bench --resume", &runner).expect(2);
        assert_mentions(&ran.stderr, &[&format!("{named} has changed")]);
        fs::remove_file(sandbox.project.join(name)).unwrap();
        sandbox.run_with("bench --resume", &runner).expect(2);
        sandbox.write(name, text);
    }
    let ran = sandbox.run_with("bench --resume", &runner).expect(1);
    assert_mentions(&ran.stderr, &["resuming run"]);
}
