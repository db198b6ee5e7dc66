//! What looks like a change and is not: spikes, and flipping between two levels.

use std::ops::Range;

use super::partition::{Level, Partition};
use crate::scale::median;

/// A spike lies this many noise units from its level.
const SPIKE_UNITS: f64 = 6.0;
/// The fewest switches between two levels that count as flipping.
const FEWEST_SWITCHES: usize = 6;
/// A series that stays longer than this at each level has changed, however often.
const LONGEST_STAY: usize = 10;
/// The rarer of two levels holds at least this share of the points.
const RARER_SHARE: f64 = 0.15;
/// Two levels lie this many median deviations apart. One normal heap, cut in two, gives about 4.
const SEPARATION: f64 = 10.0;

/// Points far from their level. Those at an end of the series were never seen to come back, so
/// they may be a level of their own.
#[derive(Default)]
pub(super) struct Strays {
    pub first: Option<Level>,
    pub spikes: Vec<usize>,
    pub last: Option<Level>,
}

impl Partition {
    /// Makes one stretch of levels that go back and forth in short stays.
    pub(super) fn join_flips(&mut self, values: &[f64]) {
        let returns = |three: &[Level]| {
            let step = (three[1].median - three[0].median).abs();
            (three[2].median - three[0].median).abs() < step / 4.0
        };
        let mut start = 0;
        while start < self.levels.len() {
            let switches = self.levels[start..]
                .windows(3)
                .take_while(|three| returns(three))
                .count()
                + 1;
            if switches >= FEWEST_SWITCHES {
                let stretch = &self.levels[start..=start + switches];
                let mut stays: Vec<_> = stretch
                    .iter()
                    .map(|level| level.span.len() as f64)
                    .collect();
                if median(&mut stays) <= LONGEST_STAY as f64 {
                    // A long last stay is a level again, and settling there may be a change.
                    let end = start + switches
                        - usize::from(stretch[switches].span.len() > 3 * LONGEST_STAY);
                    let joined =
                        Level::new(values, stretch[0].span.start..self.levels[end].span.end);
                    self.levels.splice(start..=end, [joined]);
                }
            }
            start += 1;
        }
    }

    /// The points of one level that lie far from it.
    pub(super) fn strays(&self, values: &[f64], level: &Level, least: f64) -> Strays {
        let far = (SPIKE_UNITS * self.noise).max(least);
        let distance = |place: usize| values[place] - level.median;
        let Range { start, end } = level.span;
        let mut strays = Strays::default();
        let (mut from, mut to) = (start, end);
        if start == 0 {
            from += stray_count((start..end).map(distance), far);
            strays.first = (from > start).then(|| Level::new(values, start..from));
        }
        if end == values.len() {
            to -= stray_count((from..end).rev().map(distance), far);
            strays.last = (to < end).then(|| Level::new(values, to..end));
        }
        strays.spikes = (from..to)
            .filter(|&place| distance(place).abs() > far)
            .collect();
        strays
    }
}

/// How many of the distances, from the first on, stay well to one side. It is 0 unless one of
/// those is `far`.
fn stray_count(distances: impl Iterator<Item = f64>, far: f64) -> usize {
    let mut distances = distances.peekable();
    let side = distances.peek().map_or(0.0, |first| first.signum());
    let stretch: Vec<_> = distances
        .map(|distance| side * distance)
        .take_while(|distance| *distance > far / 2.0)
        .collect();
    let is_far = stretch.iter().any(|distance| *distance > far);
    if is_far { stretch.len() } else { 0 }
}

/// The lower and upper level, if the values keep switching between two that differ by `least`.
pub(super) fn two_levels(values: &[f64], least: f64) -> Option<(f64, f64)> {
    let mut scratch = values.to_vec();
    let low = crate::scale::quantile(&mut scratch, RARER_SHARE);
    let middle = low.midpoint(crate::scale::quantile(&mut scratch, 1.0 - RARER_SHARE));
    let switches = values
        .windows(2)
        .filter(|pair| (pair[0] > middle) != (pair[1] > middle))
        .count();
    if switches < FEWEST_SWITCHES || 2.0 * (middle - low) <= least {
        return None;
    }
    let (mut lower, mut upper): (Vec<f64>, Vec<f64>) =
        values.iter().partition(|value| **value <= middle);
    let levels = (median(&mut lower), median(&mut upper));
    let deviation = |values: &mut [f64], level: f64| {
        values
            .iter_mut()
            .for_each(|value| *value = (*value - level).abs());
        median(values)
    };
    let spread = deviation(&mut lower, levels.0).max(deviation(&mut upper, levels.1));
    (levels.1 - levels.0 > SEPARATION * spread).then_some(levels)
}
