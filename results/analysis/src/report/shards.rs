//! Cases' pages, in files small enough to load at a click and found from a case's id alone.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::series::SeriesPage;
use super::{Report, metric_rank, overview};
use crate::gate::GateRow;
use crate::history::{Failure, short_hash};

/// About half a megabyte.
const POINTS_IN_A_SHARD: usize = 40_000;
/// A page's other contents weigh about as much as this many points.
const WEIGHT_OF_A_MEASUREMENT: usize = 1500;
const WEIGHT_OF_A_SERIES: usize = 50;

/// Four hexadecimal digits for the host and twelve for the benchmark. A host's cases share files
/// because they share runs, which are written once in each file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct CaseId(String);

pub(super) struct Shards<'a> {
    /// By the digits of a host: the number of its first shard, and how many it has.
    pub ranges: BTreeMap<String, (usize, usize)>,
    pub contents: Vec<Vec<(CaseId, Case<'a>)>>,
}

#[derive(Default)]
pub(super) struct Case<'a> {
    host: &'a str,
    benchmark: &'a str,
    /// Places in the history.
    series: Vec<usize>,
    failures: Vec<&'a Failure>,
    gates: Vec<&'a GateRow>,
    weight: usize,
}

/// Time, index, commit, and why the run may form no baseline.
type Moment<'a> = (Option<i64>, Option<i64>, Option<&'a str>, Option<String>);

#[derive(Serialize)]
pub(super) struct Shard<'a> {
    moments: Vec<Moment<'a>>,
    cases: BTreeMap<&'a CaseId, Page<'a>>,
}

#[derive(Serialize)]
struct Page<'a> {
    name: &'a str,
    host: &'a str,
    series: Vec<SeriesPage<'a>>,
    /// The reason, if the newest result is a failure.
    failure: Option<&'a str>,
    gates: Vec<Value>,
    distributions: Value,
    latest: Option<&'a Value>,
}

impl CaseId {
    pub(super) fn new(host: &str, benchmark: &str) -> Self {
        Self(format!(
            "{}{}",
            &short_hash(&host)[..4],
            &short_hash(&(host, benchmark))[..12]
        ))
    }

    fn host(&self) -> &str {
        &self.0[..4]
    }

    /// `loadCase` in `data.js` does the same.
    fn shard(&self, (first, count): (usize, usize)) -> usize {
        first + usize::from_str_radix(&self.0[4..10], 16).unwrap_or_default() % count
    }
}

impl<'a> Shards<'a> {
    pub(super) fn new(report: &'a Report) -> Self {
        let mut cases: BTreeMap<(&str, &str), Case> = BTreeMap::new();
        for (place, series) in report.history.series.iter().enumerate() {
            let case = cases
                .entry((&series.key.host, &series.key.benchmark))
                .or_default();
            case.series.push(place);
            case.weight += WEIGHT_OF_A_SERIES + series.points.len();
        }
        for failure in &report.history.failures {
            cases
                .entry((&failure.host, &failure.benchmark))
                .or_default()
                .failures
                .push(failure);
        }
        for (host, benchmark) in report.newest.keys() {
            cases.entry((host, benchmark)).or_default().weight += WEIGHT_OF_A_MEASUREMENT;
        }
        for gate in &report.gates {
            if let Some(case) = cases.get_mut(&(&gate.row.host, &gate.benchmark)) {
                case.gates.push(&gate.row);
            }
        }
        let named = |((host, benchmark), case)| {
            (
                CaseId::new(host, benchmark),
                Case {
                    host,
                    benchmark,
                    ..case
                },
            )
        };
        let cases: Vec<_> = cases.into_iter().map(named).collect();
        let mut weights: BTreeMap<String, usize> = BTreeMap::new();
        for (id, case) in &cases {
            *weights.entry(id.host().to_owned()).or_default() += case.weight;
        }
        let mut shards = Self {
            ranges: BTreeMap::new(),
            contents: Vec::new(),
        };
        for (host, weight) in weights {
            let (first, count) = (shards.contents.len(), 1 + weight / POINTS_IN_A_SHARD);
            shards.contents.resize_with(first + count, Vec::new);
            shards.ranges.insert(host, (first, count));
        }
        for (id, case) in cases {
            shards.contents[id.shard(shards.ranges[id.host()])].push((id, case));
        }
        shards
    }

    pub(super) fn has(&self, id: &CaseId) -> bool {
        let shard = self
            .ranges
            .get(id.host())
            .map(|&range| &self.contents[id.shard(range)]);
        shard.is_some_and(|cases| cases.iter().any(|(known, _)| known == id))
    }
}

impl<'a> Shard<'a> {
    pub(super) fn new(report: &'a Report, cases: &'a [(CaseId, Case<'a>)]) -> Self {
        let history = &report.history;
        let series = cases.iter().flat_map(|(_, case)| &case.series);
        let points = series.flat_map(|&place| &history.series[place].points);
        let mut sources: Vec<u32> = points.map(|point| point.source).collect();
        // Each series is in order already, which this sort makes use of.
        sources.sort();
        sources.dedup();
        let moment = |&place: &u32| {
            let source = &history.sources[place as usize];
            let time = source.time().map(|time| time.as_second());
            (
                time,
                source.position.index,
                source.commit.as_deref(),
                super::remark(source),
            )
        };
        Self {
            moments: sources.iter().map(moment).collect(),
            cases: cases
                .iter()
                .map(|(id, case)| (id, case.page(report, &sources)))
                .collect(),
        }
    }
}

impl<'a> Case<'a> {
    fn page(&self, report: &'a Report, sources: &[u32]) -> Page<'a> {
        let all = &report.history.series;
        let newest_source = |place: usize| all[place].points.last().map(|point| point.source);
        let mut places = self.series.clone();
        places.sort_by_key(|&place| {
            (
                metric_rank(&all[place].key.metric),
                std::cmp::Reverse(newest_source(place)),
            )
        });
        let newest = places
            .iter()
            .filter_map(|&place| newest_source(place))
            .max();
        let latest = report
            .newest
            .get(&(self.host.to_owned(), self.benchmark.to_owned()));
        let imported = places
            .iter()
            .filter_map(|place| report.imported_samples.get(place));
        let distributions = latest
            .iter()
            .flat_map(|latest| &latest.distributions)
            .chain(imported);
        Page {
            name: places
                .first()
                .map_or(self.benchmark, |&place| all[place].key.case_id()),
            host: self.host,
            series: places
                .iter()
                .map(|&place| SeriesPage::new(report, place, sources, &self.failures))
                .collect(),
            failure: self
                .failures
                .last()
                .filter(|failure| Some(failure.source) >= newest)
                .map(|failure| &*failure.reason),
            gates: self
                .gates
                .iter()
                .map(|gate| overview::gate_figures(gate))
                .collect(),
            distributions: json!(distributions.collect::<Vec<_>>()),
            latest: latest.map(|latest| &latest.page),
        }
    }
}
