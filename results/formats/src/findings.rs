//! What a format has found in one file, and what it has left.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, ensure};
use benchlab_record::privacy::without_home;
use benchlab_record::{Direction, Part, Status};
use jiff::Timestamp;
use serde::Serialize;

use super::Options;
use super::reading::Reading;
use super::spelling::date::parse_time;
use super::spelling::{self, direction, excerpt, unit::Unit};
use crate::points::{Moment, MomentId, Points, SeriesId, SeriesName};
use crate::{Failure, ImportFacts};

/// The host of results whose file names none.
const UNNAMED_HOST: &str = "imported";
const LONGEST_NAME: usize = 4096;
/// Coarse clocks give zero for a benchmark that mostly waits.
pub(crate) const CPU_TIME: &str = "cpu-time";

pub struct Findings<'a> {
    pub options: &'a Options,
    pub points: Points,
    /// A record of our own is stored as it is.
    pub part: Option<Part>,
    /// Those with a value.
    pub benchmarks: BTreeSet<String>,
    pub failures: Vec<Failed>,
    /// Rows without a value, which are stored and are no failures.
    pub blanks: usize,
    pub left: Vec<Left>,
    pub guessed: Vec<Left>,
    /// Whether anything came without a time or an index to order it by.
    pub has_undated: bool,
    guessed_series: BTreeSet<String>,
}

/// What was measured, where and when, as far as the file says.
#[derive(Clone, Debug, Default)]
pub(crate) struct Subject {
    pub benchmark: String,
    pub device: Option<String>,
    pub time: Option<Timestamp>,
    pub index: Option<i64>,
    pub commit: Option<String>,
    /// That of the measuring tool, which gives way to `--commit`.
    pub tool_commit: Option<String>,
    /// A branch that the file does not name comes from `--branch`.
    pub facts: ImportFacts,
    /// A name that somebody chose for the host.
    pub host: Option<String>,
    /// The machine's own name, which gives way to `--host` because CI changes it every night.
    pub node: Option<String>,
}

/// Why there is no value.
pub(crate) struct Breakdown {
    /// Absent if the whole benchmark is concerned.
    pub metric: Option<String>,
    pub status: Status,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Failed {
    pub benchmark: String,
    pub reason: String,
}

/// Things of one kind that were not taken.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Left {
    pub what: &'static str,
    pub count: usize,
    /// The first few.
    pub examples: Vec<String>,
}

impl<'a> Findings<'a> {
    pub(crate) fn new(options: &'a Options) -> Self {
        Self {
            options,
            points: Points::with_clock(options.time.filter(|_| options.time_is_now)),
            part: None,
            benchmarks: BTreeSet::new(),
            failures: Vec::new(),
            blanks: 0,
            left: Vec::new(),
            guessed: Vec::new(),
            has_undated: false,
            guessed_series: BTreeSet::new(),
        }
    }

    pub(crate) fn add(&mut self, subject: &Subject, reading: Reading) -> Result<()> {
        let Reading {
            metric,
            unit,
            value,
            interval,
            mut samples,
            mean,
        } = reading;
        if let Some(reason) = fault(&metric, &unit, value * unit.scale) {
            self.add_failure(subject, &reason);
            return Ok(());
        }
        let interval = interval.map(|(low, high)| (low * unit.scale, high * unit.scale));
        let value = value * unit.scale;
        samples.iter_mut().for_each(|sample| *sample *= unit.scale);
        ensure!(
            samples.iter().all(|sample| sample.is_finite()),
            "a sample of the {metric} of `{}` is not a finite number",
            excerpt(&subject.benchmark)
        );
        let (series, moment) = (self.series(subject, &metric, &unit)?, self.moment(subject));
        let has_mean = samples.len() != 1;
        self.points.point(series, moment, value, interval, samples);
        match mean.filter(|_| has_mean) {
            Some(mean) => self.add(
                subject,
                Reading::new(
                    &format!("{metric}.mean"),
                    &unit.towards(Direction::Neither),
                    mean,
                ),
            ),
            None => Ok(()),
        }
    }

    pub(crate) fn add_failure(&mut self, subject: &Subject, reason: &str) {
        self.fail(subject, Breakdown::whole(reason), false);
    }

    /// One that keeps its place among the points of its moment.
    pub(crate) fn add_failed_row(&mut self, subject: &Subject, breakdown: Breakdown) {
        self.fail(subject, breakdown, true);
    }

    fn fail(&mut self, subject: &Subject, breakdown: Breakdown, in_turn: bool) {
        let failure = Failure {
            source: self.moment(subject).0,
            benchmark: spelling::name(&subject.benchmark).into_owned(),
            host: self.host(subject),
            metric: filled(&breakdown.metric),
            status: breakdown.status,
            reason: without_home(&breakdown.reason),
        };
        if failure.status.is_failure() {
            self.failures.push(Failed {
                benchmark: failure.benchmark.clone(),
                reason: failure.reason.clone(),
            });
        } else {
            self.blanks += 1;
        }
        self.points.failure(failure, in_turn);
    }

    pub(crate) fn skip(&mut self, subject: &Subject) {
        self.leave("benchmarks that their tool skipped", &subject.benchmark);
    }

    pub(crate) fn leave(&mut self, what: &'static str, example: &str) {
        Left::note(&mut self.left, what, &excerpt(example));
    }

