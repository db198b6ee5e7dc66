//! Cutting each series into levels, and saying what stood beside each change.

mod cause;
mod listing;
mod partition;
mod shapes;

use benchlab_record::Direction;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::Serialize;

pub use cause::{Cause, Difference};
pub use listing::Listing;
use partition::{Level, Partition};

use crate::history::{History, Series, short_hash};
use crate::scale::{Scale, percent_change};
use crate::settings::Settings;

#[derive(Clone, Debug)]
pub struct Trends {
    /// One for each series of the history, in the same order.
    pub series: Vec<SeriesTrend>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct SeriesTrend {
    pub changes: Vec<Change>,
    /// A move away from the series' first points, which are too few to call a level.
    pub early: Option<Shift>,
    /// A move that still lasts, and has too few points to call a level.
    pub recent: Option<Shift>,
    pub spikes: Vec<Spike>,
    pub flipping: Vec<Flipping>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// Made from the series and the run, so it stays as the history grows.
    pub id: String,
    /// Of the first point after the change, counting from 0.
    pub index: usize,
    /// Absent where the level before was zero.
    pub percent: Option<f64>,
    pub before: f64,
    pub after: f64,
    /// Absent for a metric with no direction.
    pub worse: Option<bool>,
    /// Whether it reaches the series' least change.
    pub matters: bool,
    pub run: String,
    pub time: Option<Timestamp>,
    /// The last commit at the old level, and the first at the new.
    pub commits: (Option<String>, Option<String>),
    pub differences: Vec<Difference>,
    pub cause: Cause,
    /// The reason given when its level was accepted.
    pub accepted: Option<String>,
}

/// A move with too few points on one side of it to be a change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Shift {
    /// Of the first point after it.
    pub index: usize,
    pub percent: Option<f64>,
    pub before: f64,
    pub after: f64,
}

/// A point far from its level, which did not last.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spike {
    pub index: usize,
    pub percent: Option<f64>,
    pub level: f64,
}

/// A stretch in which the series keeps switching between two levels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Flipping {
    pub start: usize,
    /// Just past its last point.
    pub end: usize,
    pub low: f64,
    pub high: f64,
}

/// Give it a history that holds only what forms baselines.
pub fn analyse(history: &History, settings: &Settings) -> Trends {
    let mut series: Vec<_> = history
        .series
        .par_iter()
        .map(|series| SeriesTrend::new(history, series, settings))
        .collect();
    cause::attribute(history, settings, &mut series);
    Trends { series }
}

impl SeriesTrend {
    fn new(history: &History, series: &Series, settings: &Settings) -> Self {
        let mut trend = Self::default();
        if series.points.is_empty() {
            return trend;
        }
        let policy = settings.policy(&series.key);
        let scale = Scale::fitting(series.points.iter().map(|point| point.value));
        let values: Vec<_> = series
            .points
            .iter()
            .map(|point| scale.apply(point.value))
            .collect();
        let least = |level: &Level| scale.distance(level.median, policy.least_change);
        let mut partition = Partition::new(&values);
        partition.join_flips(&values);
        for level in &partition.levels {
            if let Some((low, high)) = shapes::two_levels(&values[level.span.clone()], least(level))
            {
                let (start, end) = (level.span.start, level.span.end);
                trend.flipping.push(Flipping {
                    start,
                    end,
                    low: scale.undo(low),
                    high: scale.undo(high),
                });
                continue;
            }
            let strays = partition.strays(&values, level, least(level));
            let shift = |index, old: &Level, new: &Level| {
                let (before, after) = (scale.undo(old.median), scale.undo(new.median));
                Shift {
                    index,
                    percent: percent_change(before, after),
                    before,
                    after,
                }
            };
            if let Some(first) = &strays.first {
                trend.early = Some(shift(first.span.end, first, level));
            }
            if let Some(last) = &strays.last {
                trend.recent = Some(shift(last.span.start, level, last));
            }
            let level = scale.undo(level.median);
            trend
                .spikes
                .extend(strays.spikes.into_iter().map(|index| Spike {
                    index,
                    percent: percent_change(level, series.points[index].value),
                    level,
                }));
        }
        let accepted = history.marks.accepted(&series.key);
        for [old, new] in partition.levels.array_windows() {
            let (index, before, after) = (
                new.span.start,
                scale.undo(old.median),
                scale.undo(new.median),
            );
            let (last, first) = (&series.points[index - 1], &series.points[index]);
            let source = history.source(first);
            let stay = source.position..=history.source(&series.points[new.span.end - 1]).position;
            trend.changes.push(Change {
                id: short_hash(&(series.key.identity(), source.run()))[..10].to_owned(),
                index,
                percent: percent_change(before, after),
                before,
                after,
                worse: match policy.direction {
                    Direction::LowerIsBetter => Some(after > before),
                    Direction::HigherIsBetter => Some(after < before),
                    Direction::Neither => None,
                },
                matters: (new.median - old.median).abs() >= least(old),
                run: source.run(),
                time: source.time(),
                commits: (history.source(last).commit.clone(), source.commit.clone()),
                differences: cause::differences(history, last, first),
                cause: Cause::Unknown,
                accepted: accepted
                    .iter()
                    .find(|(level, _)| stay.contains(&level.at))
                    .map(|(_, mark)| mark.reason.clone()),
            });
        }
        trend
    }
}

#[cfg(test)]
mod tests;
