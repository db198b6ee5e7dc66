//! Where points came from: a part of a run, or one moment of an import.

use std::collections::BTreeMap;

use benchlab_record::{CaseSummary, Part, Position, Purpose, Selection};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::ImportFacts;

/// What stood around a measurement and seldom changes: driver, libraries, hashes, the host.
pub type Context = BTreeMap<String, String>;

/// The name of the driver in a [`Context`].
pub const DRIVER: &str = "driver";

/// A series has at most one point from each source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// A hash of the part or the import, so that a second copy is known for one.
    pub batch: u64,
    pub position: Position,
    /// The date that it was imported with, where its position has another time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock: Option<Timestamp>,
    /// Version 0.1 wrote this on a source that it stored after one with a later date.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arrived: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The file of the store that holds the raw samples.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub samples: Option<String>,
    /// Absent for an import.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Box<PartFacts>>,
    /// Present only for an import that has any such facts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<Box<ImportFacts>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartFacts {
    pub run: String,
    pub host: String,
    /// What its own clock said, where its position has a later time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock: Option<Timestamp>,
    pub purpose: Purpose,
    pub attempt: u32,
    pub branch: Option<String>,
    pub dirty: bool,
    /// Without its list of workloads, which the series give.
    pub selection: Selection,
    /// The host's details, as a place in [`History::contexts`](super::History::contexts).
    pub context: u32,
    /// The benchmarks that had no answers to be checked against. Older stores do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<Vec<String>>,
}

/// A later date comes from a wrong clock. The margin is for local times that were read as UTC.
pub(crate) fn horizon() -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(24)
}

impl Source {
    /// The date that its own clock gave it, which tables and filters use.
    pub fn time(&self) -> Option<Timestamp> {
        let part_clock = self.part.as_ref().and_then(|part| part.clock);
        self.clock.or(part_clock).or(self.position.time)
    }

    /// Its position in microseconds since 1970. A point with no time is as new as its import.
    pub(crate) fn age(&self) -> i64 {
        let Position { time, added, .. } = self.position;
        time.map_or(added, Timestamp::as_microsecond)
    }

    /// Gives it another place in the history. It keeps its own date.
    pub(crate) fn move_to(&mut self, place: Timestamp) {
        self.clock = self.time().filter(|date| *date != place);
        self.position.time = Some(place);
    }

    /// The run's id. Imported points share one if they share a time, an index and a commit.
    pub fn run(&self) -> String {
        if let Some(part) = &self.part {
            return part.run.clone();
        }
        let (time, Position { index, repeat, .. }) = (self.time(), self.position);
        let is_bare = time.is_none() && index.is_none() && self.commit.is_none();
        let is_sample = self.imported.as_ref().is_some_and(|facts| facts.is_sample)
            || (time.is_some() && self.commit.is_some());
        let moment = (
            time,
            index,
            &self.commit,
            if is_sample { 0 } else { repeat },
            is_bare.then_some(self.batch),
        );
        format!("import-{}", super::short_hash(&moment))
    }

    /// How a person would find it: by the run's id, else by its date or its place in a file.
    pub fn label(&self) -> String {
        match (&self.part, self.time(), self.position.index) {
            (Some(part), ..) => format!("run {}", part.run),
            (None, Some(time), _) => time.strftime("%F").to_string(),
            (None, None, Some(index)) => format!("index {index}"),
            (None, None, None) => format!("point {} of an import", self.position.repeat),
        }
    }

    pub fn branch(&self) -> Option<&str> {
        match &self.part {
            Some(part) => part.branch.as_deref(),
            None => self.imported.as_ref()?.branch.as_deref(),
        }
    }

    /// Whether tracked files differed from the commit.
    pub fn is_dirty(&self) -> bool {
        self.part.as_ref().is_some_and(|part| part.dirty)
            || self.imported.as_ref().is_some_and(|facts| facts.dirty)
    }

    /// Imported points count as measured.
    pub fn purpose(&self) -> Purpose {
        self.part
            .as_ref()
            .map_or(Purpose::Measure, |part| part.purpose)
    }

    /// Whether it measured a clean tree in full, on `branch` or on no known branch.
    pub fn forms_baseline(&self, branch: Option<&str>) -> bool {
        let on_branch = self.branch().is_none() || self.branch() == branch;
        self.purpose() == Purpose::Measure && !self.is_dirty() && on_branch
    }
}

impl PartFacts {
    pub(crate) fn new(part: &Part, context: u32) -> Self {
        let header = &part.header;
        let unchecked = part
            .summaries()
            .into_iter()
            .filter(CaseSummary::is_unchecked);
        Self {
            unchecked: Some(unchecked.map(|summary| summary.case.benchmark()).collect()),
            run: header.run.id.clone(),
            host: header.host.name.clone(),
            clock: header.sorts_at.map(|_| header.run.time),
            purpose: header.run.purpose,
            attempt: header.attempt,
            branch: header.run.project.branch.clone(),
            dirty: header.run.project.dirty,
            selection: Selection {
                workloads: Vec::new(),
                ..header.run.selection.clone()
            },
            context,
        }
    }
}
