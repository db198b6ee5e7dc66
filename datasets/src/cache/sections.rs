//! What the cache holds, and which of it counts toward the limit.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// The shortest that ends an entry's name.
const HASH_DIGITS: usize = 12;

#[derive(Clone, Copy, Debug)]
pub struct Section {
    pub name: &'static str,
    pub holds: &'static str,
    /// How far below the section its entries lie. `None` if it does not grow with use, and so is
    /// never evicted from.
    entry_depth: Option<usize>,
}

/// Unfinished runs and hosts' jobs lie in the cache too, but cannot be made again and so are not here.
pub const SECTIONS: [Section; 17] = [
    limited("answers", "reference answers", 1),
    limited("models", "converted models", 1),
    limited("engines", "compiled kernels and engines", 1),
    limited("served", "the same, for served models", 1),
    limited("mismatches", "the outputs of wrong cases", 1),
    limited("logs", "errors too long for a table", 1),
    limited("texts", "prompts", 1),
    limited("revisions", "runners of other commits", 1),
    limited("blobs", "files that another machine sent", 1),
    limited("artifacts", "those files, beside their companions", 1),
    limited("runners", "runners that another machine sent", 2),
    fixed("runtimes", "libraries that `setup` fetches"),
    fixed("downloads", "downloaded models"),
    fixed("networks", "generated networks"),
    fixed("gguf", "the generated language model"),
    fixed("stores", "copies of buckets' files"),
    fixed("cargo-bench", "compiled kernels of `cargo bench`"),
];

impl Section {
    pub fn is_limited(&self) -> bool {
        self.entry_depth.is_some()
    }

    /// Only folders whose names end in a hash, since the cache may have been pointed at a folder
    /// that has a `models` of the user's own.
    pub fn entries(&self, root: &Path) -> Vec<PathBuf> {
        let is_ours = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let hash = name.rsplit('-').next().unwrap_or_default();
            hash.len() >= HASH_DIGITS && hash.bytes().all(|digit| digit.is_ascii_hexdigit())
        };
        self.folders(root).filter(is_ours).collect()
    }

    pub fn bytes(&self, root: &Path) -> u64 {
        bytes_in(&root.join(self.name))
    }

    /// Its entries, and those that are still being made.
    pub(super) fn folders(&self, root: &Path) -> impl Iterator<Item = PathBuf> {
        let section = root.join(self.name);
        let walk = |depth| WalkDir::new(section).min_depth(depth).max_depth(depth);
        let found = self.entry_depth.map(walk).into_iter().flatten().flatten();
        found
            .filter(|one| one.file_type().is_dir())
            .map(|one| one.into_path())
    }
}

/// The entry that a path lies in, with both relative to the cache.
pub(super) fn entry_of(path: &Path) -> Option<PathBuf> {
    let section = SECTIONS
        .iter()
        .find(|section| path.starts_with(section.name))?;
    let length = 1 + section.entry_depth?;
    (path.components().count() >= length).then(|| path.components().take(length).collect())
}

pub(super) fn bytes_in(folder: &Path) -> u64 {
    let all = WalkDir::new(folder).into_iter().flatten();
    let files = all.filter(|one| one.file_type().is_file());
    files
        .filter_map(|file| Some(file.metadata().ok()?.len()))
        .sum()
}

const fn limited(name: &'static str, holds: &'static str, depth: usize) -> Section {
    Section {
        entry_depth: Some(depth),
        ..fixed(name, holds)
    }
}

const fn fixed(name: &'static str, holds: &'static str) -> Section {
    Section {
        name,
        holds,
        entry_depth: None,
    }
}
