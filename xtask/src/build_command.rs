//! The project's `build` command, which makes its models and kernels before they are measured.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::exit::BlameInput;
use crate::output::say;
use crate::project::Project;

/// Holds the root of the project that is being built, since its build may itself call benchlab.
const BUILDING: &str = "BENCHLAB_BUILDING";

#[derive(Clone, Copy, Debug, clap::Args)]
pub(crate) struct BuildArgs {
    /// Take the files as they are, without first running the `build` command of benchlab.toml
    #[arg(long)]
    pub no_build: bool,
}

impl BuildArgs {
    pub(crate) fn run(self, project: &Project) -> Result<()> {
        if self.no_build {
            return Ok(());
        }
        run(project)
            .context("the project does not build, so nothing was measured")
            .bad_input()
    }
}

pub(crate) fn run(project: &Project) -> Result<()> {
    let is_nested = std::env::var_os(BUILDING).is_some_and(|root| Path::new(&root) == project.root);
    let Some(command) = project.settings.build.as_ref().filter(|_| !is_nested) else {
        return Ok(());
    };
    say(format_args!("running `{command}`"));
    let (shell, flag) = if cfg!(windows) {
        ("cmd", "/C")
    } else {
        ("sh", "-c")
    };
    // Standard output is kept for our own result.
    let status = Command::new(shell)
        .args([flag, command])
        .current_dir(&project.root)
        .env(BUILDING, &project.root)
        .stdout(std::io::stderr())
        .status()?;
    ensure!(status.success(), "`{command}` ended with {status}");
    Ok(())
}
