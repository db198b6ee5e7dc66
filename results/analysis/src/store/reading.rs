//! Reading the history while others write to it and compact it.

use std::collections::HashSet;

use anyhow::{Result, bail};
use jiff::Timestamp;
use polars::prelude::DataFrame;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::backend::Entry;
use super::imported::prefixes;
use super::{Damage, Depth, FORMAT, Store, future_dates, name, parquet, points_file, samples_file};
use crate::history::{Action, Filter, History, Mark};

/// How many listings a reader makes before it gives up on a store that will not hold still.
const LISTINGS: usize = 100;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

impl Store {
    /// Every point that the filter admits, of any purpose and branch, under its newest name.
    /// A damaged file is named in [`History::damage`], and the rest is read.
    pub fn history(&self, filter: &Filter, depth: Depth) -> Result<History> {
        let mut history = self.read_points(depth)?;
        let (marks, damage) = self.marks()?;
        history.damage.extend(damage);
        let cut_short = self
            .list(name::SAMPLES)?
            .into_iter()
            .filter(|entry| !name::fits_size(&entry.path, entry.size));
        history
            .damage
            .extend(cut_short.map(|entry| self.damage(&entry.path, super::ALTERED)));
        history.drop_superseded();
        let mut marks = History::marks_in_force(marks);
        marks.iter_mut().for_each(prefixes::convert_levels);
        future_dates::convert_retirements(&mut marks, &history.sources);
        history.apply_marks(marks);
        history.narrow(filter);
        Ok(history)
    }

    /// All that were ever made, oldest first, and the files that could not be read.
    pub fn marks(&self) -> Result<(Vec<Mark>, Vec<Damage>)> {
        let decode = |bytes: &[u8]| {
            parquet::refuse_newer(
                serde_json::from_slice::<Versioned<serde_json::Value>>(bytes)?.format,
            )?;
            Ok(serde_json::from_slice::<Versioned<Mark>>(bytes)?.content)
        };
        let (mut marks, mut damage) = (Vec::new(), Vec::new());
        for Entry { path, .. } in self.list(name::MARKS)? {
            match self.decode(&path, decode) {
                Ok(mark) => marks.extend(mark),
                Err(found) => damage.push(found),
            }
        }
        marks.sort_by_key(|mark| (mark.round, mark.time));
        Ok((marks, damage))
    }

    /// Makes a mark of each action. They apply after all that the store has.
    pub fn add_marks(&self, actions: Vec<Action>, reason: &str) -> Result<Vec<Mark>> {
        let mut last = self.marks()?.0.pop().map(|mark| (mark.round, mark.time));
        let add = |action| {
            let time = Timestamp::now();
            let round = last.and_then(|(round, then)| {
                let next = (time < then).then(|| round.unwrap_or(0) + 1);
                next.or(round)
            });
            last = Some((round, time));
            let mark = Mark {
                time,
                round,
                reason: reason.to_owned(),
                action,
            };
            let file = Versioned {
                format: FORMAT,
                content: &mark,
            };
            self.write(name::MARKS, serde_json::to_vec_pretty(&file)?)?;
            Ok(mark)
        };
        actions.into_iter().map(add).collect()
    }

    /// The raw samples in one file; `None` if it has been removed to save space.
    pub(crate) fn samples(&self, path: &str) -> Result<Option<DataFrame>, Damage> {
        self.decode(path, samples_file::decode_table)
    }

    /// A table of samples with no rows.
    pub(crate) fn no_samples() -> Result<DataFrame> {
        samples_file::table(&[])
    }

    /// A listing made during a compaction may miss both the old files and the new one, so it is
    /// repeated until it brings nothing new.
    pub(super) fn read_points(&self, depth: Depth) -> Result<History> {
        let (mut seen, mut pieces, mut damage) = (HashSet::new(), Vec::new(), Vec::new());
        for listing in 0..LISTINGS {
            let mut fresh = self.list(name::POINTS)?;
            fresh.retain(|entry| seen.insert(entry.path.clone()));
            if fresh.is_empty() && listing > 0 {
                pieces.iter_mut().for_each(prefixes::convert_series);
                future_dates::convert_sources(&mut pieces);
                return Ok(History {
                    damage,
                    ..History::merge(pieces)
                });
            }
            let read =
                |entry: &Entry| self.decode(&entry.path, |bytes| points_file::decode(bytes, depth));
            for piece in fresh.par_iter().map(read).collect::<Vec<_>>() {
                match piece {
                    Ok(piece) => pieces.extend(piece),
                    Err(found) => damage.push(found),
                }
            }
        }
        bail!("{self} changes faster than it can be read; try again")
    }
}
