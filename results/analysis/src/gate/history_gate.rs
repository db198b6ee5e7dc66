//! One value against its series' past, as a gate row.

use std::collections::HashMap;

use benchlab_gates::watch::{BLIND_SHARE, Code, FEWEST_RUNS, LagRatio, Peers, Reading, Watch};
use benchlab_gates::{FirstRuns, Gate, GateRow, HistoryCheck, Verdict};
use benchlab_record::{Direction, Part, Purpose};
use rayon::prelude::*;

use crate::history::{AcceptedLevel, DETACHED, History, Point, Position, SeriesKey};
use crate::scale::{Scale, percent_change};
use crate::settings::{Policy, Settings};
use crate::text;

/// How many values a verdict shows beside it.
const RECENT: usize = 10;

/// Judges values against a history that holds only what forms baselines.
pub(super) struct HistoryGate<'a> {
    pub history: &'a History,
    pub settings: &'a Settings,
    /// By host. It comes from the history, so that a verdict does not depend on the selection.
    peers: HashMap<&'a str, Peers>,
}

/// The value to judge.
pub(super) struct Candidate<'a> {
    pub key: &'a SeriesKey,
    pub run: &'a str,
    pub position: Position,
    pub value: f64,
    pub confirmations: Vec<f64>,
}

impl<'a> HistoryGate<'a> {
    pub(super) fn new(history: &'a History, settings: &'a Settings) -> Self {
        let mut by_host: HashMap<_, Vec<&[Point]>> = HashMap::new();
        for series in &history.series {
            if settings.policy(&series.key).gated {
                let host = series.key.host.as_str();
                by_host.entry(host).or_default().push(&series.points);
            }
        }
        let lag_ratio = |points: &&[Point]| LagRatio::of(points.iter().map(|point| point.value));
        let peers = by_host.into_iter().map(|(host, series)| {
            let ratios: Vec<_> = series.par_iter().map(lag_ratio).collect();
            (host, Peers::new(&ratios))
        });
        Self {
            history,
            settings,
            peers: peers.collect(),
        }
    }

    pub(super) fn watch(
        &self,
        key: &SeriesKey,
        policy: Policy,
        values: impl Iterator<Item = f64>,
    ) -> Watch {
        let peers = self.peers.get(key.host.as_str());
        Watch::new(
            Scale::fitting(values),
            policy.direction,
            policy.least_change,
            peers.copied().unwrap_or(Peers::ALONE),
        )
    }

    /// Shows the watch one of a series' stored points, with all that is known of its run.
    pub(super) fn observe(
        &self,
        watch: &mut Watch,
        key: &SeriesKey,
        points: &[Point],
        index: usize,
    ) -> Reading {
        let point = &points[index];
        let code = match points[..index].last() {
            Some(previous) if self.history.is_other_code(previous, point) => Code::Changed,
            _ => Code::SameOrUnknown,
        };
        let reading = watch.observe(point.value, code);
        if reading.is_fresh_alarm() {
            watch.confirm(self.history.remeasured(key, point));
        }
        reading
    }

    /// `None` for a series that is only recorded.
    pub(super) fn judge(&self, candidate: Candidate) -> Option<GateRow> {
        let Candidate {
            key,
            position,
            value,
            ..
        } = candidate;
        let policy = Some(self.settings.policy(key)).filter(|policy| policy.gated)?;
        let row = |verdict, detail: String| GateRow {
            metric: Some(key.metric.clone()),
            ..GateRow::new(
                key.case_id(),
                &key.host,
                Gate::History(key.metric.clone()),
                verdict,
                detail,
            )
        };
        if let Some(mark) = self.history.marks.set_aside(candidate.run, key) {
            return Some(row(Verdict::Skipped, format!("set aside: {}", mark.reason)));
        }
        let past = self.past(&candidate);
        let mut accepted = self.history.marks.accepted(key);
        accepted.retain(|(level, _)| level.at <= position);
        let accepted_now = accepted.pop_if(|(level, _)| level.at == position);
        let levels: Vec<_> = accepted.into_iter().map(|(level, _)| level).collect();

        let values = past
            .iter()
            .map(|point| point.value)
            .chain(levels.iter().map(|level| level.value));
        let mut watch = self.watch(
            key,
            policy,
            values.chain([value]).chain(candidate.confirmations.clone()),
        );
        self.replay(&mut watch, key, past, &levels);
        let first = watch.observe(value, Code::SameOrUnknown);
        if first.verdict == Verdict::NoBaseline {
            let detail = format!(
                "{} of the {FEWEST_RUNS} earlier runs that a baseline needs",
                past.len()
            );
            return Some(row(Verdict::NoBaseline, detail));
        }
        let again = watch.confirm(&candidate.confirmations);
        let last = again.filter(|_| first.verdict >= Verdict::Suspect);
        let last = last.unwrap_or(first);
        let [baseline, limit, detectable] = watch.bounds(first);
        let detectable_percent = percent_change(baseline, detectable).map(f64::abs);
        // A least change that wide is the user's own choice, and is met up to rounding.
        let widest_percent = 100.0 * BLIND_SHARE.max(policy.least_change) + 1e-6;
        let accepted = accepted_now.map(|(_, mark)| mark.reason.clone());
        let (verdict, detail) = match (&accepted, detectable_percent) {
            (Some(reason), _) => (Verdict::Pass, format!("accepted: {reason}")),
            _ if !self.history.damage.is_empty() && last.verdict < Verdict::Suspect => (
                Verdict::Inconclusive,
                "part of the history could not be read".to_owned(),
            ),
            (_, Some(percent)) if percent > widest_percent && last.verdict == Verdict::Pass => (
                Verdict::Inconclusive,
                format!("too noisy to show a change of {widest_percent:.0}%"),
            ),
            _ => self.explain(first, last, past, &candidate),
        };
        let better_start = watch.better_start(first).filter(|_| accepted.is_none());
        let percent = percent_change(baseline, value);
        let sign = if policy.direction == Direction::HigherIsBetter {
            -1.0
        } else {
            1.0
        };
        let recent = past[past.len().saturating_sub(RECENT - 1)..]
            .iter()
            .map(|point| point.value);
        let check = HistoryCheck {
            baseline,
            value,
            limit,
            unit: key.unit.clone(),
            percent,
            worsening: sign * percent.unwrap_or(value - baseline),
            detectable_percent,
            first_runs: better_start.map(|(count, value)| FirstRuns { count, value }),
            accepted,
            recent: recent.chain([value]).collect(),
            unconfirmed: verdict >= Verdict::Suspect
                && candidate.confirmations.is_empty()
                && first.is_fresh_alarm(),
            confirmations: candidate.confirmations,
            level: key.level(position, value),
        };
        Some(GateRow {
            history: Some(check),
            ..row(verdict, detail)
        })
    }

