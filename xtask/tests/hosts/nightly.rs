//! The workflows that `init --ci` writes, linted and then run by their own commands.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{BRIEFLY, Ran, Sandbox, assert_mentions, tool};

const WORKFLOWS: &str = ".github/workflows";

/// A checkout as CI makes one, with a temporary folder that does not outlive the job.
struct Job<'a> {
    sandbox: &'a Sandbox,
    name: String,
}

impl<'a> Job<'a> {
    fn new(sandbox: &'a Sandbox, name: &str) -> Self {
        let job = Self {
            sandbox,
            name: name.to_owned(),
        };
        sandbox.git(&format!(
            "clone --quiet '{}' '{}'",
            sandbox.beside("origin.git").display(),
            job.path("checkout").display()
        ));
        sandbox.git(&format!(
            "-C '{}' checkout --quiet --detach",
            job.path("checkout").display()
        ));
        job
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.sandbox.beside(&self.name).join(name)
    }

    /// Runs the workflow's line that has `start`, after `edit` has filled in what GitHub would.
    fn run(&self, file: &str, start: &str, edit: impl Fn(&str) -> String) -> Ran {
        let workflow =
            fs::read_to_string(self.path("checkout").join(WORKFLOWS).join(file)).unwrap();
        let line = workflow
            .lines()
            .filter_map(|line| line.trim().strip_prefix("run: "))
            .find(|line| line.starts_with(start))
            .unwrap();
        let program = Path::new(env!("CARGO_BIN_EXE_benchlab"));
        let mut shell = Command::new("sh");
        for (name, value) in self.sandbox.command("").get_envs() {
            value
                .map(|value| _ = shell.env(name, value))
                .unwrap_or_else(|| _ = shell.env_remove(name));
        }
        shell.env(
            "PATH",
            format!(
                "{}:{}",
                program.parent().unwrap().display(),
                std::env::var("PATH").unwrap()
            ),
        );
        shell
            .env("GITHUB_ACTIONS", "true")
            .env("GITHUB_REF_NAME", "main")
            .env("BENCHLAB_STORE", "");
        shell
            .env("RUNNER_TEMP", self.path(""))
            .env("GITHUB_STEP_SUMMARY", self.path("summary.md"));
        shell
            .args(["-c", &edit(line)])
            .current_dir(self.path("checkout"))
            .output()
            .unwrap()
            .into()
    }

    fn summary(&self) -> String {
        fs::read_to_string(self.path("summary.md")).unwrap()
    }
}

fn set_model(sandbox: &Sandbox, name: &str) -> String {
    sandbox.write("bench/first.toml", format!("name = 'classifier'\nkind = 'onnx'\nengines = 'ort-cpu'\nmodel = 'dataset:{name}'\n[axes]\nthreads = 1"));
    let commit = sandbox.commit(&format!("Use {name}"));
    sandbox.git("push --quiet origin main");
    commit
}

/// Returns the last job, and how its step ended.
fn night<'a>(sandbox: &'a Sandbox, number: u32, expected_hosts: &str) -> (Job<'a>, Ran) {
    let measure = Job::new(sandbox, &format!("measure-{number}"));
    let fill = |line: &str| {
        line.replace("${{ matrix.host }}", "nvidia")
            .replace("${{ matrix.require }}", "ort-cpu")
            + " -- --replicates=1 --first-use=0 --memory=0 --time-budget=5ms"
    };
    let measured = measure.run("benchlab-nightly.yml", "benchlab nightly measure", fill);
    assert!(measure.path("records").exists(), "{}", measured.stderr);
    let publish = Job::new(sandbox, &format!("publish-{number}"));
    fs::rename(measure.path("records"), publish.path("records")).unwrap();
    let ran = publish.run("benchlab-nightly.yml", "benchlab nightly publish", |line| {
        line.replace("nvidia,vulkan,apple", expected_hosts)
    });
    (publish, ran)
}

