//! The folder for everything that can be fetched or computed again.

mod eviction;
mod lease;
mod sections;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use tempfile::TempDir;

pub use eviction::{Trimmed, clear_fixed, trim};
pub use lease::{hand_over, hold};
pub use sections::{SECTIONS, Section};

pub const VARIABLE: &str = "BENCHLAB_CACHE";

const PARTIAL: &str = ".partial-";
const LOCKS: &str = "fetching";
const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

/// `$BENCHLAB_CACHE`, or `benchlab` in the user's cache folder.
pub fn root() -> Result<PathBuf> {
    match std::env::var_os(VARIABLE).filter(|folder| !folder.is_empty()) {
        Some(folder) => Ok(std::path::absolute(folder)?),
        None => {
            let folders = etcetera::choose_base_strategy()
                .with_context(|| format!("there is no home folder; set {VARIABLE}"))?;
            Ok(folders.cache_dir().join("benchlab"))
        }
    }
}

/// A folder in the cache, made if need be, and held.
pub fn folder(name: impl AsRef<Path>) -> Result<PathBuf> {
    let folder = root()?.join(name);
    hold(&folder);
    fs::create_dir_all(&folder).with_context(|| {
        format!(
            "cannot make {}; set {VARIABLE} to a writable folder",
            folder.display()
        )
    })?;
    Ok(folder)
}

/// A folder that goes when it is dropped. Those that killed processes left go a week later: hosts
/// may share one cache, so nothing else shows that their owners are dead.
pub fn scratch() -> Result<TempDir> {
    scratch_in(&folder("scratch")?)
}

/// As [`scratch`], in a folder that holds nothing else.
pub fn scratch_in(section: &Path) -> Result<TempDir> {
    fs::create_dir_all(section)?;
    remove_abandoned(section)?;
    Ok(tempfile::tempdir_in(section)?)
}

fn remove_abandoned(section: &Path) -> Result<()> {
    for left in fs::read_dir(section)?.flatten() {
        if is_abandoned(&left.path()) {
            // One that stays costs only room.
            let _ = fs::remove_dir_all(left.path());
        }
    }
    Ok(())
}

fn is_abandoned(path: &Path) -> bool {
    let changed = path.metadata().and_then(|metadata| metadata.modified());
    changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > WEEK))
}

/// The folder `section/key`, if it is there. It is held either way, for whoever makes it.
pub fn find(section: &str, key: &str) -> Result<Option<PathBuf>> {
    let entry = folder(section)?.join(key);
    hold(&entry);
    Ok(entry.exists().then_some(entry))
}

/// The folder `section/key`. If it is missing, `build` fills a scratch folder, which then takes
/// that name in one step, so a killed or concurrent process never leaves half an entry.
pub fn entry(section: &str, key: &str, build: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    complete(&folder(section)?, key, PARTIAL, build)
}

/// As [`entry`], for what may take gigabytes: processes take turns, so that it is fetched once,
/// and each removes what a killed one left.
pub(crate) fn large_entry(
    section: &str,
    key: &str,
    build: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let section = folder(section)?;
    let entry = section.join(key);
    if entry.exists() {
        return Ok(entry);
    }
    let lock = folder(LOCKS)?.join(key);
    let lock = File::create(&lock).with_context(|| format!("cannot make {}", lock.display()))?;
    // No key has a plus sign, so this is not the start of another key's prefix.
    let prefix = format!("{PARTIAL}{key}+");
    // Where a file system has no locks, the entry still appears in one step.
    if lock.lock().is_ok() {
        for left in fs::read_dir(&section)?.flatten() {
            if left.file_name().to_string_lossy().starts_with(&prefix) {
                // One that stays costs only room.
                let _ = fs::remove_dir_all(left.path());
            }
        }
    }
    complete(&section, key, &prefix, build)
}

fn complete(
    section: &Path,
    key: &str,
    scratch_prefix: &str,
    build: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let entry = section.join(key);
    hold(&entry);
    if !entry.exists() {
        let scratch = tempfile::Builder::new()
            .prefix(scratch_prefix)
            .tempdir_in(section)?;
        build(scratch.path())?;
        match fs::rename(scratch.path(), &entry) {
            Err(error) if !entry.exists() => {
                return Err(error).with_context(|| format!("cannot make {}", entry.display()));
            }
            // Another process may have finished the same entry first.
            _ => {}
        }
    }
    Ok(entry)
}

#[cfg(all(test, unix))]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_scratch_folders_over_a_week_old_are_removed() {
        let section = tempfile::tempdir().unwrap();
        let now = SystemTime::now();
        let kept = [now - 2 * WEEK, now - WEEK / 2, now + 2 * WEEK].map(|time| {
            let folder = tempfile::tempdir_in(&section).unwrap().keep();
            fs::write(folder.join("model.onnx"), "").unwrap();
            File::open(&folder).unwrap().set_modified(time).unwrap();
            remove_abandoned(section.path()).unwrap();
            folder.exists()
        });
        assert_eq!(kept, [false, true, true]);
    }
}
