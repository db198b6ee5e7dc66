//! A series as the list of trends and its chart need it.

use benchlab_record::Direction;
use rayon::prelude::*;
use serde::Serialize;

use super::{CaseId, Report, metric_rank, sparkline};
use crate::history::{DRIVER, Failure, History, Point, Position, Series};
use crate::trend::{Cause, Change, SeriesTrend, Trends};

/// What the analysis of a series' baseline found, by places among all of its points.
#[derive(Default)]
pub(super) struct Trend {
    pub changes: Vec<Event>,
    spikes: Vec<usize>,
    flipping: bool,
    /// The points that form no baseline.
    aside: Vec<usize>,
    pub sparkline: String,
}

/// Something that happened just before the point at `at`.
#[derive(Clone, Default, Serialize)]
pub(super) struct Event {
    kind: &'static str,
    pub at: usize,
    text: String,
    #[serde(flatten)]
    pub step: Option<Step>,
}

#[derive(Clone, Serialize)]
pub(super) struct Step {
    pub percent: Option<f64>,
    pub worse: Option<bool>,
    /// Whether it reaches the series' least change.
    pub matters: bool,
    before: f64,
    after: f64,
    /// The last at the old level and the first at the new.
    commits: (Option<String>, Option<String>),
}

#[derive(Serialize)]
pub(super) struct Listed<'a> {
    case: CaseId,
    series: String,
    name: &'a str,
    host: &'a str,
    metric: &'a str,
    unit: &'a str,
    value: Option<f64>,
    points: usize,
    sparkline: &'a str,
    changes: usize,
    /// Of the last change.
    percent: Option<f64>,
    worse: Option<bool>,
}

#[derive(Serialize)]
pub(super) struct SeriesPage<'a> {
    id: String,
    metric: &'a str,
    unit: &'a str,
    direction: Direction,
    device: Option<&'a str>,
    /// Stretches of the shard's moments, each as its first place and its length.
    moments: Vec<(usize, usize)>,
    /// Seven digits are more than any chart shows, and half the text.
    values: Vec<f32>,
    low: Option<Vec<f32>>,
    high: Option<Vec<f32>>,
    aside: &'a [usize],
    spikes: &'a [usize],
    flipping: bool,
    events: Vec<Event>,
}

pub(super) fn list(report: &Report) -> Vec<Listed<'_>> {
    let mut all: Vec<_> = report.history.series.iter().zip(&report.trends).collect();
    all.sort_by_key(|(series, _)| metric_rank(&series.key.metric).0);
    all.into_par_iter()
        .map(|(Series { key, points }, trend)| {
            let last = trend.changes.last().and_then(|change| change.step.as_ref());
            Listed {
                case: CaseId::new(&key.host, &key.benchmark),
                series: key.id(),
                name: key.case_id(),
                host: &key.host,
                metric: &key.metric,
                unit: &key.unit,
                value: points.last().map(|point| point.value),
                points: points.len(),
                sparkline: &trend.sparkline,
                changes: trend.changes.len(),
                percent: last.and_then(|step| step.percent),
                worse: last.and_then(|step| step.worse),
            }
        })
        .collect()
}

impl Trend {
    /// `trends` are those of `baseline`, which is `history` with fewer series and points.
    pub(super) fn of_all(history: &History, baseline: &History, trends: Trends) -> Vec<Self> {
        let of_series = |series: &Series| {
            let identity = series.key.identity();
            match baseline
                .series
                .binary_search_by(|other| other.key.identity().cmp(&identity))
            {
                Ok(place) => Self::new(series, &baseline.series[place], &trends.series[place]),
                Err(_) => Self {
                    aside: (0..series.points.len()).collect(),
                    sparkline: sparkline::levels(&series.values()),
                    ..Self::default()
                },
            }
        };
        history.series.par_iter().map(of_series).collect()
    }

    fn new(all: &Series, counted: &Series, trend: &SeriesTrend) -> Self {
        let mut expected = counted.points.iter().peekable();
        let is_counted = |&place: &usize| {
            expected
                .next_if(|point| point.source == all.points[place].source)
                .is_some()
        };
        let (places, aside): (Vec<_>, Vec<_>) = (0..all.points.len()).partition(is_counted);
        let event = |change: &Change| Event {
            kind: "change",
            at: places[change.index],
            text: beside(change),
            step: Some(Step {
                percent: change.percent,
                worse: change.worse,
                matters: change.matters,
                before: change.before,
                after: change.after,
                commits: change.commits.clone(),
            }),
        };
        Self {
            changes: trend.changes.iter().map(event).collect(),
            spikes: trend
                .spikes
                .iter()
                .map(|spike| places[spike.index])
                .collect(),
            flipping: !trend.flipping.is_empty(),
            aside,
            sparkline: sparkline::levels(&counted.values()),
        }
    }
}

