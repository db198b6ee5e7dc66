//! Making the cache smaller.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::lease::InUse;
use super::sections::{SECTIONS, bytes_in};
use super::{PARTIAL, is_abandoned};

/// In bytes, of the sections that count toward the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trimmed {
    pub removed: u64,
    pub left: u64,
}

/// Removes the entries that were used longest ago until the rest fit, or are all in use.
pub fn trim(root: &Path, limit: u64) -> Result<Trimmed> {
    for folder in SECTIONS.iter().flat_map(|section| section.folders(root)) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with(PARTIAL) && is_abandoned(&folder) {
            // One that stays costs only room.
            let _ = fs::remove_dir_all(&folder);
        }
    }
    let entries = SECTIONS.iter().flat_map(|section| section.entries(root));
    let mut entries: Vec<_> = entries.map(|entry| (bytes_in(&entry), entry)).collect();
    let total = entries.iter().map(|(bytes, _)| bytes).sum();
    let mut left: u64 = total;

    let in_use = InUse::now(root).with_context(|| format!("cannot use {}", root.display()))?;
    entries.sort_by_cached_key(|(_, entry)| entry.metadata().and_then(|all| all.modified()).ok());
    let mut bins = Vec::new();
    for (bytes, entry) in entries {
        if (left > limit || limit == 0) && !in_use.entries.contains(entry.strip_prefix(root)?) {
            // It goes in one step, so that nobody finds half an entry. The bin's name is made
            // without writing anything, because the disk may be full.
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            let bin = entry.with_file_name(format!("{PARTIAL}{name}.{}", std::process::id()));
            match fs::rename(&entry, &bin) {
                Ok(()) => bins.push(bin),
                Err(_) if entry.exists() => continue,
                // Another process has just evicted it.
                Err(_) => {}
            }
            left -= bytes;
        }
    }
    drop(in_use);
    for bin in bins {
        remove(&bin)?;
    }
    Ok(Trimmed {
        removed: total - left,
        left,
    })
}

/// Removes the sections that the limit leaves alone, and returns their bytes.
pub fn clear_fixed(root: &Path) -> Result<u64> {
    let in_use = InUse::now(root).with_context(|| format!("cannot use {}", root.display()))?;
    ensure!(
        in_use.users == 0,
        "another command is using {}; wait for it to end, or leave out `--all`",
        root.display()
    );
    let fixed = SECTIONS.iter().filter(|section| !section.is_limited());
    let folders = fixed.map(|section| root.join(section.name));
    let mut removed = 0;
    // A link leads to a folder that something else shares.
    for folder in folders.chain([root.join("revisions/target")]) {
        if folder.is_dir() && !folder.is_symlink() {
            removed += bytes_in(&folder);
            remove(&folder)?;
        }
    }
    Ok(removed)
}

fn remove(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if folder.exists() => {
            Err(error).with_context(|| format!("cannot remove {}", folder.display()))
        }
        _ => Ok(()),
    }
}
