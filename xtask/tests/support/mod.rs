//! A project in a temporary folder, in which tests run the real programs.

// Each test program uses its own share of this.
#![allow(dead_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use benchlab_datasets::cache;
use benchlab_record::skip;
use serde_json::Value;
use tempfile::TempDir;

/// Enough to measure, and no more, since no test asserts on a time.
pub(crate) const BRIEFLY: &str = "--time-budget=5ms";
/// Generous, because it only ever ends a test that has failed.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Sandbox {
    scratch: TempDir,
    pub project: PathBuf,
}

pub(crate) struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// With a cache and locks of its own. Only fetched libraries are shared.
    pub(crate) fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let project = scratch.path().join("my projèct");
        for folder in [
            &project,
            &scratch.path().join("cache"),
            &scratch.path().join("locks"),
        ] {
            fs::create_dir(folder).unwrap();
        }
        #[cfg(unix)]
        std::os::unix::fs::symlink(
            cache::folder("runtimes").unwrap(),
            scratch.path().join("cache/runtimes"),
        )
        .unwrap();
        Self { scratch, project }
    }

    /// A place outside the project.
    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.project.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// `line` is split as a shell would. Each scripted engine that it names is switched on.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_benchlab"));
        let is_of_ci = |name: &str| {
            [
                "GITHUB_",
                "GITLAB_",
                "CI_",
                "BUILDKITE",
                "CIRCLE",
                "BENCHLAB_STORE",
            ]
            .iter()
            .any(|start| name.starts_with(start))
        };
        for (name, _) in std::env::vars().filter(|(name, _)| is_of_ci(name)) {
            command.env_remove(name);
        }
        let scripts: Vec<_> = line
            .split([' ', ',', '='])
            .filter_map(|word| word.strip_prefix("scripted-"))
            .collect();
        command
            .env("BENCHLAB_SCRIPTED", scripts.join(","))
            .env("BENCHLAB_HOST_NAME", "here");
        command
            .env(cache::VARIABLE, self.beside("cache"))
            .env("BENCHLAB_LOCKS", self.beside("locks"));
        command
            .args(shlex::split(line).unwrap())
            .current_dir(&self.project)
            .stdin(Stdio::null());
        command
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    pub(crate) fn start(&self, line: &str) -> Child {
        self.command(line)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// Runs with `--format json`, and checks the exit code.
    pub(crate) fn json(&self, line: &str, code: i32) -> Value {
        self.run(&format!("{line} --format json")).json(code)
    }

    /// A stand-in for the runner, which runs `script` and then the real one.
    #[cfg(unix)]
    pub(crate) fn runner_after(&self, script: &str) -> Option<PathBuf> {
        let Ok(real) = std::env::var("BENCHLAB_RUNNER") else {
            skip::missing("BENCHLAB_RUNNER, which `cargo xtask test` sets");
            return None;
        };
        let (real, path) = (shlex::try_quote(&real).unwrap(), self.beside("runner"));
        // A file that we wrote ourselves could still be open in another test's child, and not start.
        let written = Command::new("sh")
            .args(["-c", r#"printf %s "$1" > "$0" && chmod +x "$0""#])
            .arg(&path)
            .arg(format!(
                "#!/bin/sh\nreal={real}\n{script}\nexec \"$real\" \"$@\"\n"
            ))
            .status();
        assert!(written.unwrap().success());
        Some(path)
    }

    pub(crate) fn run_with(&self, line: &str, runner: &Path) -> Ran {
        let mut command = self.command(line);
        command.env("BENCHLAB_RUNNER", runner);
        command.output().unwrap().into()
    }

    pub(crate) fn git(&self, line: &str) -> String {
        let mut git = Command::new("git");
        git.args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@invalid",
            "-c",
            "commit.gpgsign=false",
        ]);
        let ran = Ran::from(
            git.args(shlex::split(line).unwrap())
                .current_dir(&self.project)
                .output()
                .unwrap(),
        );
        ran.expect(0).stdout.trim().to_owned()
    }

    /// Commits everything, in a new repository if need be, and returns the commit's id.
    pub(crate) fn commit(&self, subject: &str) -> String {
        if !self.project.join(".git").exists() {
            self.git("init --quiet --initial-branch=main");
        }
        self.git("add --all");
        self.git(&format!(
            "commit --quiet --allow-empty --message '{subject}'"
        ));
        self.git("rev-parse HEAD")
    }

    /// What unfinished runs have received so far, from all their hosts.
    pub(crate) fn journal(&self) -> String {
        let files = walkdir::WalkDir::new(self.beside("cache/unfinished"))
            .into_iter()
            .flatten();
        let records = files.filter(|file| {
            file.path()
                .extension()
                .is_some_and(|extension| extension == "jsonl")
        });
        records
            .filter_map(|file| fs::read_to_string(file.path()).ok())
            .collect()
    }

    /// Whether `engine` works here. If not, the test is noted as skipped.
    pub(crate) fn has(&self, engine: &str) -> bool {
        // In a project of its own, since this one's workloads may have replaced the built-in ones.
        let result = Self::new().run(&format!(
            "verify linucb --set batch=8 --iterations 2 --threads 1 --engine {engine} --format json"
        ));
        let is_missing = result.stdout.contains(r#""status": "unavailable""#);
        if is_missing {
            skip::missing(&format!("the engine {engine}; see `benchlab doctor`"));
        }
        !is_missing
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn expect(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub(crate) fn json(self, code: i32) -> Value {
        serde_json::from_str(&self.expect(code).stdout).unwrap()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

/// The one case whose id contains `part`.
#[track_caller]
pub(crate) fn case<'a>(result: &'a Value, part: &str) -> &'a Value {
    only(result, "cases", |case| text(&case["id"]).contains(part))
}

/// The one gate of this name on a case whose id contains `part`.
#[track_caller]
pub(crate) fn gate<'a>(result: &'a Value, part: &str, name: &str) -> &'a Value {
    only(result, "gates", |gate| {
        text(&gate["case"]).contains(part) && gate["gate"] == name
    })
}

#[track_caller]
pub(crate) fn only<'a>(
    result: &'a Value,
    list: &str,
    is_wanted: impl Fn(&Value) -> bool,
) -> &'a Value {
    match result[list]
        .as_array()
        .unwrap()
        .iter()
        .filter(|item| is_wanted(item))
        .collect::<Vec<_>>()[..]
    {
        [found] => found,
        ref found => panic!("{} of the {list} match in {result:#}", found.len()),
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub(crate) fn signal(name: &str, process: u32) {
    Command::new("kill")
        .args([&format!("-{name}"), &process.to_string()])
        .status()
        .unwrap();
}

/// The ids and command lines of the live processes whose environment or arguments mention `path`.
pub(crate) fn processes_using(path: &Path) -> Vec<(u32, String)> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let describe = |entry: fs::DirEntry| {
        let read = |file| {
            fs::read(entry.path().join(file))
                .map(|bytes| String::from_utf8_lossy(&bytes).replace('\0', " "))
                .ok()
        };
        let (id, line) = (entry.file_name().to_str()?.parse().ok()?, read("cmdline")?);
        (read("environ")? + &line)
            .contains(path.to_str()?)
            .then_some((id, line))
    };
    processes.filter_map(describe).collect()
}

/// The path of a program on the `PATH` or in `/usr/sbin`. Without it, the test is noted as skipped.
pub(crate) fn tool(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path)
        .chain(["/usr/sbin".into()])
        .map(|folder| folder.join(name))
        .find(|file| file.is_file());
    if found.is_none() {
        skip::missing(&format!("the program `{name}`"));
    }
    found
}
