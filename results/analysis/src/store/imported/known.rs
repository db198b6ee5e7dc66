//! The imported results that a store already has.

use std::collections::HashMap;

use benchlab_record::Status;
use jiff::Timestamp;

use super::{Imported, Moment, Row};
use crate::history::{Failure, History, Position, Series, SeriesKey, Source};

/// A moment's number and the bits of a value.
type Sighting = (u32, u64);
/// A time, an index and a commit. A result is the same whichever branch it is filed under.
type When = (Option<Timestamp>, Option<i64>, Option<String>);

#[derive(Default)]
pub(in crate::store) struct Known {
    moments: HashMap<When, u32>,
    /// By id.
    series: HashMap<String, Points>,
    failures: HashMap<(u32, [String; 3]), u32>,
    pub(super) failure_count: usize,
    /// The position and the date of the last result, by benchmark and host.
    newest: HashMap<(String, String), (Position, Option<Timestamp>)>,
}

#[derive(Default)]
struct Points {
    length: usize,
    /// The position of the last point, and the bits of its value.
    last: Option<(Position, u64)>,
    counts: HashMap<Sighting, u32>,
    /// Counted only when a row could be one of them, since most rows are of new moments.
    uncounted: Vec<Sighting>,
}

impl Known {
    pub(in crate::store) fn learn(&mut self, history: &History) {
        let number = |source: &Source| {
            let moment = (source.time(), source.position.index, source.commit.clone());
            let next = self.moments.len() as u32;
            *self.moments.entry(moment).or_insert(next)
        };
        let moments: Vec<_> = history.sources.iter().map(number).collect();
        let mut saw = |benchmark: &str, host: &str, source: &Source| {
            let name = (benchmark.to_owned(), host.to_owned());
            let newest = self.newest.entry(name).or_default();
            *newest = (source.position, source.time()).max(*newest);
        };
        for Series { key, points } in &history.series {
            let sources = points.iter().map(|point| history.source(point));
            if let Some(last) = sources.max_by_key(|source| source.position) {
                saw(&key.benchmark, &key.host, last);
            }
            if key.case.is_none() {
                let known = self.series.entry(key.id()).or_default();
                known.length += points.len();
                let last = points
                    .iter()
                    .max_by_key(|point| history.source(point).position);
                let last =
                    last.map(|point| (history.source(point).position, point.value.to_bits()));
                known.last = known.last.max(last);
                let each = points.iter();
                known.uncounted.extend(
                    each.map(|point| (moments[point.source as usize], point.value.to_bits())),
                );
            }
        }
        for failure in &history.failures {
            saw(
                &failure.benchmark,
                &failure.host,
                &history.sources[failure.source as usize],
            );
            let key = (moments[failure.source as usize], words(failure));
            *self.failures.entry(key).or_default() += 1;
        }
        self.failure_count += history.failures.len();
    }

    pub(in crate::store) fn drop_from(&mut self, imported: &mut Imported) {
        if self.repeats_newest(imported) {
            *imported = Imported::default();
        }
        self.drop_equal(imported);
        if imported.may_be_stale {
            self.replace_stale(imported);
        }
    }

    /// Dates one run's undated results now, if their series have dates. Undated, they would go
    /// behind those, and `gate` would pass on an older value.
    pub(in crate::store) fn date_new_results(&mut self, imported: &mut Imported) {
        let is_undated = |moment: &Moment| moment.time.is_none() && moment.index.is_none();
        if !imported.moments.iter().all(is_undated) || self.newest_time(imported).is_none() {
            return;
        }
        let mut unknown = imported.clone();
        self.drop_equal(&mut unknown);
        if unknown.series.iter().all(|(_, rows)| rows.len() == 1) {
            let now = Some(Timestamp::now());
            *imported = Imported {
                clock: now,
                ..unknown
            };
            (imported.moments.iter_mut()).for_each(|moment| moment.time = now);
        }
    }

