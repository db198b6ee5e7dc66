//! The tables that SQL sees.

use std::collections::BTreeSet;

use anyhow::Result;
use polars::prelude::*;
use rayon::prelude::*;

use crate::frames::{self, CONTEXT_PLACE, SERIES_PLACE, SOURCE_PLACE, texts, times};
use crate::history::{DRIVER, History, Source};
use crate::store::{Damage, Store};

/// Names are joined on lazily, so a query pays only for the columns that it uses.
pub(super) fn points(history: &History) -> Result<LazyFrame> {
    let (mut series, sources) = (frames::series(history)?, frames::sources(history)?);
    let drivers = texts(
        DRIVER,
        history.contexts.iter().map(|context| context.get(DRIVER)),
    );
    let mut names: Vec<PlSmallStr> = [
        "series",
        "benchmark",
        "metric",
        "value",
        "unit",
        "low",
        "high",
    ]
    .map(Into::into)
    .into();
    for name in sources
        .get_column_names()
        .into_iter()
        .chain(series.get_column_names())
        .chain([drivers.name()])
    {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
    for mut axis in frames::axes(history) {
        while names.contains(axis.name()) || axis.name().ends_with("_place") {
            axis.rename(format!("{}_axis", axis.name()).into());
        }
        names.push(axis.name().clone());
        series.hstack_mut(&[axis])?;
    }
    let points = frames::points(&frames::rows(history).collect::<Vec<_>>())?.lazy();
    let tables = [
        (series, SERIES_PLACE),
        (sources, SOURCE_PLACE),
        (DataFrame::new_infer_height(vec![drivers])?, CONTEXT_PLACE),
    ];
    let mut joined = points;
    for (table, place) in tables {
        let join = joined
            .join_builder()
            .with(table.with_row_index(place.into(), None)?.lazy())
            .on([col(place)]);
        joined = join
            .how(JoinType::Left)
            .maintain_order(MaintainOrderJoin::Left)
            .finish();
    }
    Ok(joined.select(names.into_iter().map(col).collect::<Vec<_>>()))
}

/// A row for each part or imported moment that has a point or a failure in the history.
pub(super) fn runs(history: &History) -> Result<LazyFrame> {
    let counts = point_counts(history);
    let parts = || history.sources.iter().map(|source| source.part.as_deref());
    let mut runs = frames::sources(history)?;
    runs.hstack_mut(&[
        texts("host", parts().map(|part| Some(&part?.host))),
        texts(
            "suite",
            parts().map(|part| Some(part?.selection.stored_suite())),
        ),
        Column::new(
            "points".into(),
            counts
                .iter()
                .map(|count| count.unwrap_or(0))
                .collect::<Vec<_>>(),
        ),
    ])?;
    Ok(runs
        .filter(&counts.iter().map(Option::is_some).collect())?
        .lazy())
}

pub(super) fn failures(history: &History) -> Result<LazyFrame> {
    let each = || history.failures.iter();
    let sources = || each().map(|failure| &history.sources[failure.source as usize]);
    let columns = vec![
        texts("benchmark", each().map(|failure| Some(&failure.benchmark))),
        texts("host", each().map(|failure| Some(&failure.host))),
        texts(
            "status",
            each().map(|failure| Some(failure.status.to_string())),
        ),
        texts("reason", each().map(|failure| Some(&failure.reason))),
        texts("run", sources().map(|source| Some(source.run()))),
        times("time", sources().map(Source::time)),
        texts("commit", sources().map(|source| source.commit.as_deref())),
    ];
    Ok(DataFrame::new_infer_height(columns)?.lazy())
}

/// The raw samples behind the history's points.
pub(super) fn samples(
    store: &Store,
    history: &History,
    damage: &mut Vec<Damage>,
) -> Result<LazyFrame> {
    let used = history
        .sources
        .iter()
        .zip(point_counts(history))
        .filter(|(_, count)| count.is_some());
    let files: BTreeSet<_> = used
        .filter_map(|(source, _)| source.samples.as_deref())
        .collect();
    let mut all = Store::no_samples()?;
    for table in files
        .par_iter()
        .map(|file| store.samples(file))
        .collect::<Vec<_>>()
    {
        match table {
            Ok(Some(table)) => all.vstack_mut_owned(table).map(drop)?,
            Ok(None) => {}
            Err(found) => damage.push(found),
        }
    }
    let on = ["run", "host", "benchmark", "metric"].map(col);
    let join = all
        .lazy()
        .join_builder()
        .with(points(history)?.select(on.clone()))
        .on(on);
    Ok(join.how(JoinType::Semi).finish())
}

/// By source; `None` where it has neither a point nor a failure.
fn point_counts(history: &History) -> Vec<Option<u32>> {
    let mut counts = vec![None; history.sources.len()];
    history
        .failures
        .iter()
        .for_each(|failure| counts[failure.source as usize] = Some(0));
    frames::rows(history)
        .for_each(|(_, point)| *counts[point.source as usize].get_or_insert(0) += 1);
    counts
}
