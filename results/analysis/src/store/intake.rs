//! Adding what one import brings, with one reading of the store however many files it has.

use std::collections::HashMap;

use anyhow::{Result, bail};
use benchlab_record::Part;
use jiff::Timestamp;

use super::imported::Known;
use super::placement::Placement;
use super::{Damage, Depth, Imported, Store, measured, name};
use crate::history::{History, Source};

/// After this many offers, their points are written several to a file, and ever more.
const WRITTEN_SINGLY: usize = 64;
/// No more than about this many points wait to be written.
const MOST_WAITING: usize = 1 << 18;

/// What one file holds. It is stored whole or not at all.
pub(crate) enum Offer {
    Record(Box<Part>),
    Points(Box<Imported>),
}

struct Intake<'a> {
    store: &'a Store,
    damage: Option<Damage>,
    /// The file of samples of each part, by its batch.
    parts: HashMap<u64, String>,
    known: Known,
    /// The offers of points that are still to come.
    points_to_come: usize,
    placement: Placement,
    /// What the next offer of points takes as its [`Position::added`](crate::history::Position).
    next_added: i64,
    waiting: Vec<History>,
    waiting_points: usize,
    taken: usize,
}

impl Store {
    /// Returns how many points and failures of each offer the store did not have. With `are_new`,
    /// they go after all that it has, whatever their dates.
    pub(crate) fn take(&self, mut offers: Vec<Offer>, are_new: bool) -> Result<Vec<usize>> {
        let is_points = |offer: &&Offer| matches!(offer, Offer::Points(_));
        let points_to_come = offers.iter().filter(is_points).count();
        let stored = self.read_points(match points_to_come {
            0 => Depth::Sources,
            _ => Depth::Values,
        });
        // A record is stored even by a writer that may not list, or in a bucket that it makes.
        let stored = stored.unwrap_or_else(|error| History {
            damage: vec![self.damage(name::POINTS, &format!("{error:#}"))],
            ..History::default()
        });
        let imports = stored.sources.iter().filter(|source| source.part.is_none());
        let after_imports = imports.map(|source| source.position.added + 1).max();
        let mut known = Known::default();
        if points_to_come > 0 {
            known.learn(&stored);
        }
        for offer in &mut offers {
            if let Offer::Points(imported) = offer {
                known.date_new_results(imported);
            }
        }
        let mut intake = Intake {
            store: self,
            damage: stored.damage.first().cloned(),
            parts: (stored.sources.iter())
                .filter(|source| source.part.is_some())
                .filter_map(|source| Some((source.batch, source.samples.clone()?)))
                .collect(),
            known,
            points_to_come,
            placement: Placement::new(&stored.sources, &offers, are_new),
            next_added: after_imports
                .unwrap_or(0)
                .max(Timestamp::now().as_microsecond()),
            waiting: Vec::new(),
            waiting_points: 0,
            taken: 0,
        };
        drop(stored);
        let take = |offer| match offer {
            Offer::Record(part) => intake.take_record(&part),
            Offer::Points(imported) => intake.take_points(*imported),
        };
        let added: Result<Vec<_>> = offers.into_iter().map(take).collect();
        let written = intake.write();
        added.and_then(|added| written.map(|()| added))
    }
}

impl Intake<'_> {
    fn take_record(&mut self, part: &Part) -> Result<usize> {
        let known = self.parts.get(&measured::batch_of(part));
        if known.is_some_and(|path| matches!(self.store.read(path), Ok(Some(_)))) {
            return Ok(0);
        }
        let mut history = self.store.add_samples(part)?;
        let results = history.series.len() + history.failures.len();
        // A known part comes this far only to mend its samples.
        if known.is_none() {
            let Source { batch, samples, .. } = history.sources[0].clone();
            self.parts.extend(samples.map(|path| (batch, path)));
            self.placement.apply(&mut history.sources);
            self.add(history)?;
        }
        Ok(results)
    }

    fn take_points(&mut self, mut imported: Imported) -> Result<usize> {
        if let Some(damage) = &self.damage {
            bail!(
                "without all the stored points, new ones cannot be told from known ones: {damage}"
            );
        }
        self.points_to_come -= 1;
        self.known.drop_from(&mut imported);
        let results = imported.result_count();
        if results > 0 {
            let mut history = imported.to_history(imported.batch(&self.known), self.next_added);
            self.next_added += 1;
            self.store.add_imported_samples(&imported, &mut history)?;
            drop(imported);
            self.placement.apply(&mut history.sources);
            if self.points_to_come > 0 {
                self.known.learn(&history);
            }
            self.add(history)?;
        }
        Ok(results)
    }

    fn add(&mut self, history: History) -> Result<()> {
        let lengths = history.series.iter().map(|series| series.points.len());
        self.waiting_points += lengths.sum::<usize>();
        self.waiting.push(history);
        self.taken += 1;
        let is_due = self.waiting.len() * WRITTEN_SINGLY >= self.taken
            || self.waiting_points >= MOST_WAITING;
        if is_due { self.write() } else { Ok(()) }
    }

    fn write(&mut self) -> Result<()> {
        self.waiting_points = 0;
        let waiting = std::mem::take(&mut self.waiting);
        match waiting.as_slice() {
            [] => Ok(()),
            [history] => self.store.add_points(history),
            _ => self.store.add_points(&History::merge(waiting)),
        }
    }
}
