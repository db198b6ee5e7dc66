//! From the paths that were named to the things to read.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::findings::Left;
use super::readers::criterion;

pub(crate) enum Input {
    /// A file in a folder may be anything, but one that was named has to be results.
    File { path: PathBuf, named: bool },
    /// Every benchmark under one `target/criterion` is taken or none is.
    Criterion {
        root: PathBuf,
        measurements: Vec<PathBuf>,
    },
}

/// In the order given, and within a folder by name. Links in folders are not followed.
pub(crate) fn inputs(paths: &[PathBuf], left: &mut Vec<Left>) -> Result<Vec<Input>> {
    let (mut inputs, mut seen) = (Vec::new(), HashSet::new());
    for path in paths.iter().filter(|path| seen.insert(*path)) {
        let is_folder = path
            .metadata()
            .with_context(|| format!("cannot read {}", path.display()))?
            .is_dir();
        let folder = if is_folder {
            path
        } else {
            path.parent().unwrap_or(path)
        };
        if criterion::is_measurement(folder) {
            inputs.push(Input::Criterion {
                root: path.clone(),
                measurements: vec![folder.to_owned()],
            });
        } else if is_folder {
            search(path, &mut inputs, left)?;
        } else {
            inputs.push(Input::File {
                path: path.clone(),
                named: true,
            });
        }
    }
    Ok(inputs)
}

fn search(folder: &Path, inputs: &mut Vec<Input>, left: &mut Vec<Left>) -> Result<()> {
    let mut roots: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    let mut entries = WalkDir::new(folder)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name());
        let mut leave = |what| Left::note(left, what, &path.display().to_string());
        if !entry.file_type().is_dir() {
            if path.is_file() {
                inputs.push(Input::File {
                    path: path.to_owned(),
                    named: false,
                });
            } else {
                leave("links and special files");
            }
            continue;
        }
        let is_beside_measurement =
            || criterion::is_measurement(&path.with_file_name(criterion::LATEST));
        if name == criterion::LATEST && criterion::is_measurement(path) {
            let root = Some(criterion::root(path)).filter(|root| root.starts_with(folder));
            roots
                .entry(root.unwrap_or_else(|| folder.to_owned()))
                .or_default()
                .push(path.to_owned());
        } else if criterion::is_measurement(path) {
            leave("criterion baselines (name one to import it)");
        } else if !(name == ".git"
            || ((name == "change" || name == "report") && is_beside_measurement()))
        {
            continue;
        }
        entries.skip_current_dir();
    }
    inputs.extend(
        roots
            .into_iter()
            .map(|(root, measurements)| Input::Criterion { root, measurements }),
    );
    Ok(())
}
