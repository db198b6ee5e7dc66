//! Many files' points as one history, in order and with every second copy dropped.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;

use super::{Context, History, Point, Series, Source};

/// Gives each distinct context one place.
#[derive(Default)]
pub(crate) struct Contexts(HashMap<Context, u32>);

impl Contexts {
    pub(crate) fn place(&mut self, context: Context) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(context).or_insert(next)
    }

    pub(crate) fn into_list(self) -> Vec<Context> {
        let mut placed: Vec<_> = self.0.into_iter().collect();
        placed.sort_by_key(|(_, place)| *place);
        placed.into_iter().map(|(context, _)| context).collect()
    }
}

impl History {
    /// Copies arise when two writers add the same run, or a compaction stops halfway.
    pub(crate) fn merge(mut pieces: Vec<Self>) -> Self {
        let mut contexts = Contexts::default();
        let mut context_places = Vec::new();
        for piece in &mut pieces {
            let places: Vec<_> = piece
                .contexts
                .drain(..)
                .map(|context| contexts.place(context))
                .collect();
            for part in piece
                .sources
                .iter_mut()
                .filter_map(|source| source.part.as_mut())
            {
                part.context = places[part.context as usize];
            }
            context_places.push(places);
        }
        let (sources, source_places) = merge_sources(&mut pieces);
        let mut failures = Vec::new();
        for ((piece, sources), contexts) in
            pieces.iter_mut().zip(&source_places).zip(&context_places)
        {
            piece.series.par_iter_mut().for_each(|series| {
                for point in &mut series.points {
                    point.source = sources[point.source as usize];
                    point.context = contexts[point.context as usize];
                }
            });
            for mut failure in piece.failures.drain(..) {
                failure.source = sources[failure.source as usize];
                failures.push(failure);
            }
        }
        failures.sort();
        failures.dedup();
        Self {
            series: merge_series(pieces.into_iter().flat_map(|piece| piece.series).collect()),
            sources,
            contexts: contexts.into_list(),
            failures,
            ..Self::default()
        }
    }
}

pub(super) fn put_in_order(points: &mut Vec<Point>) {
    if !points.is_sorted_by(|a, b| a.source < b.source) {
        points.sort_by_key(|point| point.source);
        points.dedup_by_key(|point| point.source);
    }
}

/// All sources in order, and for each piece the new place of each of its own.
fn merge_sources(pieces: &mut [History]) -> (Vec<Source>, Vec<Vec<u32>>) {
    let mut places: Vec<_> = pieces
        .iter()
        .map(|piece| vec![0; piece.sources.len()])
        .collect();
    let mut all = Vec::new();
    for (number, piece) in pieces.iter_mut().enumerate() {
        all.extend(
            piece
                .sources
                .drain(..)
                .enumerate()
                .map(|(place, source)| (source, number, place)),
        );
    }
    // Two writers of one import stamp it at different moments. The earlier stamp stands for both.
    let mut first_added: BTreeMap<u64, i64> = BTreeMap::new();
    for (source, ..) in &all {
        let added = first_added.entry(source.batch).or_insert(i64::MAX);
        *added = source.position.added.min(*added);
    }
    for (source, ..) in &mut all {
        source.position.added = first_added[&source.batch];
    }
    // Two stores may also have moved one source to different places. The earlier stands.
    let identity = |source: &Source| (source.batch, source.time());
    let moved = all.iter().filter(|(source, ..)| source.clock.is_some());
    let mut first_place: HashMap<_, _> = moved
        .map(|(source, ..)| (identity(source), source.position.time))
        .collect();
    for (source, ..) in &all {
        if let Some(place) = first_place.get_mut(&identity(source)) {
            *place = source.position.time.min(*place);
        }
    }
    for (source, ..) in &mut all {
        if let Some(Some(place)) = first_place.get(&identity(source)) {
            source.move_to(*place);
        }
    }
    let order = |a: &Source, b: &Source| {
        (a.position, a.batch, &a.commit, &a.imported).cmp(&(
            b.position,
            b.batch,
            &b.commit,
            &b.imported,
        ))
    };
    all.sort_by(|a, b| order(&a.0, &b.0));
    let mut sources: Vec<Source> = Vec::with_capacity(all.len());
    for (source, number, place) in all {
        if sources
            .last()
            .is_none_or(|last| order(last, &source).is_ne())
        {
            sources.push(source);
        }
        places[number][place] = sources.len() as u32 - 1;
    }
    (sources, places)
}

fn merge_series(mut all: Vec<Series>) -> Vec<Series> {
    let newest = |series: &Series| series.points.last().map(|point| point.source);
    all.sort_by(|a, b| (a.key.identity(), newest(a)).cmp(&(b.key.identity(), newest(b))));
    let stretches = all.par_chunk_by_mut(|a, b| a.key.identity() == b.key.identity());
    let join = |stretches: &mut [Series]| {
        let mut points = std::mem::take(&mut stretches[0].points);
        points.reserve_exact(stretches.iter().map(|stretch| stretch.points.len()).sum());
        for stretch in stretches.iter_mut() {
            points.extend(std::mem::take(&mut stretch.points));
        }
        put_in_order(&mut points);
        // The newest description wins: a case's id grows when its workload gains an axis.
        Series {
            key: stretches[stretches.len() - 1].key.clone(),
            points,
        }
    };
    stretches.map(join).collect()
}