    /// A time that repeats its series' last to the bit is that old measurement, read again.
    fn replace_stale(&self, imported: &mut Imported) {
        let is_stale = |(key, rows): &mut (SeriesKey, Vec<Row>)| {
            let last = self.series.get(&key.id()).and_then(|known| known.last);
            matches!(rows[..], [row] if last.is_some_and(|(_, bits)| bits == row.value.to_bits()))
        };
        for (key, rows) in imported.series.extract_if(.., is_stale) {
            let failure = Failure {
                source: rows[0].moment,
                benchmark: key.benchmark,
                host: key.host,
                metric: Some(key.metric),
                status: Status::Skipped,
                reason: "its folder still holds the measurement that was last imported, so it \
                    failed or was not run"
                    .into(),
            };
            imported.failures.push((failure, None));
        }
    }

    pub(super) fn length(&self, key: &SeriesKey) -> Option<usize> {
        Some(self.series.get(&key.id())?.length)
    }

    /// Whether this is the newest import of its series again, with only a later clock. Any less
    /// would drop a value that came back, or a size that stays the same from night to night.
    fn repeats_newest(&mut self, imported: &Imported) -> bool {
        let Some((clock, then)) =
            (imported.clock).and_then(|clock| Some((clock, self.newest_time(imported)?)))
        else {
            return false;
        };
        let mut again = imported.clone();
        for moment in &mut again.moments {
            if moment.time == Some(clock) {
                moment.time = Some(then);
            }
        }
        self.drop_equal(&mut again);
        again.result_count() == 0
    }

    fn newest_time(&self, imported: &Imported) -> Option<Timestamp> {
        let keys = imported.series.iter().map(|(key, _)| key);
        let failures = imported.failures.iter().map(|(failure, _)| failure);
        let names = (keys.map(|key| (key.benchmark.clone(), key.host.clone())))
            .chain(failures.map(|failure| (failure.benchmark.clone(), failure.host.clone())));
        names.filter_map(|name| self.newest.get(&name)).max()?.1
    }

    /// Drops a point with the same series, moment and value, as many times as it is known. So a
    /// file that has grown adds only its new points.
    fn drop_equal(&mut self, imported: &mut Imported) {
        let number = |moment: &Moment| {
            let moment = (moment.time, moment.index, moment.commit.clone());
            self.moments.get(&moment).copied()
        };
        let moments: Vec<_> = imported.moments.iter().map(number).collect();
        let sighting = |row: &Row| Some((moments[row.moment as usize]?, row.value.to_bits()));
        for (key, rows) in &mut imported.series {
            if rows.iter().all(|row| sighting(row).is_none()) {
                continue;
            }
            let Some(known) = self.series.get_mut(&key.id()) else {
                continue;
            };
            for sighting in std::mem::take(&mut known.uncounted) {
                *known.counts.entry(sighting).or_default() += 1;
            }
            let mut left = HashMap::new();
            rows.retain(|row| {
                let found = sighting(row).and_then(|key| known.counts.get_key_value(&key));
                let left = found.map(|(key, count)| left.entry(*key).or_insert(*count));
                left.filter(|left| **left > 0)
                    .map(|left| *left -= 1)
                    .is_none()
            });
        }
        imported.series.retain(|(_, rows)| !rows.is_empty());
        let mut left = HashMap::new();
        imported.failures.retain(|(failure, turn)| {
            let key = moments[failure.source as usize].map(|moment| (moment, words(failure)));
            let found = key.and_then(|key| self.failures.get_key_value(&key));
            let left = found.map(|(key, count)| left.entry(key).or_insert(*count));
            // Equal failures that take no turn are stored as one.
            let use_up = |left: &mut u32| *left -= u32::from(turn.is_some());
            left.filter(|left| **left > 0).map(use_up).is_none()
        });
    }
}

fn words(failure: &Failure) -> [String; 3] {
    [&failure.benchmark, &failure.host, &failure.reason].map(String::clone)
}