    /// A mistyped branch, or a tree that is always dirty, would otherwise turn the gate off unseen.
    pub(super) fn why_no_baseline_grows(&self, parts: &[Part]) -> Option<String> {
        let branch = self
            .history
            .baseline_branch(self.settings.branch.as_deref());
        let run = &parts
            .iter()
            .find(|part| part.header.run.purpose != Purpose::Confirm)?
            .header
            .run;
        let reason = match (run.project.branch.as_deref(), branch) {
            (Some(DETACHED), _) => {
                "its checkout is detached, and is no branch's tip (`--branch` names one)".to_owned()
            }
            (Some(own), Some(branch)) if own != branch => format!(
                "it is on `{own}`, and baselines come from `{branch}` (`branch` under [history])"
            ),
            _ if run.project.dirty => "tracked files have uncommitted changes".to_owned(),
            _ if run.purpose == Purpose::Quick => "it is a quick one".to_owned(),
            _ => return None,
        };
        Some(format!("This run adds to no baseline: {reason}."))
    }

    /// The series' points from earlier runs.
    pub(super) fn past(&self, candidate: &Candidate) -> &'a [Point] {
        let points = self
            .history
            .find(candidate.key)
            .map_or(&[][..], |series| &series.points);
        let is_earlier = |point: &Point| {
            let source = self.history.source(point);
            source.position < candidate.position
                && source
                    .part
                    .as_ref()
                    .is_none_or(|part| part.run != candidate.run)
        };
        &points[..points.partition_point(is_earlier)]
    }

    fn replay(
        &self,
        watch: &mut Watch,
        key: &SeriesKey,
        points: &[Point],
        accepted: &[&AcceptedLevel],
    ) {
        let position = |point: &Point| self.history.source(point).position;
        let mut next = 0;
        for level in accepted {
            for index in next..points.partition_point(|point| position(point) < level.at) {
                self.observe(watch, key, points, index);
            }
            // The mark carries the value, because a run on another branch has no point here.
            watch.observe(level.value, Code::SameOrUnknown);
            watch.accept();
            next = points.partition_point(|point| position(point) <= level.at);
        }
        for index in next..points.len() {
            self.observe(watch, key, points, index);
        }
    }

    fn explain(
        &self,
        first: Reading,
        last: Reading,
        past: &[Point],
        candidate: &Candidate,
    ) -> (Verdict, String) {
        let again = if candidate.confirmations.is_empty() {
            ""
        } else {
            ", and again when measured again"
        };
        let began = past
            .len()
            .checked_sub(first.runs_worse.saturating_sub(1))
            .and_then(|place| past.get(place));
        let commit = began.and_then(|point| self.history.source(point).commit.as_deref());
        let since = commit
            .map(|commit| format!(", since {}", text::abbreviated(commit)))
            .unwrap_or_default();
        let detail = match last.verdict {
            Verdict::Suspect | Verdict::Fail if first.runs_worse > 1 => {
                format!("worse for {} runs{since}{again}", first.runs_worse)
            }
            Verdict::Suspect | Verdict::Fail => format!("beyond the limit in this run{again}"),
            _ if first.verdict >= Verdict::Suspect => {
                return (
                    Verdict::Pass,
                    "beyond the limit, but not when measured again".into(),
                );
            }
            Verdict::Improved => "better than the baseline by more than the noise".into(),
            _ => "within the limit".into(),
        };
        (last.verdict, detail)
    }
}
