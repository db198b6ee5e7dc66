//! Runs pip, or else uv, so that the user's index, proxy and certificates apply.

use std::env::consts::{ARCH, OS};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;

use super::Package;

const LAUNCHERS: [(Installer, &[&str]); 5] = [
    (Installer::Pip, &["python3", "-m", "pip"]),
    (Installer::Pip, &["python", "-m", "pip"]),
    (Installer::Pip, &["pip3"]),
    (Installer::Pip, &["pip"]),
    (Installer::Uv, &["uv"]),
];

/// Only native libraries are kept, so the wheel for any Python serves. Naming one lets a host
/// whose Python is too old or too new for the package fetch it all the same.
const WHEEL_PYTHON: &str = "3.11";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Patience {
    /// For a fetch that nobody asked for, which must not hold up a host with no network.
    Short,
    /// The installer's own timeouts and retries.
    Usual,
}

/// The index has the package, but only for other platforms, so trying again cannot help.
#[derive(Debug, thiserror::Error)]
#[error("{0} has no wheel for this platform ({OS} on {ARCH}, at this version of the system)")]
pub(super) struct NoWheel(Package);

#[derive(Clone, Copy)]
enum Installer {
    Pip,
    Uv,
}

/// Unpacks one package, without its dependencies, into `target`. An error ends with its remedy,
/// unless it is [`NoWheel`].
pub(super) fn install(package: &Package, target: &Path, patience: Patience) -> Result<()> {
    let (installer, launcher) = LAUNCHERS
        .into_iter()
        .find(|(_, launcher)| answers(launcher))
        .context("neither pip nor uv was found; install one of them")?;
    let name = installer.name();
    let mut command = command(launcher);
    installer.configure(&mut command, target, patience);
    command
        .args(["--no-deps", "--target"])
        .arg(std::path::absolute(target)?)
        .arg(format!("{}=={}", package.name, package.version));
    if !package.is_stub {
        command.args(["--only-binary=:all:", "--python-version", WHEEL_PYTHON]);
    }

    let message = format!("fetching {package} with {name}");
    let spinner = ProgressBar::new_spinner().with_message(message);
    spinner.enable_steady_tick(Duration::from_millis(100));
    let output = command.output();
    spinner.finish_and_clear();
    let output = output.with_context(|| format!("{name} did not start; mend its installation"))?;
    if output.status.success() {
        return Ok(());
    }
    let [steps, log] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if installer.found_no_wheel(package, &steps, &log) {
        return Err(NoWheel(*package).into());
    }
    let verdict = log.lines().rev().find_map(|line| {
        let mut prefixes = ["ERROR: ", "error: ", "cause: "].into_iter();
        prefixes.find_map(|prefix| line.trim_start().strip_prefix(prefix))
    });
    let verdict = verdict.or(log.lines().last()).unwrap_or("nothing");
    if package.is_stub {
        bail!(
            "{name} said \"{verdict}\"; the package on {name}'s index only fetches the libraries \
             from NVIDIA's own index, so let this host reach that too, or name a mirror in \
             WHEEL_STUB_PIP_INDEX_URL"
        );
    }
    bail!("{name} said \"{verdict}\"; check the network and {name}'s index");
}

impl Installer {
    fn name(self) -> &'static str {
        match self {
            Self::Pip => "pip",
            Self::Uv => "uv",
        }
    }

    fn configure(self, command: &mut Command, target: &Path, patience: Patience) {
        let is_set = |name| std::env::var_os(name).is_some();
        match self {
            Self::Pip => {
                // Only at this level does pip name the wheels that it passed over.
                command.args(["install", "-vv", "--no-input", "--no-user", "--no-compile"]);
                command.arg("--disable-pip-version-check");
                if patience == Patience::Short {
                    command.arg("--retries=0");
                    if !is_set("PIP_TIMEOUT") && !is_set("PIP_DEFAULT_TIMEOUT") {
                        command.arg("--timeout=10");
                    }
                }
            }
            Self::Uv => {
                // A `uv.toml` in the project's folder must not choose what all projects then load.
                command.current_dir(target);
                command.args(["pip", "install", "--quiet", "--link-mode=copy"]);
                if patience == Patience::Short {
                    command.env("UV_HTTP_RETRIES", "0");
                }
            }
        }
    }

    fn found_no_wheel(self, package: &Package, steps: &str, log: &str) -> bool {
        match self {
            // pip ends with the same words when it cannot reach the index.
            Self::Pip => {
                let version = format!("-{}-", package.version);
                let is_foreign = |step: &str| {
                    step.contains("none of the wheel's tags") && step.contains(&version)
                };
                log.contains("No matching distribution") && steps.lines().any(is_foreign)
            }
            Self::Uv => {
                let words: Vec<_> = log.split_whitespace().collect();
                words
                    .join(" ")
                    .contains("no wheels with a matching platform")
            }
        }
    }
}

fn answers(launcher: &[&str]) -> bool {
    let output = command(launcher).arg("--version").output();
    output.is_ok_and(|output| output.status.success())
}

fn command(launcher: &[&str]) -> Command {
    let mut command = Command::new(launcher[0]);
    // `python -m` would otherwise prefer a `pip.py` in the project's folder.
    command.env("PYTHONSAFEPATH", "1");
    command.args(&launcher[1..]).stdin(Stdio::null());
    command
}