impl<'a> SeriesPage<'a> {
    /// `sources` are those of the shard, in order.
    pub(super) fn new(
        report: &'a Report,
        place: usize,
        sources: &[u32],
        failures: &[&Failure],
    ) -> Self {
        let (history, trend) = (&report.history, &report.trends[place]);
        let series = &history.series[place];
        let Series { key, points } = series;
        let column = |number: fn(&Point) -> f64| {
            points
                .iter()
                .map(|point| number(point) as f32)
                .collect::<Vec<_>>()
        };
        let has_intervals = points.iter().any(|point| point.interval().is_some());
        let failure = |failure: &&Failure| {
            let at = points.partition_point(|point| point.source < failure.source);
            Event::new(
                "failure",
                at,
                format!("{}: {}", failure.status, failure.reason),
            )
        };
        let mut events = trend.changes.clone();
        events.extend(driver_changes(history, points));
        events.extend(marks(history, series, &trend.aside));
        events.extend(failures.iter().map(failure));
        events.sort_by_key(|event| event.at);
        Self {
            id: key.id(),
            metric: &key.metric,
            unit: &key.unit,
            direction: key.direction,
            device: key.device.as_deref(),
            moments: stretches(points, sources),
            values: column(|point| point.value),
            low: has_intervals.then(|| column(|point| point.low)),
            high: has_intervals.then(|| column(|point| point.high)),
            aside: &trend.aside,
            spikes: &trend.spikes,
            flipping: trend.flipping,
            events,
        }
    }
}

impl Event {
    fn new(kind: &'static str, at: usize, text: String) -> Self {
        Self {
            kind,
            at,
            text,
            step: None,
        }
    }
}

/// What else differed, and whether the code or the machine is the likelier cause.
fn beside(change: &Change) -> String {
    let cause = (change.cause != Cause::Unknown)
        .then(|| format!("Likely cause: {}.", change.cause.explanation()));
    let names: Vec<_> = change
        .differences
        .iter()
        .map(|difference| difference.name.as_str())
        .collect();
    let differed = (!names.is_empty()).then(|| format!("Also differed: {}.", names.join(", ")));
    let accepted = change
        .accepted
        .as_ref()
        .map(|reason| format!("Accepted: {reason}"));
    [cause, differed, accepted]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
}

fn stretches(points: &[Point], sources: &[u32]) -> Vec<(usize, usize)> {
    let mut stretches: Vec<(usize, usize)> = Vec::new();
    for point in points {
        match stretches.last_mut() {
            Some((first, length)) if sources.get(*first + *length) == Some(&point.source) => {
                *length += 1
            }
            _ => stretches.push((sources.partition_point(|&source| source < point.source), 1)),
        }
    }
    stretches
}

fn driver_changes(history: &History, points: &[Point]) -> Vec<Event> {
    let change = |at: usize| {
        let [before, after] = [at - 1, at].map(|place| history.context(&points[place]).get(DRIVER));
        let (before, after) = before
            .zip(after)
            .filter(|(before, after)| before != after)?;
        Some(Event::new("driver", at, format!("{before} → {after}")))
    };
    let differs = |&at: &usize| points[at - 1].context != points[at].context;
    (1..points.len())
        .filter(differs)
        .filter_map(change)
        .collect()
}

fn marks(history: &History, Series { key, points }: &Series, aside: &[usize]) -> Vec<Event> {
    let place_of = |position: Position| {
        points.partition_point(|point| history.source(point).position < position)
    };
    let mut events = Vec::new();
    for (level, mark) in history.marks.accepted(key) {
        events.push(Event::new(
            "mark",
            place_of(level.at),
            format!("accepted: {}", mark.reason),
        ));
    }
    for &at in aside {
        if let Some(mark) = history
            .marks
            .set_aside(&history.source(&points[at]).run(), key)
        {
            events.push(Event::new(
                "mark",
                at,
                format!("set aside: {}", mark.reason),
            ));
        }
    }
    for (case, mark) in history.marks.retirements(&key.benchmark, &key.host) {
        let at = points.partition_point(|point| history.source(point).position <= case.last);
        events.push(Event::new("mark", at, format!("retired: {}", mark.reason)));
    }
    for mark in history.marks.joins_to(&key.benchmark) {
        let at = points.partition_point(|point| history.source(point).time() < Some(mark.time));
        let text = format!("{}: {}", mark.subject(history), mark.reason);
        events.push(Event::new("mark", at, text));
    }
    events
}
