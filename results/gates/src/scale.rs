//! The scale on which a series' noise has the same size at every level.

/// Timing noise is proportional, so positive series are judged by their logarithms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    Logarithmic,
    /// For a series that touches zero or goes below it.
    Linear,
}

impl Scale {
    pub fn fitting(mut values: impl Iterator<Item = f64>) -> Self {
        if values.all(|value| value > 0.0) {
            Self::Logarithmic
        } else {
            Self::Linear
        }
    }

    #[inline]
    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Logarithmic => value.ln(),
            Self::Linear => value,
        }
    }

    #[inline]
    pub fn undo(self, scaled: f64) -> f64 {
        match self {
            Self::Logarithmic => scaled.exp(),
            Self::Linear => scaled,
        }
    }

    /// The distance, on this scale, of a change by `share` from `level`.
    pub fn distance(self, level: f64, share: f64) -> f64 {
        match self {
            Self::Logarithmic => share.ln_1p(),
            Self::Linear => share * level.abs(),
        }
    }
}

/// `None` where there is nothing to be a percentage of.
pub fn percent_change(from: f64, to: f64) -> Option<f64> {
    Some(100.0 * (to - from) / from.abs()).filter(|percent| percent.is_finite())
}

/// By nearest rank; it reorders the values, of which there is at least one.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = ((values.len() as f64 * share) as usize).min(values.len() - 1);
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// It reorders the values, of which there is at least one.
pub fn median(values: &mut [f64]) -> f64 {
    benchlab_record::statistics::median_in_place(values).unwrap_or(f64::NAN)
}
