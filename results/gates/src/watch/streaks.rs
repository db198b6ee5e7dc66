//! From the runs in a row that lie beyond each threshold to a verdict.

use crate::Verdict;

/// This many runs in a row beyond the drift threshold fail.
pub(super) const DRIFT_RUNS: usize = 8;

/// Distances from the baseline, on the series' scale.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Thresholds {
    /// One run beyond it is suspect.
    pub single: f64,
    /// Two runs in a row beyond it are suspect.
    pub near: f64,
    /// Two runs in a row beyond it fail.
    pub pair: f64,
    /// One run beyond it fails.
    pub gross: f64,
    pub drift: f64,
    /// Runs that are better by this much count towards a new baseline.
    pub better: f64,
}

/// How many of the latest runs in a row were beyond each threshold.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Streaks {
    worse: usize,
    paired: usize,
    near: usize,
    drifting: usize,
    pub better: usize,
    /// The pair threshold as it stood before a first bad run, which must not widen it.
    held_pair: Option<f64>,
    /// While failing: the distance under which the series counts as fixed.
    failing_above: Option<f64>,
}

impl Streaks {
    /// Takes in one run. Returns its verdict and the threshold that decided it.
    pub(super) fn advance(&mut self, distance: f64, thresholds: &Thresholds) -> (Verdict, f64) {
        let Thresholds {
            single,
            near,
            drift,
            ..
        } = *thresholds;
        let pair = thresholds.pair.min(self.held_pair.unwrap_or(f64::INFINITY));
        let count =
            |streak: &mut usize, goes_on: bool| *streak = if goes_on { *streak + 1 } else { 0 };
        let still_fails = self.failing_above.is_some_and(|above| distance > above);
        count(&mut self.worse, distance > single || still_fails);
        count(&mut self.paired, distance > pair);
        count(&mut self.near, distance > near);
        count(&mut self.drifting, distance > drift);
        count(&mut self.better, -distance > thresholds.better);
        self.held_pair = (self.worse == 1).then_some(pair);
        let verdict = if still_fails
            || distance > thresholds.gross
            || self.paired >= 2
            || self.drifting >= DRIFT_RUNS
        {
            Verdict::Fail
        } else if self.worse >= 1 || self.near >= 2 {
            Verdict::Suspect
        } else if -distance > single {
            Verdict::Improved
        } else {
            Verdict::Pass
        };
        // Noise must not carry a small regression back and forth across its limit.
        let fixed_below = self.failing_above.unwrap_or(single.min(distance / 2.0));
        self.failing_above = (verdict == Verdict::Fail).then_some(fixed_below);
        let crossed = [single, pair.min(single), near, drift, fixed_below]
            .into_iter()
            .filter(|crossed| distance > *crossed && verdict >= Verdict::Suspect);
        (verdict, crossed.reduce(f64::max).unwrap_or(single))
    }

    /// Lets a second measurement of the same run decide afresh.
    pub(super) fn reopen(&mut self) {
        self.failing_above = None;
        self.held_pair = None;
    }

    /// For how many runs in a row the series has been worse.
    pub(super) fn length(self) -> usize {
        let has_drifted = self.drifting >= DRIFT_RUNS;
        let drifting = if has_drifted { self.drifting } else { 0 };
        self.worse.max(self.near).max(drifting)
    }
}