    pub(crate) fn guess(&mut self, what: &'static str, example: &str) {
        Left::note(&mut self.guessed, what, &excerpt(example));
    }

    /// A tool's time stamp. One that cannot be read is no reason to lose the results.
    pub(crate) fn time(&mut self, text: Option<&str>) -> Option<Timestamp> {
        let text = text.map(str::trim).filter(|text| !text.is_empty())?;
        let time = parse_time(text, self.options.dates).ok();
        if time.is_none() {
            self.leave(
                "dates that are ambiguous or unreadable (see --dates and --time)",
                text,
            );
        }
        time
    }

    pub(crate) fn series(
        &mut self,
        subject: &Subject,
        metric: &str,
        unit: &Unit,
    ) -> Result<SeriesId> {
        let benchmark = spelling::name(&subject.benchmark);
        ensure!(!benchmark.is_empty(), "a result has no name");
        ensure!(
            benchmark.len() <= LONGEST_NAME,
            "the name `{}` is longer than the limit of {LONGEST_NAME} bytes",
            excerpt(&benchmark)
        );
        let direction = if unit.is_direction_open {
            self.guess_direction(&benchmark, metric, unit)
        } else {
            unit.direction
        };
        let key = SeriesName {
            benchmark: benchmark.to_string(),
            metric: spelling::name(metric).into_owned(),
            unit: unit.name.to_string(),
            direction,
            host: self.host(subject),
            device: filled(&subject.device),
        };
        self.benchmarks.insert(benchmark.into_owned());
        Ok(self.points.series(key))
    }

    pub(crate) fn moment(&mut self, subject: &Subject) -> MomentId {
        let time = subject.time.or(self.options.time);
        self.has_undated |= time.is_none() && subject.index.is_none();
        let commit = [&subject.commit, &self.options.commit, &subject.tool_commit];
        let branch = [&subject.facts.branch, &self.options.branch];
        self.points.moment(Moment {
            time,
            index: subject.index,
            commit: commit.into_iter().find_map(filled),
            facts: ImportFacts {
                branch: branch.into_iter().find_map(filled),
                ..subject.facts
            },
        })
    }

    fn guess_direction(&mut self, benchmark: &str, metric: &str, unit: &Unit) -> Direction {
        let names = [metric, &unit.name, benchmark];
        let suggested = names.into_iter().find_map(direction::suggested_by);
        let what = match suggested {
            Some(Direction::HigherIsBetter) => "higher is better, from the name",
            Some(_) => "lower is better, from the name",
            None => "lower is better, since neither unit nor name says (set a `direction`)",
        };
        // A history names each of its series once for every run.
        let example = excerpt(&format!("{benchmark} {metric}"));
        if self.guessed_series.insert(example.clone()) {
            self.guess(what, &example);
        }
        suggested.unwrap_or(Direction::LowerIsBetter)
    }

    fn host(&self, subject: &Subject) -> String {
        let host = [&subject.host, &self.options.host, &subject.node];
        host.into_iter()
            .find_map(filled)
            .unwrap_or_else(|| UNNAMED_HOST.to_owned())
    }
}

impl Subject {
    pub(crate) fn named(benchmark: &str) -> Self {
        Self::default().renamed(benchmark)
    }

    pub(crate) fn renamed(&self, benchmark: &str) -> Self {
        Self {
            benchmark: benchmark.to_owned(),
            ..self.clone()
        }
    }
}

impl Breakdown {
    pub(crate) fn whole(reason: &str) -> Self {
        Self {
            metric: None,
            status: Status::Crashed,
            reason: reason.to_owned(),
        }
    }

    pub(crate) fn of_metric(metric: Option<&str>, reason: &str) -> Self {
        Self {
            metric: metric.map(str::to_owned),
            ..Self::whole(reason)
        }
    }
}

impl Left {
    pub(crate) fn note(list: &mut Vec<Self>, what: &'static str, example: &str) {
        let place = list
            .iter()
            .position(|left| left.what == what)
            .unwrap_or_else(|| {
                list.push(Self {
                    what,
                    count: 0,
                    examples: Vec::new(),
                });
                list.len() - 1
            });
        let left = &mut list[place];
        left.count += 1;
        if left.examples.len() < 3 && !left.examples.iter().any(|known| known == example) {
            left.examples.push(example.to_owned());
        }
    }
}

/// Why no working benchmark could have given this value.
pub(crate) fn fault(metric: &str, unit: &Unit, value: f64) -> Option<String> {
    let is_judged = unit.is_judged();
    let is_time = || unit.is_time() || (unit.name.is_empty() && direction::names_a_time(metric));
    let problem = match value {
        _ if !value.is_finite() => "not a finite number",
        0.0 if is_judged && is_time() && metric != CPU_TIME => "zero, which no time can be",
        ..0.0 if is_judged && is_time() => "negative, which no time can be",
        _ => return None,
    };
    Some(format!("its {metric} is {problem}"))
}

fn filled(text: &Option<String>) -> Option<String> {
    let text = spelling::name(text.as_deref()?);
    (!text.is_empty()).then(|| text.into_owned())
}

impl fmt::Display for Left {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.what, self.examples.join("; "))?;
        match self.count - self.examples.len() {
            0 => Ok(()),
            more => write!(formatter, " and {more} more"),
        }
    }
}
