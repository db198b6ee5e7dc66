//! Which runs and imported results are the newest.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use super::earlier;
use crate::history::{Failure, History, PartFacts, Point, Series, Source};

/// A result is no longer judged once there are later ones from more days than this. Days are
/// counted, and not subtracted, so that a clock that jumps a year ahead adds only one.
pub(super) const STALE_DAYS: usize = 7;
const MICROSECONDS_A_DAY: i64 = 86_400_000_000;

pub(super) struct Picks<'a> {
    /// What they were picked from.
    pub history: &'a History,
    /// The parts of each host's newest run.
    pub newest: Vec<&'a Source>,
    /// Those of each run that may have a case which no later one has.
    pub earlier: Vec<Vec<&'a Source>>,
    pub silent_hosts: BTreeSet<&'a str>,
    /// By the place of its series, each imported point to judge.
    pub points: BTreeMap<usize, &'a Point>,
    /// Imported failures that nothing has followed.
    pub failures: BTreeSet<&'a Failure>,
    pub stale_series: usize,
}

impl<'a> Picks<'a> {
    /// `places` are those of the sources that may be judged, in ascending order.
    pub(super) fn new(history: &'a History, places: &[u32], branch: Option<&str>) -> Self {
        let source = |place: &u32| &history.sources[*place as usize];
        let is_fresh = fresh(history, places);
        let (mut newest, mut silent_hosts) = (Vec::new(), BTreeSet::new());
        for (place, part) in newest_parts(history, places) {
            if is_fresh[place as usize] {
                newest.push(source(&place));
            } else {
                silent_hosts.insert(part.host.as_str());
            }
        }
        let recent = places.iter().filter(|place| is_fresh[**place as usize]);
        let recent: Vec<_> = recent.map(source).collect();
        let mut picks = Self {
            history,
            earlier: earlier::runs(&recent, &newest, branch),
            newest,
            silent_hosts,
            points: BTreeMap::new(),
            failures: BTreeSet::new(),
            stale_series: 0,
        };
        picks.add_imported(places, &is_fresh, branch);
        picks
    }

    /// Other tools' series do not come in runs, so each is judged at its own newest point.
    fn add_imported(&mut self, places: &[u32], is_fresh: &[bool], branch: Option<&str>) {
        let history = self.history;
        let mut is_eligible = vec![false; history.sources.len()];
        for place in places {
            is_eligible[*place as usize] = true;
        }
        let counts = |benchmark: &str, host: &str, source: u32| {
            let source = &history.sources[source as usize];
            source.part.is_none() && !history.marks.is_retired(benchmark, host, source)
        };
        let last_point = |series: &'a Series| {
            (series.points.iter()).rfind(|point| is_eligible[point.source as usize])
        };
        let last_points: Vec<_> = history.series.iter().map(last_point).collect();
        for (place, (Series { key, .. }, point)) in
            history.series.iter().zip(&last_points).enumerate()
        {
            match point {
                Some(point) if !counts(&key.benchmark, &key.host, point.source) => {}
                Some(point) if is_fresh[point.source as usize] => {
                    self.points.insert(place, point);
                }
                Some(_) => self.stale_series += 1,
                None => {}
            }
        }
        if history.failures.is_empty() {
            return;
        }
        let mut last_values = HashMap::new();
        for (Series { key, .. }, point) in history.series.iter().zip(last_points) {
            for metric in [None, Some(&key.metric)] {
                let name = (&key.benchmark, &key.host, metric);
                let last = last_values.entry(name).or_default();
                *last = point.map(|point| point.source).max(*last);
            }
        }
        let stands = |failure: &&Failure| {
            let Failure {
                benchmark,
                host,
                metric,
                source,
                ..
            } = failure;
            let last_value = last_values.get(&(benchmark, host, metric.as_ref()));
            let last_value = last_value.copied().flatten();
            // Only a newer result or a mark ends a failure on the baseline branch.
            let never_fades = history.sources[*source as usize].forms_baseline(branch);
            (never_fades || is_fresh[*source as usize])
                && is_eligible[*source as usize]
                && Some(*source) >= last_value
                && counts(benchmark, host, *source)
        };
        self.failures = history.failures.iter().filter(stands).collect();
    }
}

/// For each source of the history, whether it is among the last days of those at `places`.
fn fresh(history: &History, places: &[u32]) -> Vec<bool> {
    // Undated points come first in the history, but they are as fresh as their import.
    let mut by_recency = places.to_vec();
    by_recency.sort_by_key(|place| history.sources[*place as usize].age());
    let mut is_fresh = vec![false; history.sources.len()];
    let mut days = BTreeSet::new();
    for &place in by_recency.iter().rev() {
        let source = &history.sources[place as usize];
        let time = source
            .time()
            .map_or(source.age(), Timestamp::as_microsecond);
        days.insert(time.div_euclid(MICROSECONDS_A_DAY));
        if days.len() > STALE_DAYS + 1 {
            break;
        }
        is_fresh[place as usize] = true;
    }
    is_fresh
}

/// The parts of each host's last run; where that is a shard, of each shard's last.
fn newest_parts<'a>(history: &'a History, places: &[u32]) -> Vec<(u32, &'a PartFacts)> {
    let with_part = |&place: &u32| Some((place, history.sources[place as usize].part.as_deref()?));
    let mut measured: Vec<_> = places.iter().filter_map(with_part).collect();
    let shards = |part: &PartFacts| part.selection.shard.map(|(_, count)| count);
    let mut shard_counts = HashMap::new();
    let mut runs = HashMap::new();
    for &(_, part) in measured.iter().rev() {
        if *shard_counts.entry(&part.host).or_insert(shards(part)) == shards(part) {
            runs.entry((&part.host, part.selection.shard))
                .or_insert(&part.run);
        }
    }
    let chosen: HashSet<_> = runs
        .into_iter()
        .map(|((host, _), run)| (host, run))
        .collect();
    measured.retain(|(_, part)| chosen.contains(&(&part.host, &part.run)));
    measured.sort_by_key(|(place, _)| *place);
    measured
}