#[test]
fn a_commit_that_slows_a_model_is_caught_by_the_night_and_by_the_pull_request() {
    let sandbox = Sandbox::new();
    if !sandbox.has("ort-cpu") {
        return;
    }
    sandbox.run("init --ci").expect(0);
    // The new model does hundreds of times the work, so that no verdict hangs on this machine's noise.
    sandbox.write(
        "benchlab.toml",
        "workloads = ['bench/*.toml']\n[history]\nleast-change = '1000%'",
    );
    sandbox.commit("Start");
    sandbox.git(&format!(
        "init --quiet --bare --initial-branch=main '{}'",
        sandbox.beside("origin.git").display()
    ));
    sandbox.git(&format!(
        "remote add origin '{}'",
        sandbox.beside("origin.git").display()
    ));
    let base = set_model(&sandbox, "mnist");

    let (first, ran) = night(&sandbox, 0, "nvidia,apple");
    ran.expect(1);
    assert_mentions(
        &first.summary(),
        &["host apple sent no record", "classifier"],
    );
    for number in 1..5 {
        night(&sandbox, number, "nvidia").1.expect(0);
    }
    let head = set_model(&sandbox, "resnet18");
    let (last, ran) = night(&sandbox, 5, "nvidia");
    ran.expect(1);
    assert_mentions(&last.summary(), &["fail", "classifier", "benchlab bench"]);
    assert!(last.path("site/index.html").exists());
    assert_eq!(
        sandbox.git(&format!(
            "-C '{}' rev-list --count benchlab-history",
            sandbox.beside("origin.git").display()
        )),
        "6"
    );

    let proposal = Job::new(&sandbox, "proposal");
    proposal
        .run("benchlab-compare.yml", "benchlab compare", |line| {
            format!("BASE={base} HEAD={head}; {line}")
        })
        .expect(1);
    assert_mentions(&proposal.summary(), &["classifier", "fail"]);
}

#[test]
fn workflows_pass_actionlint() {
    let Some(actionlint) = tool("actionlint") else {
        return;
    };
    let sandbox = Sandbox::new();
    sandbox.run("init --ci").expect(0);
    sandbox.write(
        "actionlint.yaml",
        "self-hosted-runner:\n  labels: [nvidia, vulkan, apple]\n",
    );
    let folders = [
        sandbox.project.join(WORKFLOWS),
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("..")
            .join(WORKFLOWS),
    ];
    let files: Vec<_> = folders
        .iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap())
        .map(|file| file.unwrap().path())
        .collect();
    assert_eq!(files.len(), 4);
    Ran::from(
        Command::new(actionlint)
            .arg("-config-file=actionlint.yaml")
            .args(files)
            .current_dir(&sandbox.project)
            .output()
            .unwrap(),
    )
    .expect(0);
}

#[test]
fn a_damaged_record_fails_the_night_and_the_others_are_kept() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!(
            "bench linucb --engine cpu --quick {BRIEFLY} --record records --store runner"
        ))
        .expect(0);
    sandbox.write("records/cut.jsonl", "{\"benchlab\":");
    let ran = sandbox.run("nightly publish --records records --out site --store kept");
    assert_mentions(&ran.expect(1).stdout, &["cut.jsonl", "linucb"]);
    sandbox.run("gate --store kept").expect(0);
}

#[test]
fn a_night_records_logs_and_the_machines_name_only_when_asked() {
    let sandbox = Sandbox::new();
    sandbox.write("benchlab.toml", "workloads = ['own.toml']");
    sandbox.write("own.toml", "name = 'own'\nkind = 'linucb'\n");
    for (asked, is_kept) in [("", false), ("false", false), ("true", true)] {
        let line = format!(
            "nightly --store kept measure --host-name a --records records{asked} \
             -- --engine scripted-panic --quick"
        );
        let mut command = sandbox.command(&line);
        Ran::from(command.env("BENCHLAB_KEEP_LOGS", asked).output().unwrap()).expect(1);
        let mut records = fs::read_dir(sandbox.project.join(format!("records{asked}"))).unwrap();
        let record = fs::read_to_string(records.next().unwrap().unwrap().path()).unwrap();
        assert_eq!(record.contains("the script panics"), is_kept, "{record}");
        assert_eq!(record.contains(r#""node":""#), is_kept, "{record}");
    }
}
