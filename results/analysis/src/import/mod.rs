//! Other tools' results, told by their content and read whole before any is stored.

mod findings;
mod formats;
mod reading;
mod repeats;
mod source;
mod spelling;
mod summary;
mod table;
mod walk;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rayon::prelude::*;

use crate::store::{Offer, Store};
use findings::Findings;
pub use findings::{Failed, Left};
use formats::criterion;
use source::Source;
pub use spelling::date::{DateOrder, parse_time};
pub use spelling::number::DecimalMark;
pub(crate) use spelling::unit::Unit;
pub use summary::{Refused, Summary, Taken};
use walk::Input;

/// What a file may lack, or leave in doubt.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub commit: Option<String>,
    pub branch: Option<String>,
    pub host: Option<String>,
    pub time: Option<Timestamp>,
    /// Whether `time` is that of the import, and so does not tell one import from another.
    pub time_is_now: bool,
    pub dates: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
}

/// Files that have been read and not yet stored.
pub struct Import<'a> {
    files: Vec<File<'a>>,
    pub refused: Vec<Refused>,
    pub left: Vec<Left>,
}

struct File<'a> {
    path: PathBuf,
    format: &'static str,
    findings: Findings<'a>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "it is in no format that benchlab reads. A CSV needs a header with `value` and one of `name`, \
     `series` or `benchmark`; `benchlab import --help` lists the other formats"
)]
struct UnknownFormat;

impl<'a> Import<'a> {
    /// Reads files, and every file of results in folders. A bad file is listed in `refused`.
    pub fn read(paths: &[PathBuf], options: &'a Options) -> Result<Self> {
        let mut import = Self {
            files: Vec::new(),
            refused: Vec::new(),
            left: Vec::new(),
        };
        let inputs = walk::inputs(paths, &mut import.left)?;
        let files: Vec<_> = inputs
            .par_iter()
            .map(|input| File::read(input, options))
            .collect();
        for (input, file) in inputs.iter().zip(files) {
            let (Input::File { path, .. } | Input::Criterion { root: path, .. }) = input;
            let path = path.display().to_string();
            let was_found = matches!(input, Input::File { named: false, .. });
            match file {
                Ok(file) => import.files.push(file),
                Err(error) if was_found && error.is::<UnknownFormat>() => {
                    Left::note(&mut import.left, "files in no known format", &path);
                }
                Err(error) if was_found && error.is::<source::Unreadable>() => {
                    Left::note(
                        &mut import.left,
                        "files that are empty, over 1 GiB or not UTF-8 text",
                        &path,
                    );
                }
                Err(error) => import.refused.push(Refused {
                    path,
                    reason: format!("{error:#}"),
                }),
            }
        }
        Ok(import)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Each file is stored whole or not at all. Points that the store has are not added again.
    /// With `are_new`, the results go after all that the store has, whatever their dates.
    pub fn store(self, store: &Store, are_new: bool) -> Result<Summary> {
        let (mut files, offers): (Vec<_>, _) = self.files.into_iter().map(File::offer).unzip();
        for (file, added) in files.iter_mut().zip(store.take(offers, are_new)?) {
            file.added = added;
        }
        Ok(Summary {
            files,
            refused: self.refused,
            left: self.left,
        })
    }
}

impl<'a> File<'a> {
    fn read(input: &Input, options: &'a Options) -> Result<Self> {
        match input {
            Input::File { path, .. } => Self::from_source(&Source::read(path)?, options),
            Input::Criterion { root, measurements } => {
                Self::new(root, criterion::NAME, options, |findings| {
                    measurements
                        .iter()
                        .try_for_each(|folder| criterion::read(folder, findings))
                })
            }
        }
    }

    fn from_source(source: &Source, options: &'a Options) -> Result<Self> {
        let format = formats::ALL
            .iter()
            .find(|format| (format.recognises)(source));
        let format = format.ok_or(UnknownFormat)?;
        Self::new(&source.path, format.name, options, |findings| {
            (format.read)(source, findings)
        })
    }

    fn new(
        path: &Path,
        format: &'static str,
        options: &'a Options,
        read: impl FnOnce(&mut Findings) -> Result<()>,
    ) -> Result<Self> {
        let mut findings = Findings::new(options);
        read(&mut findings).with_context(|| format!("read as {format}"))?;
        let Findings {
            benchmarks,
            failures,
            left,
            part,
            ..
        } = &findings;
        let accounted_for = benchmarks.len() + failures.len() + left.len();
        ensure!(
            accounted_for > 0 || part.is_some(),
            "read as {format}: it holds no results"
        );
        Ok(Self {
            path: path.to_owned(),
            format,
            findings,
        })
    }

    /// What it holds, with nothing added yet.
    fn offer(self) -> (Taken, Offer) {
        let Findings {
            imported,
            part,
            benchmarks,
            failures,
            left,
            guessed,
            blanks,
            has_undated,
            ..
        } = self.findings;
        let (points, offer) = match part {
            Some(part) => {
                let summaries = part.summaries();
                let points = summaries.iter().map(|summary| summary.metrics.len()).sum();
                (points, Offer::Record(part.into()))
            }
            None => (imported.point_count(), Offer::Points(imported.into())),
        };
        let taken = Taken {
            path: self.path.display().to_string(),
            format: self.format,
            benchmarks: benchmarks.len(),
            points,
            blanks,
            added: 0,
            undated: has_undated,
            failures,
            left,
            guessed,
        };
        (taken, offer)
    }
}
