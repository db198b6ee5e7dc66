//! What stood beside a change: what else differed, and whether the probes moved too.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::SeriesTrend;
use crate::history::{Context, History, Point, Series, is_hash};
use crate::settings::Settings;
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Difference {
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// No probe was measured on that device around that run.
    Unknown,
    /// The probes held still, and so did the commit and all else that is recorded.
    Neither,
    /// The probes held still, and nothing of the machine differed.
    Code,
    /// The probes held still, but a driver, a library or the host's set-up differed.
    Environment,
    /// A probe on the same device moved too.
    Machine,
}

impl Difference {
    fn is_hash(&self) -> bool {
        is_hash(&self.name)
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [before, after] = [&self.before, &self.after].map(|value| match value.as_deref() {
            Some(hash) if self.is_hash() => text::abbreviated(hash),
            other => other.unwrap_or("none"),
        });
        write!(formatter, "{}, {before} → {after}", self.name)
    }
}

impl Cause {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Unknown => "unknown: no probe ran beside it",
            Self::Neither => "noise, or something unrecorded: the commit is the same",
            Self::Code => "the code: the probes did not move",
            Self::Environment => "the code or what differed: the probes did not move",
            Self::Machine => "the machine: the probes moved too",
        }
    }
}

/// Of the case's own context and of its host's.
pub(super) fn differences(history: &History, before: &Point, after: &Point) -> Vec<Difference> {
    let host =
        |point| Some(&history.contexts[history.source(point).part.as_ref()?.context as usize]);
    let hosts = host(before).zip(host(after));
    let differ = |(old, new): (&Context, &Context)| {
        let names: BTreeSet<_> = old
            .keys()
            .chain(new.keys())
            .filter(|name| old.get(*name) != new.get(*name))
            .collect();
        let difference = |name: &String| Difference {
            name: name.clone(),
            before: old.get(name).cloned(),
            after: new.get(name).cloned(),
        };
        names.into_iter().map(difference).collect::<Vec<_>>()
    };
    // An imported point knows nothing of its surroundings, which is not a difference.
    let cases = hosts.map(|_| (history.context(before), history.context(after)));
    cases.into_iter().chain(hosts).flat_map(differ).collect()
}

pub(super) fn attribute(history: &History, settings: &Settings, trends: &mut [SeriesTrend]) {
    // By host and device: each probe, and the sources between which it moved.
    let mut probes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (series, trend) in history
        .series
        .iter()
        .zip(&*trends)
        .filter(|(series, _)| settings.is_probe(&series.key))
    {
        let moves = trend
            .changes
            .iter()
            .filter(|change| change.matters)
            .map(|change| around(series, change.index, 1));
        probes
            .entry((&series.key.host, &series.key.device))
            .or_default()
            .push((series, moves.collect::<Vec<_>>()));
    }
    for (series, trend) in history.series.iter().zip(trends) {
        let Some(probes) = probes.get(&(&series.key.host, &series.key.device)) else {
            continue;
        };
        for change in &mut trend.changes {
            // Noise can shift either change by a run.
            let (from, to) = around(series, change.index, 2);
            let moved = probes
                .iter()
                .flat_map(|(_, moves)| moves)
                .any(|&(start, end)| start < to && from < end);
            let (before, after) = around(series, change.index, 1);
            let spans = |probe: &Series| {
                probe.points[0].source <= before
                    && probe.points[probe.points.len() - 1].source >= after
            };

            let is_same_commit = matches!(&change.commits, (Some(old), Some(new)) if old == new);
            change.cause = match probes.iter().any(|(probe, _)| spans(probe)) {
                _ if moved => Cause::Machine,
                true if is_same_commit && change.differences.is_empty() => Cause::Neither,
                true if change.differences.iter().all(Difference::is_hash) => Cause::Code,
                true => Cause::Environment,
                false => Cause::Unknown,
            };
        }
    }
}

/// The sources `reach` points before and after a change.
fn around(series: &Series, index: usize, reach: usize) -> (u32, u32) {
    let last = (index + reach - 1).min(series.points.len() - 1);
    (
        series.points[index.saturating_sub(reach)].source,
        series.points[last].source,
    )
}
