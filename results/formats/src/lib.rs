//! Reads other tools' results. A file's format is recognised by its content.

mod facts;
mod findings;
pub mod formula_guard;
pub mod points;
mod readers;
mod reading;
mod repeats;
mod source;
mod spelling;
mod table;
mod walk;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rayon::prelude::*;
use serde::Serialize;

pub use facts::{DETACHED, Failure, ImportFacts, Omission};
pub use findings::{Failed, Findings, Left};
use readers::criterion;
use source::Source;
pub use spelling::date::{DateOrder, parse_time};
pub use spelling::number::DecimalMark;
pub use spelling::unit::Unit;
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
    pub files: Vec<File<'a>>,
    pub refused: Vec<Refused>,
    pub left: Vec<Left>,
}

pub struct File<'a> {
    pub path: PathBuf,
    pub format: &'static str,
    pub findings: Findings<'a>,
}

#[derive(Debug, Serialize)]
pub struct Refused {
    pub path: String,
    pub reason: String,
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

    /// Reads text that is already in memory. The path only names it.
    pub fn from_text(path: &Path, text: String, options: &'a Options) -> Result<Self> {
        Self::from_source(&Source::new(path, text), options)
    }

    fn from_source(source: &Source, options: &'a Options) -> Result<Self> {
        let format = readers::ALL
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
}
