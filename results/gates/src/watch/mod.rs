//! The history rule: one series' values go in, oldest first, and a verdict comes out for each.
//!
//! The baseline is fixed by the first runs at a level and then stays, so neither a regression
//! nor a drift can become normal by lasting. Only an improvement or a person moves it.

mod noise;
mod peers;
mod streaks;

use benchlab_record::Direction;

use noise::Noise;
pub use peers::{LagRatio, Peers};
use streaks::{DRIFT_RUNS, Streaks, Thresholds};

use super::Verdict;
use crate::scale::{Scale, median};

/// The runs that a series needs before it is judged.
pub const FEWEST_RUNS: usize = 5;
/// The baseline is the median of at most this many runs, the first at its level.
const BASELINE_RUNS: usize = 30;
/// Two runs in a row are suspect at this share of the noise's reach.
const NEAR_SHARE: f64 = 0.7;
/// Two in a row fail at the whole reach, or at this share of it once the noise is well known.
const PAIR_SHARE: f64 = 0.8;
/// One run is beyond doubt at this multiple of the reach, if it is also worse by this share.
const GROSS: (f64, f64) = (10.0, 0.25);
/// So is one at this multiple of the scatter's reach, if it is also this many times worse. Noise
/// with heavy tails gets to a lower factor too often, and a tripling could hide under a higher one.
const COLLAPSE: (f64, f64) = (1.5, 2.6);
/// A drift lies beyond this share of the everyday reach, plus this multiple of the correlation.
const DRIFT: (f64, f64) = (0.5, 1.2);
/// This many runs in a row, all better by this share of the everyday reach, become the baseline.
const IMPROVEMENT: (usize, f64) = (6, 0.6);
/// Until a move has lasted longer than this, measuring again can refute it.
const FRESH_RUNS: usize = 3;
/// A lone run at this multiple of the limit is no accident of everyday noise.
const CLEAR_MULTIPLE: f64 = 2.0;
/// A gate that cannot show a change by this share has checked nothing.
pub const BLIND_SHARE: f64 = 0.5;

#[derive(Clone, Debug)]
pub struct Watch {
    scale: Scale,
    /// Values are kept on the scale and times this, so that higher is always worse.
    sign: f64,
    least_change: f64,
    drift_share: f64,
    values: Vec<f64>,
    baseline: Vec<f64>,
    level: f64,
    sizes: Sizes,
    noise: Noise,
    streaks: Streaks,
    rise: Rise,
    was_accepted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub verdict: Verdict,
    /// For how many runs in a row the series has been worse, this one included.
    pub runs_worse: usize,
    level: f64,
    /// How far one run alone may stray.
    margin: f64,
    /// The margin that applied to this run, which is narrower if those before it were worse too.
    applied: f64,
}

/// Whether a run measured other code than the run before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Changed,
    SameOrUnknown,
}

/// Changes of a fixed share, as distances from the present level.
#[derive(Clone, Copy, Debug, Default)]
struct Sizes {
    least: f64,
    gross: f64,
    blind: f64,
    collapse: f64,
}

/// The stretch of worse runs that the latest run belongs to.
#[derive(Clone, Copy, Debug, Default)]
struct Rise {
    has_new_code: bool,
    /// It came with new code and was beyond doubt, so its end is a fix and not a bounce.
    is_regression: bool,
}

impl Watch {
    pub fn new(scale: Scale, direction: Direction, least_change: f64, peers: Peers) -> Self {
        Self {
            scale,
            sign: if direction == Direction::HigherIsBetter {
                -1.0
            } else {
                1.0
            },
            least_change,
            drift_share: DRIFT.0 + DRIFT.1 * peers.correlation,
            values: Vec::new(),
            baseline: Vec::new(),
            level: 0.0,
            sizes: Sizes::default(),
            noise: Noise::new(peers),
            streaks: Streaks::default(),
            rise: Rise::default(),
            was_accepted: false,
        }
    }

    pub fn observe(&mut self, value: f64, code: Code) -> Reading {
        let value = self.sign * self.scale.apply(value);
        let step = self.values.last().map_or(0.0, |last| (value - last).abs());
        self.values.push(value);
        if self.values.len() <= FEWEST_RUNS {
            self.restart(self.values.len());
            if self.values.len() == FEWEST_RUNS {
                (2..=FEWEST_RUNS).for_each(|end| self.noise.learn(&self.values[..end], self.level));
            }
            return Reading {
                verdict: Verdict::NoBaseline,
                runs_worse: 0,
                level: self.level,
                margin: 0.0,
                applied: 0.0,
            };
        }
        let reading;
        (reading, self.streaks) = self.judge(value, self.streaks);

        let was_regression = self.rise.is_regression;
        self.follow_rise(value - self.level, code, reading);
        let is_regression_or_fix = code == Code::Changed
            && (was_regression || self.rise.is_regression)
            && step > reading.margin / 2.0;
        if !is_regression_or_fix {
            self.noise.learn(&self.values, self.level);
        }

        if self.streaks.better >= IMPROVEMENT.0 {
            self.restart(IMPROVEMENT.0);
        } else if reading.verdict <= Verdict::Improved && self.baseline.len() < BASELINE_RUNS {
            self.baseline.push(value);
            self.settle();
        }
        reading
    }

