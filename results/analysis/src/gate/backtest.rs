//! Replaying a history night by night, to see how often the gate would have spoken, and how soon.

use benchlab_record::statistics::median;
use rayon::prelude::*;
use serde::Serialize;

use super::Verdict;
use super::history_gate::HistoryGate;
use crate::document::{Cell, Document};
use crate::history::{History, Selector, Series};
use crate::scale::percent_change;
use crate::settings::Settings;
use crate::text;
use crate::trend::{self, SeriesTrend};

/// The runs at the start of each series whose verdicts are not counted.
const WARM_UP: usize = 10;

/// Without `--details`, only this many alarms are listed.
const MOST: usize = 20;

/// Nothing is measured again, and each failure is accepted at once. The changes that `trend`
/// finds with hindsight stand in for the truth.
#[derive(Debug, Serialize)]
pub struct Backtest<'a> {
    pub summary: Summary,
    pub series: Vec<Replay<'a>>,
}

#[derive(Debug, Serialize)]
pub struct Summary {
    pub nights: usize,
    pub suspects: usize,
    pub failures: usize,
    /// Those that followed no change for the worse.
    pub false_suspects: usize,
    pub false_failures: usize,
    /// Changes for the worse that reach the least change.
    pub regressions: usize,
    pub noticed: usize,
    pub failed: usize,
    /// In nights from the change; 0 is its own night.
    pub median_delay_to_alarm: Option<f64>,
    pub median_delay_to_failure: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Replay<'a> {
    pub case: &'a str,
    pub benchmark: &'a str,
    pub metric: &'a str,
    pub host: &'a str,
    pub nights: usize,
    pub regressions: Vec<usize>,
    pub alarms: Vec<Alarm>,
}

#[derive(Debug, Serialize)]
pub struct Alarm {
    pub index: usize,
    pub at: String,
    pub verdict: Verdict,
    pub percent: Option<f64>,
    /// Nights since the change behind it; absent for a false alarm.
    pub delay: Option<usize>,
}

impl<'a> Backtest<'a> {
    /// Give it a history that holds only what forms baselines.
    pub fn new(history: &'a History, selector: &Selector, settings: &Settings) -> Self {
        let gate = HistoryGate::new(history, settings);
        let trends = trend::analyse(history, settings);
        let wanted = |(series, _): &(&Series, _)| {
            selector.admits(&series.key) && settings.policy(&series.key).gated
        };
        let all = history.series.par_iter().zip(&trends.series).filter(wanted);
        let series: Vec<_> = all
            .map(|(series, trend)| Replay::new(&gate, series, trend))
            .collect();
        Self {
            summary: Summary::new(&series),
            series,
        }
    }

    pub fn document(&self, details: bool) -> Document {
        let mut document = Document::default();
        let mut alarms: Vec<_> = self
            .series
            .iter()
            .flat_map(|series| series.alarms.iter().map(move |alarm| (series, alarm)))
            .collect();
        let total = alarms.len();
        // False alarms are what a reader came to see.
        alarms.sort_by_key(|(_, alarm)| (alarm.delay.is_some(), std::cmp::Reverse(alarm.verdict)));
        alarms.truncate(if details { total } else { MOST });
        let row = |(series, alarm): &(&Replay, &Alarm)| -> Vec<Cell> {
            vec![
                alarm.verdict.cell(),
                format!("{} {} on {}", series.case, series.metric, series.host).into(),
                alarm.at.clone().into(),
                alarm.percent.map(text::percent).unwrap_or_default().into(),
                alarm
                    .delay
                    .map_or("false alarm".into(), |delay| text::count(delay, "night"))
                    .into(),
            ]
        };
        document.wide_table(
            &["verdict", "series", "at", "change", "delay"],
            1,
            alarms.iter().map(row).collect(),
        );
        if alarms.len() < total {
            document.line(format!(
                "{} more; `--details` shows all.",
                total - alarms.len()
            ));
        }
        let summary = &self.summary;
        document.heading(format!(
            "{} nights of {}, after {WARM_UP} of warm-up each",
            summary.nights,
            text::count(self.series.len(), "series")
        ));
        let row = |verdict: Verdict,
                   all: usize,
                   wrong: usize,
                   caught: usize,
                   delay: Option<f64>|
         -> Vec<Cell> {
            let rate = summary
                .nights
                .checked_div(wrong)
                .map(|nights| format!(" (1 night in {nights})"));
            vec![
                verdict.cell(),
                all.to_string().into(),
                format!("{wrong}{}", rate.unwrap_or_default()).into(),
                format!("{caught} of {}", summary.regressions).into(),
                delay
                    .map(|delay| delay.to_string())
                    .unwrap_or_default()
                    .into(),
            ]
        };
        let rows = vec![
            row(
                Verdict::Suspect,
                summary.suspects,
                summary.false_suspects,
                summary.noticed,
                summary.median_delay_to_alarm,
            ),
            row(
                Verdict::Fail,
                summary.failures,
                summary.false_failures,
                summary.failed,
                summary.median_delay_to_failure,
            ),
        ];
        document.table(
            &[
                "verdict",
                "alarms",
                "false",
                "regressions caught",
                "median delay in nights",
            ],
            rows,
        );
        document
    }
}

