//! What measuring a suspect again gave. It forms no baseline, but tells a regression from noise.

use std::collections::HashMap;

use benchlab_record::Purpose;
use rayon::prelude::*;

use super::{History, Point, Series, SeriesKey};

/// By the id of the series, and then of the run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Remeasured(HashMap<String, HashMap<String, Vec<f64>>>);

impl Remeasured {
    pub(super) fn collect(history: &History) -> Self {
        let sources = history.sources.iter();
        let confirms: Vec<_> = sources
            .map(|source| source.purpose() == Purpose::Confirm)
            .collect();
        if !confirms.contains(&true) {
            return Self::default();
        }
        let of_series = |Series { key, points }: &Series| {
            let mut by_run: HashMap<_, Vec<_>> = HashMap::new();
            for point in points {
                if confirms[point.source as usize] {
                    let run = history.source(point).run();
                    by_run.entry(run).or_default().push(point.value);
                }
            }
            (!by_run.is_empty()).then(|| (key.id(), by_run))
        };
        Self(history.series.par_iter().filter_map(of_series).collect())
    }
}

impl History {
    /// The further measurements of a point's run, once [`Self::keep_baseline`] has put them by.
    pub(crate) fn remeasured(&self, key: &SeriesKey, point: &Point) -> &[f64] {
        let find = || {
            let run = &self.source(point).part.as_ref()?.run;
            self.remeasured.0.get(&key.id())?.get(run)
        };
        find().map_or(&[], Vec::as_slice)
    }
}
