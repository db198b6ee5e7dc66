//! Points from other tools, added so that the same points twice count once.

mod known;
pub(super) mod prefixes;

use std::collections::HashMap;

use anyhow::Result;
use benchlab_formats::points::{Moment, Points, Row, SeriesName};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::samples_file::{self, Group};
use super::{Store, name};
use crate::history::{
    Context, Failure, History, ImportFacts, Point, Position, Series, SeriesKey, Source, short_hash,
};
pub(super) use known::Known;

/// The [`Points`] of one file, under the keys of the store's series.
#[derive(Clone, Debug, Default)]
pub(crate) struct Imported {
    series: Vec<(SeriesKey, Vec<Row>)>,
    moments: Vec<Moment>,
    failures: Vec<(Failure, Option<u32>)>,
    samples: Vec<Vec<f64>>,
    pub(super) clock: Option<Timestamp>,
    may_be_stale: bool,
}

impl From<Points> for Imported {
    fn from(points: Points) -> Self {
        let key = |name: SeriesName| SeriesKey {
            benchmark: name.benchmark,
            metric: name.metric,
            unit: name.unit,
            direction: name.direction,
            host: name.host,
            device: name.device,
            case: None,
        };
        let series = points.series.into_iter();
        Self {
            series: series.map(|(name, rows)| (key(name), rows)).collect(),
            moments: points.moments,
            failures: points.failures,
            samples: points.samples,
            clock: points.clock,
            may_be_stale: points.may_be_stale,
        }
    }
}

impl Imported {
    pub(super) fn result_count(&self) -> usize {
        let points: usize = self.series.iter().map(|(_, rows)| rows.len()).sum();
        points + self.failures.len()
    }

    /// The dates of each series in the order of its rows, and then those of the failures.
    pub(super) fn timelines(&self) -> Vec<Vec<Timestamp>> {
        let date = |moment: u32| self.moments[moment as usize].time;
        let dates = |rows: &[Row]| rows.iter().filter_map(|row| date(row.moment)).collect();
        let mut timelines: Vec<Vec<_>> = self.series.iter().map(|(_, rows)| dates(rows)).collect();
        for (failure, _) in &self.failures {
            // A failure has no series, so it follows the moment that its file names before it.
            let moments = failure.source.saturating_sub(1)..=failure.source;
            timelines.push(moments.filter_map(date).collect());
        }
        timelines
    }

    /// Equal for two writers that add the same points at once. The length of each stored series
    /// counts too, or a file that grew twice by the same row would look like a second copy.
    pub(super) fn batch(&self, stored: &Known) -> u64 {
        let failures: Vec<_> = self.failures.iter().map(|(failure, _)| failure).collect();
        let failures = (!failures.is_empty()).then_some((stored.failure_count, failures));
        let mut hasher = Sha256::new_with_prefix(short_hash(&(&self.moments, failures)));
        for (key, rows) in &self.series {
            hasher.update(short_hash(&(key.identity(), stored.length(key))));
            for row in rows {
                hasher.update(row.moment.to_le_bytes());
                hasher.update(row.value.to_le_bytes());
            }
        }
        let digest = hasher.finalize();
        u64::from_le_bytes(*digest.first_chunk().expect("a digest has 32 bytes"))
    }

