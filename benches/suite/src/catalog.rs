//! The workloads that a project has, and what a target on the command line means.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use glob::Pattern;

use crate::file::WorkloadFile;
use crate::{Suite, Workload, spelling};

const LOAD: &str = "load";
const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/workloads.rs"));

pub struct Catalog {
    pub workloads: Vec<Rc<Workload>>,
}

impl Catalog {
    pub fn built_in() -> Result<Self> {
        let file = |&(name, text): &(&str, &str)| {
            Ok(WorkloadFile {
                path: name.into(),
                text: text.to_owned(),
            })
        };
        Self::from_files(BUILT_IN.iter().map(file))
    }

    /// The files that `patterns` match under `root`.
    pub fn from_patterns(root: &Path, patterns: &[String]) -> Result<Self> {
        let mut paths = Vec::new();
        for pattern in patterns {
            let found = expand(
                &Path::new(&Pattern::escape(&root.to_string_lossy()))
                    .join(pattern.replace('\\', "/")),
            )?;
            ensure!(
                !found.is_empty(),
                "benchlab.toml: `workloads` has `{pattern}`, which matches no file in {}",
                root.display()
            );
            paths.extend(found);
        }
        paths.sort();
        paths.dedup();
        Self::from_files(paths.iter().map(|path| WorkloadFile::read(path)))
    }

    /// With no targets, the whole of `suite`. Paths in targets are relative to `base`.
    pub fn select(
        &self,
        targets: &[String],
        suite: Suite,
        base: &Path,
    ) -> Result<Vec<Rc<Workload>>> {
        let mut selected = self.select_any(targets, suite, base)?;
        selected.retain(|workload| workload.kind_name != LOAD);
        ensure!(
            !selected.is_empty(),
            "no workload is selected; one of kind `{LOAD}` runs with `benchlab load`"
        );
        Ok(selected)
    }

    /// As [`Self::select`], for the mixes that `load` drives.
    pub fn select_loads(&self, targets: &[String], base: &Path) -> Result<Vec<Rc<Workload>>> {
        let mut selected = self.select_any(targets, Suite::Default, base)?;
        selected.retain(|workload| workload.kind_name == LOAD);
        ensure!(
            !selected.is_empty(),
            "no workload of kind `{LOAD}` is selected"
        );
        Ok(selected)
    }

    /// Of every kind.
    pub fn select_any(
        &self,
        targets: &[String],
        suite: Suite,
        base: &Path,
    ) -> Result<Vec<Rc<Workload>>> {
        let mut selected: Vec<Rc<Workload>> = Vec::new();
        if targets.is_empty() {
            selected.extend(
                self.workloads
                    .iter()
                    .filter(|workload| workload.suite <= suite)
                    .cloned(),
            );
        }
        for target in targets {
            selected.extend(self.resolve(target, suite, base)?);
        }
        distinct(selected)
    }

    fn from_files(files: impl Iterator<Item = Result<WorkloadFile>>) -> Result<Self> {
        let workloads = files
            .map(|file| Workload::parse(file?).map(Rc::new))
            .collect::<Result<_>>()?;
        Ok(Self {
            workloads: distinct(workloads)?,
        })
    }

    fn resolve(&self, target: &str, suite: Suite, base: &Path) -> Result<Vec<Rc<Workload>>> {
        if let Some(workload) = self
            .workloads
            .iter()
            .find(|workload| workload.name == target)
        {
            return Ok(vec![workload.clone()]);
        }
        let path = base.join(target);
        if path.exists() {
            return Ok(vec![from_path(&path, base)?]);
        }
        if let Ok(pattern) = Pattern::new(target) {
            let matching = || {
                self.workloads
                    .iter()
                    .filter(|workload| pattern.matches(&workload.name))
            };
            // A glob reaches beyond the suite only if it matches nothing in it, since that may download.
            let smallest = matching().map(|workload| workload.suite).min();
            if let Some(reach) = smallest.map(|smallest| smallest.max(suite)) {
                return Ok(matching()
                    .filter(|workload| workload.suite <= reach)
                    .cloned()
                    .collect());
            }
            if let paths @ [_, ..] = expand(&path)?.as_slice() {
                return paths.iter().map(|path| from_path(path, base)).collect();
            }
        }
        ensure!(
            !target.contains(['/', '\\', '.']),
            "there is no file or folder {}",
            path.display()
        );
        bail!(
            "there is no workload `{target}`; {}",
            spelling::hint(
                target,
                self.workloads.iter().map(|workload| workload.name.as_str())
            )
        )
    }
}

fn expand(pattern: &Path) -> Result<Vec<PathBuf>> {
    let pattern = pattern.to_string_lossy();
    // Skips the hidden files that editors and macOS leave beside real ones.
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let paths =
        glob::glob_with(&pattern, options).with_context(|| format!("`{pattern}` is not a glob"))?;
    Ok(paths.collect::<Result<_, _>>()?)
}

/// A workload file; or a model, kernel or test folder, with the least workload that runs it.
fn from_path(path: &Path, base: &Path) -> Result<Rc<Workload>> {
    let extension = path
        .extension()
        .map(|extension| extension.to_string_lossy().to_lowercase());
    let file = match extension.as_deref() {
        _ if path.is_dir() => bare_model(path, base, "onnx")?,
        Some("toml") => WorkloadFile::read(path)?,
        Some("onnx") => bare_model(path, base, "onnx")?,
        Some("gguf") => bare_model(path, base, "llm")?,
        Some("wgsl" | "cu") => bail!(
            "a kernel needs a workload file; `benchlab init {}` drafts one",
            path.display()
        ),
        _ => bail!(
            "{} is not a workload (.toml) or a model (.onnx, .gguf)",
            path.display()
        ),
    };
    Workload::parse(file).map(Rc::new)
}

fn bare_model(path: &Path, base: &Path, kind: &str) -> Result<WorkloadFile> {
    let absolute = std::path::absolute(path)?;
    let model = absolute
        .to_str()
        .with_context(|| format!("the path {} is not Unicode", path.display()))?;
    // Being absolute, the model's path does not depend on this one, which only names it in errors.
    Ok(WorkloadFile {
        path: path.to_owned(),
        text: model_workload(&Workload::name_for(path, base)?, kind, model),
    })
}

/// The text of the least workload that runs a model.
pub fn model_workload(name: &str, kind: &str, model: &str) -> String {
    let keys = [("name", name), ("kind", kind), ("model", model)];
    keys.into_iter()
        .map(|(key, value)| (key.to_owned(), value.into()))
        .collect::<toml::Table>()
        .to_string()
}

/// Drops repeats of one file, and refuses two files of one name, whose series would mix.
fn distinct(workloads: Vec<Rc<Workload>>) -> Result<Vec<Rc<Workload>>> {
    let mut seen: HashMap<String, Rc<Workload>> = HashMap::new();
    let mut kept = Vec::new();
    for workload in workloads {
        match seen.insert(workload.name.clone(), workload.clone()) {
            None => kept.push(workload),
            Some(earlier)
                if earlier.file.path.canonicalize().ok()
                    == workload.file.path.canonicalize().ok()
                    && earlier.file.text == workload.file.text => {}
            Some(earlier) => bail!(
                "{} and {} are both named `{}`; give one of them another `name`, in a workload file",
                earlier.file.path.display(),
                workload.file.path.display(),
                workload.name
            ),
        }
    }
    Ok(kept)
}
