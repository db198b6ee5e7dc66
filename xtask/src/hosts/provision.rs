//! Getting a runner of this version onto a host, and starting its agent.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use benchlab_datasets::hash;
use benchlab_measure::supervisor::Interrupt;
use benchlab_measure::{VERSION, cache_limit};

use super::Remote;
use super::shell::{Shell, until_admitted};
use crate::git;
use crate::output::say;
use crate::runner::{self, Runner};

/// The exit code of [`START`] where the host has no runner yet.
pub(super) const NO_RUNNER: i32 = 97;

// Each script is one line, because it passes through the user's login shell. Hosts often share
// their cache, so several of these may run in it at once.

/// Opens every script. `$1` is the configured cache, and `$2` the [`runner_key`].
const PREAMBLE: &str = concat!(
    r#"case "$1" in "") ;; /*) export BENCHLAB_CACHE="$1";; *) export BENCHLAB_CACHE="$HOME/${1#"~/"}";; esac; "#,
    r#"kind="${BENCHLAB_CACHE:-$HOME/.cache/benchlab}/runners/$(uname -sm | tr " " -)"; "#,
    r#"case "$kind" in /*) ;; *) kind="$PWD/$kind";; esac; "#,
    r#"runner="$kind/$2/benchlab-runner"; PATH="$PATH:$HOME/.cargo/bin"; "#,
);
/// Ends where the runner's arguments go.
const START: &str = concat!(
    r#"if [ -n "$3" ]; then runner=$3; elif [ -x "$runner" ]; then :; else exit 97; fi; "#,
    r#"case "$runner" in -*) runner="./$runner";; esac; exec "$runner" "#,
);
/// Opens the scripts that bring a runner, which they prepare as `new` in a folder of their own.
const STAGE: &str = concat!(
    r#"mkdir -p "$kind/$2" && own=$(mktemp -d "$kind/partial.XXXXXX") || exit; "#,
    r#"trap 'cd / && rm -rf "$own"' EXIT; cd "$own" && "#,
);
/// A runner that got there first may be running, and replacing it would end that job. Moving is
/// for a dead link, or a file system with no hard links.
const PLACE: &str = r#" && { ln -P new "$runner" || [ -x "$runner" ] || mv -f new "$runner"; }"#;
/// `$3` is its size. A runner that does not start there, as with an older C library, is not kept.
const UPLOAD: &str = concat!(
    r#"cat > new && { [ $(wc -c < new) = "$3" ] || { echo it was cut short >&2; exit 1; }; } && "#,
    "chmod +x new && ./new --version",
);
const LINK_INSTALLED: &str = r#"ln -s "$(command -v benchlab-runner)" new && [ "$(./new --version)" = "benchlab-runner $3" ]"#;
/// A build borrows the target folder, so that one beside it cannot use it too. Cargo tells sources
/// apart there only by file times; hence the cleaning.
const BUILD: &str = concat!(
    r#"command -v cargo && mkdir source && cd source && tar -xf - && { mv "$kind/target" .. || :; } && "#,
    "cargo clean --quiet --locked --release --workspace --target-dir ../target && ",
    "cargo build --quiet --locked --release --package benchlab-runner --target-dir ../target && ",
    r#"cd .. && cp target/release/benchlab-runner new && { mv target "$kind" || :; }"#,
);

impl Remote {
    /// `words` become part of the script, and so are never a user's.
    pub(super) fn start(&self, words: &'static str, key: &str) -> Result<Command> {
        let own = self.runner.as_deref().unwrap_or_default();
        self.script(&format!("{START}{words}"), key, own)
    }

    /// What the host's runner prints when it is given `words`.
    pub(super) fn ask(&self, words: &'static str, runner: &Runner) -> Result<String> {
        let (key, interrupt) = (runner_key(runner)?, Interrupt::default());
        let start = |words| output(self.start(words, &key)?.stdin(Stdio::null()));
        if self.runner.is_none() && until_admitted(&interrupt, || start("--version")).is_err() {
            self.provision(runner, &interrupt, &key)?;
        }
        until_admitted(&interrupt, || start(words))
    }