impl<'a> Replay<'a> {
    fn new(gate: &HistoryGate, series: &'a Series, trend: &SeriesTrend) -> Self {
        let Series { key, points } = series;
        let mut watch = gate.watch(
            key,
            gate.settings.policy(key),
            points.iter().map(|point| point.value),
        );
        let mut changes = trend.changes.iter().peekable();
        // The change for the worse that no failure has answered yet.
        let mut open = None;
        let mut alarms = Vec::new();
        for (index, point) in points.iter().enumerate() {
            if let Some(change) = changes.next_if(|change| change.index == index) {
                open = (change.worse == Some(true)).then_some(index);
            }
            let reading = gate.observe(&mut watch, key, points, index);
            if reading.verdict >= Verdict::Suspect && index >= WARM_UP {
                let percent = percent_change(watch.bounds(reading)[0], point.value);
                let (at, delay) = (
                    gate.history.source(point).label(),
                    open.map(|start| index - start),
                );
                alarms.push(Alarm {
                    index,
                    at,
                    verdict: reading.verdict,
                    percent,
                    delay,
                });
            }
            if reading.verdict == Verdict::Fail {
                watch.accept();
                open = None;
            }
        }
        let regressions = trend.changes.iter().filter(|change| {
            change.worse == Some(true) && change.matters && change.index >= WARM_UP
        });
        Self {
            case: key.case_id(),
            benchmark: &key.benchmark,
            metric: &key.metric,
            host: &key.host,
            nights: points.len().saturating_sub(WARM_UP),
            regressions: regressions.map(|change| change.index).collect(),
            alarms,
        }
    }

    /// For each regression that drew at least this verdict, how long that took.
    fn delays(&self, verdict: Verdict) -> impl Iterator<Item = f64> {
        self.regressions.iter().filter_map(move |start| {
            let answers = |alarm: &&Alarm| {
                alarm.verdict >= verdict
                    && alarm
                        .delay
                        .is_some_and(|delay| alarm.index - delay == *start)
            };
            Some(self.alarms.iter().find(answers)?.delay? as f64)
        })
    }
}

impl Summary {
    fn new(series: &[Replay]) -> Self {
        let alarms = |verdict| {
            series
                .iter()
                .flat_map(|series| &series.alarms)
                .filter(move |alarm| alarm.verdict == verdict)
        };
        let wrong = |verdict| {
            alarms(verdict)
                .filter(|alarm| alarm.delay.is_none())
                .count()
        };
        let delays = |verdict| {
            series
                .iter()
                .flat_map(|series| series.delays(verdict))
                .collect::<Vec<_>>()
        };
        let (to_alarm, to_failure) = (delays(Verdict::Suspect), delays(Verdict::Fail));
        Self {
            nights: series.iter().map(|series| series.nights).sum(),
            suspects: alarms(Verdict::Suspect).count(),
            failures: alarms(Verdict::Fail).count(),
            false_suspects: wrong(Verdict::Suspect),
            false_failures: wrong(Verdict::Fail),
            regressions: series.iter().map(|series| series.regressions.len()).sum(),
            noticed: to_alarm.len(),
            failed: to_failure.len(),
            median_delay_to_alarm: median(&to_alarm),
            median_delay_to_failure: median(&to_failure),
        }
    }
}
