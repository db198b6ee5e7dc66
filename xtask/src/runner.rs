//! Finding the runner: built from this checkout, or installed beside this program.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use benchlab_datasets::cache;
use benchlab_measure::description::Description;
use benchlab_measure::{VERSION, cache_limit};
use tempfile::TempDir;

use crate::cargo::{RUNNER, build_runner};
use crate::exit::BlameInput;

const LLAMA_PROGRAM: &str = "benchlab-runner-llama";

#[derive(Clone, Debug)]
pub(crate) struct Runner {
    pub program: PathBuf,
    pub description: Description,
    /// Built from another commit, so that no other runner can stand in for it.
    pub is_of_revision: bool,
    /// What hosts keep it under, once one has asked.
    pub key: Arc<OnceLock<Result<String, String>>>,
    /// The folder of a `program` that was set aside for this command.
    pub _own_folder: Option<Arc<TempDir>>,
}

impl Runner {
    /// `$BENCHLAB_RUNNER` comes first.
    pub(crate) fn find() -> Result<Self> {
        // Found by the runner, a mistake in it would be stored as a lost run.
        cache_limit::read().bad_input()?;
        let program = match (env::var_os("BENCHLAB_RUNNER"), checkout()) {
            (Some(named), _) => std::path::absolute(named)?,
            (None, Some(checkout)) => {
                // Once set up, llama's runner follows the sources too, or its numbers would be of old code.
                let features = fs::read_to_string(features_file()?).unwrap_or_default();
                let folder = set_aside(&build_runner(checkout, &features, None)?)?;
                let runner = Self::at(folder.path().join(file_name(RUNNER)))?;
                return Ok(Self {
                    _own_folder: Some(Arc::new(folder)),
                    ..runner
                });
            }
            (None, None) => env::current_exe()?.with_file_name(file_name(RUNNER)),
        };
        Self::at(program)
    }

    pub(crate) fn at(program: PathBuf) -> Result<Self> {
        let remedy = || format!("install it with `{}`", install_command());
        let output = Command::new(&program)
            .arg("describe")
            .stderr(Stdio::inherit())
            .output();
        let output =
            output.with_context(|| format!("cannot start {}; {}", program.display(), remedy()))?;
        let description: Description =
            serde_json::from_slice(&output.stdout).with_context(|| {
                format!(
                    "{} is not a runner of this version; {}",
                    program.display(),
                    remedy()
                )
            })?;
        let found = &description.version;
        ensure!(
            found == VERSION,
            "{} is version {found}, not {VERSION}; {}",
            program.display(),
            remedy()
        );
        Ok(Self {
            program,
            description,
            is_of_revision: false,
            key: Arc::default(),
            _own_folder: None,
        })
    }

    pub(crate) fn has_llama(&self) -> bool {
        self.program
            .with_file_name(file_name(LLAMA_PROGRAM))
            .exists()
    }
}

/// `features` are those of `benchlab-llama`, such as `cuda`.
pub(crate) fn build_llama(features: &[String]) -> Result<()> {
    let extra = features.iter().map(|feature| format!(",llama-{feature}"));
    let features = format!("llama{}", extra.collect::<String>());
    let Some(checkout) = checkout() else {
        return crate::output::print(format!(
            "Build it with: {} --force --features {features}",
            install_command()
        ));
    };
    build_runner(checkout, &features, None)?;
    Ok(fs::write(features_file()?, features)?)
}

pub(crate) fn install_command() -> String {
    format!(
        "cargo install --locked --git URL-OF-BENCHLAB --rev {} {RUNNER}",
        pin()
    )
}

/// The git revision of the lab that this is: the checkout's commit, or else the release's tag.
pub(crate) fn pin() -> String {
    let commit = checkout().and_then(|checkout| crate::git::commit(checkout, "HEAD").ok());
    commit.unwrap_or_else(|| format!("v{VERSION}"))
}

/// The workspace that this program was built from, if it still runs out of a target folder.
pub(crate) fn checkout() -> Option<&'static Path> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent()?;
    let is_in_target = env::current_exe()
        .ok()?
        .with_file_name(".cargo-lock")
        .exists();
    (is_in_target && is_lab(workspace)).then_some(workspace)
}

pub(crate) fn is_lab(folder: &Path) -> bool {
    fs::read_to_string(folder.join("benches/runner/Cargo.toml"))
        .is_ok_and(|manifest| manifest.contains(RUNNER))
}

/// In the target folder, the cargo features that `setup llama` chose for the runner.
fn features_file() -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name("benchlab-runner.features"))
}

/// Gives this command the runners as they are now, since a build in another terminal replaces them.
fn set_aside(built: &Path) -> Result<TempDir> {
    let folder = cache::scratch_in(&built.with_file_name("runners-in-use"))?;
    for name in [RUNNER, LLAMA_PROGRAM].map(file_name) {
        let (from, to) = (built.with_file_name(&name), folder.path().join(&name));
        // A copy would still be on its way to the disk during the first timings.
        if from.exists() && fs::hard_link(&from, &to).is_err() {
            fs::copy(&from, &to).with_context(|| format!("cannot write {}", to.display()))?;
        }
    }
    Ok(folder)
}

pub(crate) fn file_name(program: &str) -> String {
    format!("{program}{}", env::consts::EXE_SUFFIX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runners_set_aside_outlast_the_next_build() {
        let target = tempfile::tempdir().unwrap();
        let names = [RUNNER, LLAMA_PROGRAM].map(file_name);
        let build = |code| {
            for name in &names {
                let linked = target.path().join("linked");
                fs::write(&linked, code).unwrap();
                fs::rename(linked, target.path().join(name)).unwrap();
            }
            set_aside(&target.path().join(&names[0])).unwrap()
        };
        for (folder, code) in ["old", "new"].map(|code| (build(code), code)) {
            let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
            assert_eq!(names.each_ref().map(read), [code; 2]);
        }
    }
}