    /// Judges further measurements of the latest run, as if they were the next runs. All that
    /// they leave behind is whether the rise was real. `None` if there are none.
    pub fn confirm(&mut self, values: &[f64]) -> Option<Reading> {
        let (mut last, mut streaks) = (None, self.streaks);
        for value in values {
            if streaks.length() <= FRESH_RUNS {
                streaks.reopen();
            }
            let reading;
            (reading, streaks) = self.judge(self.sign * self.scale.apply(*value), streaks);
            self.rise.is_regression = self.rise.has_new_code && reading.verdict == Verdict::Fail;
            last = Some(reading);
        }
        last
    }

    /// Makes the latest level the baseline, and keeps what was learned about the noise.
    pub fn accept(&mut self) {
        let Some(&latest) = self.values.last() else {
            return;
        };
        let streak = self.streaks.length().min(DRIFT_RUNS);
        let reach = self.noise.reaches().widest;
        let latest_runs = self.values.iter().rev().take(streak);
        let alike = latest_runs.take_while(|value| (**value - latest).abs() <= reach);
        self.restart(alike.count().max(1));
        self.was_accepted = true;
    }

    /// In the metric's unit: the baseline, the limit that applied, and the limit for one run alone.
    pub fn bounds(&self, reading: Reading) -> [f64; 3] {
        [0.0, reading.applied, reading.margin].map(|margin| self.in_unit(reading.level + margin))
    }

    /// The number and the median of the series' first runs, if they were clearly better than the
    /// baseline. A regression that early becomes the baseline, so no verdict ever shows it.
    pub fn better_start(&self, reading: Reading) -> Option<(usize, f64)> {
        let gain = |value: &f64| reading.level - value;
        let first = self.values.iter().copied();
        let mut first: Vec<_> = first
            .take_while(|value| gain(value) > reading.margin)
            .collect();
        let is_clear = first.len() > 1 || gain(first.first()?) > CLEAR_MULTIPLE * reading.margin;
        (is_clear && !self.was_accepted).then(|| (first.len(), self.in_unit(median(&mut first))))
    }

    fn judge(&self, value: f64, mut streaks: Streaks) -> (Reading, Streaks) {
        let thresholds = self.thresholds();
        let (verdict, applied) = streaks.advance(value - self.level, &thresholds);
        let reading = Reading {
            verdict,
            runs_worse: streaks.length(),
            level: self.level,
            margin: thresholds.single,
            applied,
        };
        (reading, streaks)
    }

    fn thresholds(&self) -> Thresholds {
        // A baseline of few runs is itself uncertain.
        let doubt = 1.0 + 0.6 / self.baseline.len() as f64;
        let (reaches, sizes) = (self.noise.reaches(), self.sizes);
        let (everyday, reach) = (doubt * reaches.everyday, doubt * reaches.widest);
        let single = reach.max(sizes.least);
        let pair = if self.noise.is_well_known() {
            everyday.max(PAIR_SHARE * reach)
        } else {
            reach
        };
        let collapse = sizes.collapse.max(COLLAPSE.0 * reaches.scatter);
        Thresholds {
            single,
            near: sizes.least.max(NEAR_SHARE * reach),
            pair: sizes.least.max(pair).max(reaches.twice_running),
            gross: single.max(sizes.gross).max(collapse.min(GROSS.0 * reach)),
            drift: sizes.least.max(self.drift_share * everyday),
            better: (sizes.least / 2.0).max(IMPROVEMENT.1 * everyday),
        }
    }

    fn follow_rise(&mut self, distance: f64, code: Code, reading: Reading) {
        let has_new_code =
            reading.runs_worse > 0 && (self.rise.has_new_code || code == Code::Changed);
        // Imported results are never measured again, so one that is fixed at once is only suspect.
        let clear = (CLEAR_MULTIPLE * reading.margin).min(self.sizes.blind.max(reading.margin));
        self.rise = Rise {
            has_new_code,
            is_regression: has_new_code && (reading.verdict == Verdict::Fail || distance > clear),
        };
    }

    /// Takes the last `count` values as the baseline.
    fn restart(&mut self, count: usize) {
        self.baseline.clear();
        self.baseline
            .extend_from_slice(&self.values[self.values.len() - count..]);
        (self.streaks, self.rise) = Default::default();
        self.settle();
    }

    fn settle(&mut self) {
        self.level = median(&mut self.baseline);
        let distance = |share| self.scale.distance(self.level, share);
        // A rate cannot fall by more than all of itself, which matters once it has touched zero.
        let collapse = match self.scale {
            Scale::Linear if self.sign < 0.0 => 1.0 - 1.0 / COLLAPSE.1,
            _ => COLLAPSE.1 - 1.0,
        };
        self.sizes = Sizes {
            least: distance(self.least_change),
            gross: distance(GROSS.1),
            blind: distance(BLIND_SHARE),
            collapse: distance(collapse),
        };
    }

    fn in_unit(&self, value: f64) -> f64 {
        self.scale.undo(self.sign * value)
    }
}

impl Reading {
    /// Whether it is an alarm that measuring again could still refute.
    pub fn is_fresh_alarm(self) -> bool {
        self.verdict >= Verdict::Suspect && self.runs_worse <= FRESH_RUNS
    }
}

#[cfg(test)]
mod tests;
