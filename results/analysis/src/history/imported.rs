//! What sets imported points apart from measured ones: their files' facts, and repeated rows.

use std::collections::HashMap;

use benchlab_record::statistics::{median, median_interval};
use rayon::prelude::*;

use super::{History, Point, Source};

impl History {
    /// As [`Self::keep_baseline`] would leave it, but with the imported results of other branches
    /// and dirty trees, which are judged and move nothing. `None` if it has none.
    pub(crate) fn with_imported_trials(&self, configured_branch: Option<&str>) -> Option<Self> {
        let branch = self.baseline_branch(configured_branch);
        let is_trial = |source: &Source| source.part.is_none() && !source.forms_baseline(branch);
        self.sources.iter().any(is_trial).then(|| {
            let mut history = self.clone();
            history.drop_set_aside();
            history.keep_sources(|source| source.part.is_none() || source.forms_baseline(branch));
            history.pool_samples();
            history
        })
    }

    /// Imported points with one date and commit are samples of one run, and become their median.
    /// As runs of their own, they would make the noise between runs look far smaller than it is.
    /// The store keeps every row, so a file that grows still adds only what is new.
    pub(super) fn pool_samples(&mut self) {
        let sources = &self.sources;
        let moment = |point: &Point| {
            let position = sources[point.source as usize].position;
            position.time.map(|time| (time, position.index))
        };
        let ties = |a: &Point, b: &Point| moment(a).is_some() && moment(a) == moment(b);
        self.series.par_iter_mut().for_each(|series| {
            if series
                .points
                .windows(2)
                .any(|pair| ties(&pair[0], &pair[1]))
            {
                let tied = series.points.chunk_by(ties);
                series.points = tied.flat_map(|tied| pool(tied, sources)).collect();
            }
        });
    }
}

/// One point for each run among points of one date, in the place of the run's last.
fn pool(tied: &[Point], sources: &[Source]) -> Vec<Point> {
    let (mut runs, mut places) = (Vec::<Vec<Point>>::new(), HashMap::<_, usize>::new());
    for point in tied {
        let source = &sources[point.source as usize];
        let is_sample = source
            .imported
            .as_ref()
            .is_some_and(|facts| facts.is_sample);
        let may_join = source.part.is_none() && (source.commit.is_some() || is_sample);
        let checkout = (&source.commit, source.branch(), source.is_dirty());
        match places.get(&checkout).copied().filter(|_| may_join) {
            Some(place) => runs[place].push(*point),
            None => {
                places.insert(checkout, runs.len());
                runs.push(vec![*point]);
            }
        }
    }
    let summarise = |run: Vec<Point>| {
        let last = run[run.len() - 1];
        let values: Vec<_> = run.iter().map(|point| point.value).collect();
        let own_interval = last.interval().filter(|_| run.len() == 1);
        let interval = own_interval.or_else(|| median_interval(&values));
        let (low, high) = interval.unwrap_or((f64::NAN, f64::NAN));
        Point {
            value: median(&values).unwrap_or(last.value),
            low,
            high,
            ..last
        }
    };
    let mut points: Vec<_> = runs.into_iter().map(summarise).collect();
    points.sort_by_key(|point| point.source);
    points
}