    /// Sends our own runner to a like host. Another uses one that is installed, or builds one.
    pub(super) fn provision(
        &self,
        runner: &Runner,
        interrupt: &Interrupt,
        key: &str,
    ) -> Result<()> {
        let bring = |prepare: &str, argument: &str, input: &dyn Fn() -> Result<Stdio>| {
            let mut script = self.script(&format!("{STAGE}{prepare}{PLACE}"), key, argument)?;
            until_admitted(interrupt, || output(script.stdin(input()?)))
        };
        let platform =
            |shell: &Shell| output(shell.command("uname -sm", &[])?.stdin(Stdio::null()));
        let theirs = until_admitted(interrupt, || platform(&self.shell))?;
        let is_alike = platform(&Shell::Local).is_ok_and(|ours| theirs.ends_with(&ours));
        let mut problems = vec![format!("it is {theirs}")];
        if is_alike {
            let size = runner.program.metadata()?.len().to_string();
            match bring(UPLOAD, &size, &|| Ok(File::open(&runner.program)?.into())) {
                Ok(_) => return Ok(()),
                Err(error) => problems = vec![format!("our runner does not start there ({error})")],
            }
        }
        ensure!(
            !runner.is_of_revision,
            "the host cannot run a revision's own runner: {}; compare on that host itself",
            problems[0]
        );
        if bring(LINK_INSTALLED, VERSION, &|| Ok(Stdio::null())).is_ok() {
            return Ok(());
        }
        if let Some(checkout) = runner::checkout() {
            say(format_args!(
                "building the runner on a host ({theirs}); this takes minutes, once"
            ));
            match bring(BUILD, "", &|| Ok(sources(checkout)?.into())) {
                Ok(_) => return Ok(()),
                Err(error) => {
                    problems.push(format!("building a runner with its cargo failed ({error})"))
                }
            }
        }
        bail!(
            "the host has no runner {VERSION}: {}; run `{}` there",
            problems.join(", and "),
            runner::install_command()
        )
    }

    fn script(&self, body: &str, key: &str, argument: &str) -> Result<Command> {
        let export = |bytes| format!("export {}={bytes}B; ", cache_limit::VARIABLE);
        let limit = self.cache_limit.map(export).unwrap_or_default();
        self.shell.command(
            &format!("{PREAMBLE}{limit}{body}"),
            &[self.cache.as_deref().unwrap_or_default(), key, argument],
        )
    }
}

/// What hosts keep this runner under. One key serves every host and plan of a command, whatever is
/// edited meanwhile.
pub(super) fn runner_key(runner: &Runner) -> Result<String> {
    let find = || key_of(&runner.program, runner::checkout()).map_err(|error| format!("{error:#}"));
    runner
        .key
        .get_or_init(find)
        .clone()
        .map_err(anyhow::Error::msg)
}

/// Code for another platform is not in our own program, and a host that builds its runner must
/// still follow it.
fn key_of(program: &Path, checkout: Option<&Path>) -> Result<String> {
    let mut hashes = hash::of_file(program)?;
    if let Some(checkout) = checkout {
        // Without git no host builds one.
        for name in files(checkout, &["*.rs", "*Cargo.*"]).unwrap_or_default() {
            hashes += &hash::of_file(&checkout.join(name))?;
        }
    }
    Ok(hash::of_bytes(hashes))
}

/// Those in the checkout now, without what git ignores.
fn files(checkout: &Path, patterns: &[&str]) -> Result<BTreeSet<String>> {
    let list = ["ls-files", "-z", "-c", "-o", "--exclude-standard", "--"];
    let listed = git::ask(checkout, &[&list, patterns].concat())?;
    let names = listed.split('\0').map(str::to_owned);
    Ok(names.filter(|name| checkout.join(name).is_file()).collect())
}

/// The checkout as a tar archive.
fn sources(checkout: &Path) -> Result<File> {
    let names = files(checkout, &[])?;
    let archive = tempfile::NamedTempFile::new()?;
    output(
        Command::new("tar")
            .current_dir(checkout)
            .arg("-cf")
            .arg(archive.path())
            .arg("--")
            .args(names),
    )?;
    Ok(archive.reopen()?)
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run `{program}`"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{}",
        complaint
            .trim()
            .lines()
            .next_back()
            .map_or(output.status.to_string(), str::to_owned)
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_follows_the_code_though_our_program_does_not() {
        let folder = tempfile::tempdir().unwrap();
        let checkout = folder.path();
        git::ask(checkout, &["init", "--quiet"]).unwrap();
        let key_with = |name: &str| {
            std::fs::write(checkout.join(name), name).unwrap();
            key_of(&checkout.join("program"), Some(checkout)).unwrap()
        };
        let keys = ["program", "README.md", "neon.rs", "Cargo.lock"].map(key_with);
        let changes: Vec<_> = keys.windows(2).map(|pair| pair[0] != pair[1]).collect();
        assert_eq!(changes, [false, true, true]);
    }
}