    /// Its points keep the order of the rows.
    pub(super) fn to_history(&self, batch: u64, added: i64) -> History {
        let mut ties = HashMap::new();
        let tie_of = |moment: &Moment| {
            let next = ties.len();
            *ties.entry((moment.time, moment.index)).or_insert(next)
        };
        let tie: Vec<usize> = self.moments.iter().map(tie_of).collect();
        let turns = self.turns_around_failures(&tie);
        let rank = |benchmark: &str, host: &str, moment: u32, turn: u32| {
            let turns = turns.get(&(benchmark, host, tie[moment as usize]))?;
            Some(turns.partition_point(|earlier| *earlier < turn) as u32)
        };
        let mut sources = Vec::new();
        let mut places: Vec<Vec<Option<u32>>> = vec![Vec::new(); self.moments.len()];
        let mut source = |moment: u32, repeat: u32| {
            let places = &mut places[moment as usize];
            places.resize(places.len().max(repeat as usize + 1), None);
            *places[repeat as usize].get_or_insert_with(|| {
                let Moment {
                    time,
                    index,
                    commit,
                    mut facts,
                } = self.moments[moment as usize].clone();
                facts.is_sample &= repeat > 0;
                let position = Position {
                    time,
                    index,
                    added,
                    repeat,
                };
                sources.push(Source {
                    batch,
                    position,
                    clock: None,
                    arrived: None,
                    commit,
                    samples: None,
                    part: None,
                    imported: (facts != ImportFacts::default()).then(|| facts.into()),
                });
                sources.len() as u32 - 1
            })
        };
        let mut repeats = vec![0; self.moments.len()];
        let mut history = History {
            contexts: vec![Context::new()],
            ..History::default()
        };
        for (key, rows) in &self.series {
            let point = |row: &Row| {
                let repeat = &mut repeats[tie[row.moment as usize]];
                *repeat += 1;
                let rank = rank(&key.benchmark, &key.host, row.moment, row.turn);
                let (low, high) = row.interval;
                Point {
                    source: source(row.moment, rank.unwrap_or(*repeat - 1)),
                    context: 0,
                    value: row.value,
                    low,
                    high,
                }
            };
            history.series.push(Series {
                key: key.clone(),
                points: rows.iter().map(point).collect(),
            });
            rows.iter()
                .for_each(|row| repeats[tie[row.moment as usize]] = 0);
        }
        for (failure, turn) in &self.failures {
            let rank =
                turn.and_then(|turn| rank(&failure.benchmark, &failure.host, failure.source, turn));
            history.failures.push(Failure {
                source: source(failure.source, rank.unwrap_or(0)),
                ..failure.clone()
            });
        }
        history.sources = sources;
        history
    }

    /// The turns, in order, of each benchmark, host and tie that has a row of failure.
    fn turns_around_failures(&self, tie: &[usize]) -> HashMap<(&str, &str, usize), Vec<u32>> {
        let mut turns: HashMap<_, Vec<u32>> = HashMap::new();
        for (failure, turn) in &self.failures {
            let Some(turn) = turn else { continue };
            let key = (
                &*failure.benchmark,
                &*failure.host,
                tie[failure.source as usize],
            );
            turns.entry(key).or_default().push(*turn);
        }
        if turns.is_empty() {
            return turns;
        }
        for (key, rows) in &self.series {
            for row in rows {
                let key = (&*key.benchmark, &*key.host, tie[row.moment as usize]);
                turns.entry(key).and_modify(|turns| turns.push(row.turn));
            }
        }
        turns.values_mut().for_each(|turns| turns.sort_unstable());
        turns
    }
}

impl Store {
    pub(super) fn add_imported_samples(
        &self,
        imported: &Imported,
        history: &mut History,
    ) -> Result<()> {
        let (mut groups, mut sampled) = (Vec::new(), Vec::new());
        for ((key, rows), series) in imported.series.iter().zip(&history.series) {
            for (row, point) in rows.iter().zip(&series.points) {
                let Some(samples) = row.samples else { continue };
                sampled.push(point.source as usize);
                groups.push(Group {
                    run: history.source(point).run(),
                    host: &key.host,
                    benchmark: key.benchmark.clone(),
                    metric: &key.metric,
                    unit: &key.unit,
                    replicate: 0,
                    samples: &imported.samples[samples as usize],
                });
            }
        }
        if !groups.is_empty() {
            let path = self.write(name::SAMPLES, samples_file::encode(None, &groups)?)?;
            sampled
                .into_iter()
                .for_each(|source| history.sources[source].samples = Some(path.clone()));
        }
        Ok(())
    }
}
