//! The points of one file, in the order of its rows.

use std::collections::HashMap;

use benchlab_record::Direction;
use jiff::Timestamp;
use serde::Serialize;

use crate::{Failure, ImportFacts};

/// Name each series and moment once, then add points.
#[derive(Clone, Debug, Default)]
pub struct Points {
    pub series: Vec<(SeriesName, Vec<Row>)>,
    series_ids: HashMap<SeriesName, SeriesId>,
    pub moments: Vec<Moment>,
    moment_ids: HashMap<Moment, MomentId>,
    /// Each has its turn, if it is a row of its own.
    pub failures: Vec<(Failure, Option<u32>)>,
    pub samples: Vec<Vec<f64>>,
    /// How many points and rows of failures have been added.
    turns: u32,
    /// The time of the import itself, where results without one were given it.
    pub clock: Option<Timestamp>,
    /// Whether the tool leaves a benchmark's last result in place when that benchmark fails.
    pub may_be_stale: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SeriesName {
    pub benchmark: String,
    pub metric: String,
    pub unit: String,
    pub direction: Direction,
    pub host: String,
    pub device: Option<String>,
}

/// When a point was measured, as far as its file says. Points that tie keep the order given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Moment {
    pub time: Option<Timestamp>,
    pub index: Option<i64>,
    pub commit: Option<String>,
    pub facts: ImportFacts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SeriesId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MomentId(pub u32);

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub turn: u32,
    pub moment: u32,
    pub value: f64,
    pub interval: (f64, f64),
    pub samples: Option<u32>,
}

impl Points {
    pub fn with_clock(clock: Option<Timestamp>) -> Self {
        Self {
            clock,
            ..Self::default()
        }
    }

    /// The same name gives the same id. A series keeps the direction that it was first given.
    pub fn series(&mut self, key: SeriesName) -> SeriesId {
        let identity = SeriesName {
            direction: Direction::Neither,
            ..key.clone()
        };
        *self.series_ids.entry(identity).or_insert_with(|| {
            self.series.push((key, Vec::new()));
            SeriesId(self.series.len() as u32 - 1)
        })
    }

    /// The same moment gives the same id.
    pub fn moment(&mut self, moment: Moment) -> MomentId {
        *self.moment_ids.entry(moment).or_insert_with_key(|moment| {
            self.moments.push(moment.clone());
            MomentId(self.moments.len() as u32 - 1)
        })
    }

    /// Times are in `ns`, and the value is finite.
    pub fn point(
        &mut self,
        series: SeriesId,
        moment: MomentId,
        value: f64,
        interval: Option<(f64, f64)>,
        samples: Vec<f64>,
    ) {
        let samples = (!samples.is_empty()).then(|| {
            self.samples.push(samples);
            self.samples.len() as u32 - 1
        });
        let interval = interval.unwrap_or((f64::NAN, f64::NAN));
        self.turns += 1;
        self.series[series.0 as usize].1.push(Row {
            turn: self.turns,
            moment: moment.0,
            value,
            interval,
            samples,
        });
    }

    /// A benchmark that failed in place of giving a value. With `in_turn` it comes after the
    /// points so far and before the later ones; without, it stands beside those of its moment.
    /// Its `source` is a [`MomentId`].
    pub fn failure(&mut self, failure: Failure, in_turn: bool) {
        self.turns += 1;
        self.failures.push((failure, in_turn.then_some(self.turns)));
    }

    pub fn point_count(&self) -> usize {
        self.series.iter().map(|(_, rows)| rows.len()).sum()
    }
}
