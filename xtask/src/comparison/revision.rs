//! A side of a comparison: a target as it is now, or the project as it was at a commit.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use benchlab_datasets::cache;
use benchlab_measure::plan::Method;
use benchlab_record::Purpose;
use benchlab_suite::Catalog;

use super::Side;
use crate::hosts::Host;
use crate::planning::{CaseArgs, ensure_runnable, known_memory};
use crate::project::Project;
use crate::run::Lab;
use crate::runner::{self, Runner};
use crate::{build_command, cargo, git};

impl Side {
    /// The files as they are, uncommitted changes included.
    pub(crate) fn of_working_tree(
        label: &str,
        selection: &CaseArgs,
        project: &Project,
        host: &Host,
        lab: &Lab,
    ) -> Result<Self> {
        let hosts = std::slice::from_ref(host);
        let plan = selection.plan(project, hosts, Purpose::Compare, Method::brief())?;
        ensure_runnable(&plan, hosts, &lab.runner)?;
        Ok(Self {
            label: label.to_owned(),
            plan,
            lab: lab.clone(),
            checkout: None,
        })
    }

    /// In a clone of its own, so that the user's checkout, index and list of worktrees stay as they are.
    pub(crate) fn of_commit(
        label: &str,
        commit: &str,
        selection: &CaseArgs,
        project: &Project,
        host: &Host,
        lab: &Lab,
    ) -> Result<Self> {
        let checkout = cache::scratch()?;
        let top = git::ask(&project.root, &["rev-parse", "--show-toplevel"])?;
        // A model may be named after the folders above it, which must then agree on both sides.
        let clone = (checkout.path()).join(Path::new(&top).file_name().unwrap_or_default());
        std::fs::create_dir_all(&clone)?;
        git::ask(
            &clone,
            &[
                "clone",
                "--quiet",
                "--shared",
                "--no-checkout",
                "--",
                &top,
                ".",
            ],
        )?;
        git::ask(&clone, &["checkout", "--quiet", "--detach", commit])?;
        if clone.join(".gitmodules").exists() {
            git::ask(
                &clone,
                &["submodule", "update", "--quiet", "--init", "--recursive"],
            )?;
        }
        let same_place_as = |folder: &Path| {
            git::ask(folder, &["rev-parse", "--show-prefix"]).map(|inside| clone.join(inside))
        };
        let then = Project::at(&same_place_as(&project.root)?)?;
        build_command::run(&then).with_context(|| format!("{label} does not build"))?;

        let mut lab = lab.clone();
        let catalog = if runner::is_lab(&then.root) {
            lab.runner =
                runner_of(commit, &then.root).with_context(|| format!("{label} does not build"))?;
            Catalog::from_patterns(&then.root, &["benches/suite/workloads/*.toml".into()])?
        } else {
            then.catalog()?
        };
        let hosts = std::slice::from_ref(host);
        let base = same_place_as(Path::new("."))?;
        let mut cases = selection.cases.clone();
        // Left as it is, an absolute path would give every revision the working tree's file.
        let top = Path::new(&top).canonicalize()?;
        for target in cases
            .choice
            .targets
            .iter_mut()
            .filter(|target| Path::new(target).is_absolute())
        {
            let path = Path::new(target);
            let real_top = path
                .ancestors()
                .find(|folder| folder.canonicalize().is_ok_and(|real| real == top));
            if let Some(inside) = real_top.and_then(|folder| path.strip_prefix(folder).ok()) {
                *target = clone.join(inside).display().to_string();
            }
        }
        let plan = cases.plan(
            &catalog,
            &base,
            Purpose::Compare,
            Method::brief(),
            known_memory(hosts),
        );
        let mut plan = plan.with_context(|| format!("at {label}"))?;
        plan.run.project.commit = Some(commit.to_owned());
        ensure_runnable(&plan, hosts, &lab.runner)?;
        Ok(Self {
            label: label.to_owned(),
            plan,
            lab,
            checkout: Some(checkout),
        })
    }
}

/// In the lab's own repository the engines are what changed, so each commit has its own runner.
fn runner_of(commit: &str, checkout: &Path) -> Result<Runner> {
    let name = runner::file_name(cargo::RUNNER);
    let folder = cache::entry("revisions", commit, |folder| {
        // One target folder for all commits, so that dependencies build once.
        let target = cache::folder("revisions/target")?;
        let lock = std::fs::File::create(target.join("benchlab.lock"))?;
        lock.lock()?;
        // Cargo goes by file times, and would take the last commit's crates for those of a
        // checkout that was made before they were built.
        let mut clean = cargo::command(checkout);
        clean.args([
            "clean",
            "--quiet",
            "--release",
            "--workspace",
            "--target-dir",
        ]);
        ensure!(
            clean.arg(&target).status()?.success(),
            "`cargo clean` failed"
        );
        let built = cargo::build_runner(checkout, "", Some(&target))?;
        std::fs::copy(built, folder.join(&name))?;
        Ok(())
    })?;
    Ok(Runner {
        is_of_revision: true,
        ..Runner::at(folder.join(name))?
    })
}
