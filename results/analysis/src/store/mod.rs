//! The append-only store of runs: Parquet files in a folder or an S3 bucket.

mod backend;
mod bucket;
mod compaction;
mod folder;
mod future_dates;
mod imported;
mod intake;
mod measured;
mod name;
mod parquet;
mod placement;
mod points_file;
mod reading;
mod samples_file;

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use backend::{Backend, Entry};
pub use compaction::Compaction;
pub(crate) use imported::Imported;
pub(crate) use intake::Offer;
use parquet::FORMAT;
pub use points_file::Depth;

const ALTERED: &str = "it has been cut short or altered; restore it, or move it out of the store \
                       and run `benchlab compact`";

/// Any number of processes may use one store at once.
pub struct Store {
    backend: Box<dyn Backend>,
    location: String,
}

/// A file that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Damage {
    pub file: String,
    pub reason: String,
}

impl Store {
    /// Opens a folder, which the first write makes, or `s3://BUCKET/PREFIX`. It writes nothing.
    pub fn open(location: &str) -> Result<Self> {
        Self::open_with_cache(location, None)
    }

    /// A bucket keeps copies of its files under `cache`.
    pub fn open_with_cache(location: &str, cache: Option<&Path>) -> Result<Self> {
        let backend: Box<dyn Backend> = match location.split_once("://") {
            Some(("s3", address)) => Box::new(bucket::Bucket::open(address, cache)?),
            Some((scheme, _)) => {
                bail!("a store is a folder or s3://BUCKET/PREFIX, not {scheme}://")
            }
            None => {
                let path = Path::new(location);
                let nearest = path.ancestors().find(|ancestor| ancestor.exists());
                ensure!(
                    nearest.is_none_or(Path::is_dir),
                    "the store {location} is not a folder; name one with --store"
                );
                Box::new(folder::Folder(path.to_owned()))
            }
        };
        Ok(Self {
            backend,
            location: location.trim_end_matches('/').to_owned(),
        })
    }

    /// Fails now, before anything is measured, if results could not be stored afterwards.
    pub fn check_writable(&self) -> Result<()> {
        let path = format!("{}/.write-check-{}", name::POINTS, std::process::id());
        self.write_as(&path, Vec::new())?;
        // Writers need not be allowed to delete.
        let _ = self.backend.remove(&path);
        Ok(())
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let mut entries = self
            .backend
            .list(folder)
            .with_context(|| format!("cannot list {}", self.locate(folder)))?;
        entries.retain(|entry| name::is_stored(&entry.path));
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    /// Only bytes that fit their name reach a decoder. `None` if the file is gone.
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let bytes = self.backend.read(path)?;
        ensure!(
            bytes.as_ref().is_none_or(|bytes| name::fits(path, bytes)),
            ALTERED
        );
        Ok(bytes)
    }

    fn decode<T>(
        &self,
        path: &str,
        decode: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<Option<T>, Damage> {
        let content = self
            .read(path)
            .and_then(|bytes| bytes.as_deref().map(decode).transpose());
        content.map_err(|error| self.damage(path, &format!("{error:#}")))
    }

    /// Returns the file's path within the store.
    fn write(&self, folder: &str, bytes: Vec<u8>) -> Result<String> {
        let path = name::of(folder, &bytes);
        self.write_as(&path, bytes)?;
        Ok(path)
    }

    fn write_as(&self, path: &str, bytes: Vec<u8>) -> Result<()> {
        let advice = || {
            format!(
                "cannot write to the store {self}; check its permissions, or name another with --store"
            )
        };
        self.backend.write(path, bytes).with_context(advice)
    }

    fn damage(&self, path: &str, reason: &str) -> Damage {
        Damage {
            file: self.locate(path),
            reason: reason.to_owned(),
        }
    }

    fn locate(&self, path: &str) -> String {
        format!("{self}/{path}")
    }
}

impl fmt::Display for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.location)
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "cannot read {}: {}", self.file, self.reason)
    }
}

#[cfg(test)]
mod tests;
