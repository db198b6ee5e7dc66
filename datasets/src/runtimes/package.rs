//! One pinned Python package, kept as a flat folder of its libraries, headers or programs, and its licences.

use std::env::consts::{ARCH, DLL_SUFFIX, OS};
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::pip::{self, Patience};
use crate::cache;

const SECTION: &str = "runtimes";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Package {
    pub name: &'static str,
    pub version: &'static str,
    /// Published as a source package, whose build step fetches the wheel from its maker.
    pub(super) is_stub: bool,
    contents: Contents,
}

/// What is kept of a package.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Contents {
    Libraries,
    /// The folder of this name, such as `include`.
    Folder(&'static str),
}

impl Package {
    /// Where its libraries are, if it is installed.
    pub fn folder(&self) -> Option<PathBuf> {
        let folder = cache::root().ok()?.join(SECTION).join(self.key());
        folder.is_dir().then_some(folder)
    }

    pub(super) const fn wheel(name: &'static str, version: &'static str) -> Self {
        Self {
            name,
            version,
            is_stub: false,
            contents: Contents::Libraries,
        }
    }

    pub(super) const fn stub(name: &'static str, version: &'static str) -> Self {
        Self {
            is_stub: true,
            ..Self::wheel(name, version)
        }
    }

    pub(super) const fn headers(name: &'static str, version: &'static str) -> Self {
        Self {
            contents: Contents::Folder("include"),
            ..Self::wheel(name, version)
        }
    }

    pub(super) const fn programs(name: &'static str, version: &'static str) -> Self {
        Self {
            contents: Contents::Folder("bin"),
            ..Self::wheel(name, version)
        }
    }

    /// For a tool of the lab's own tests: its folder, fetched first if need be.
    pub fn fetched(&self) -> Result<PathBuf> {
        self.fetch(Patience::Short)?;
        self.folder()
            .with_context(|| format!("{self} has gone from the cache"))
    }

    pub(super) fn fetch(&self, patience: Patience) -> Result<()> {
        cache::large_entry(SECTION, &self.key(), |folder| {
            let unpacked = tempfile::tempdir_in(folder)?;
            pip::install(self, unpacked.path(), patience)?;
            keep_files(unpacked.path(), folder, is_licence)?;
            if let Contents::Folder(name) = self.contents {
                return keep_folder(unpacked.path(), folder, name);
            }
            ensure!(
                keep_files(unpacked.path(), folder, is_library)? > 0,
                "the package holds no library; check which index pip uses"
            );
            Ok(())
        })?;
        Ok(())
    }

    /// Hosts of different kinds may share one home folder.
    fn key(&self) -> String {
        format!("{}-{}-{OS}-{ARCH}", self.name, self.version)
    }
}

impl fmt::Display for Package {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.name, self.version)
    }
}

fn keep_folder(unpacked: &Path, folder: &Path, name: &str) -> Result<()> {
    let entries = WalkDir::new(unpacked).into_iter().flatten();
    let found = entries
        .filter(|entry| entry.file_name() == name)
        .min_by_key(DirEntry::depth)
        .with_context(|| {
            format!("the package has no folder `{name}`; check which index pip uses")
        })?;
    Ok(fs::rename(found.path(), folder.join(name))?)
}

/// Moves the files whose names, in lower case, are wanted, and counts them.
fn keep_files(unpacked: &Path, folder: &Path, is_wanted: fn(&str) -> bool) -> Result<usize> {
    let mut kept = 0;
    for entry in WalkDir::new(unpacked) {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if entry.file_type().is_file() && is_wanted(&name) {
            fs::rename(entry.path(), folder.join(entry.file_name()))?;
            kept += 1;
        }
    }
    Ok(kept)
}

fn is_library(name: &str) -> bool {
    name.contains(DLL_SUFFIX) && !name.contains("pybind")
}

fn is_licence(name: &str) -> bool {
    name.starts_with("license") || name.starts_with("thirdpartynotices")
}
