//! What all the gated series of one host say about the noise of each.
//!
//! On real machines a slow night tends to follow a slow night. Successive runs then differ less
//! than the series really strays, and several bad runs in a row prove less. One series is too
//! short to measure that correlation, but a host's series together are not.

use super::noise::WINDOW;
use crate::scale::{Scale, quantile};

/// Runs this far apart are compared with successive ones.
const LAG: usize = 3;
/// A difference of more than this many median differences is a step or a spike, and is left out.
const JUMP: f64 = 4.0;
/// The estimate starts from this many uncorrelated stretches, so that a few runs cannot sway it.
const PRIOR_STRETCHES: f64 = 50.0;
/// Beyond this, correlated noise cannot be told from a drift, which must not excuse itself.
const HIGHEST_CORRELATION: f64 = 0.85;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Peers {
    /// How many series are judged together.
    pub count: usize,
    /// Between the noise of one run and that of the next, from 0 to [`HIGHEST_CORRELATION`].
    pub correlation: f64,
}

/// How many times further apart one series' runs are at the lag than in succession.
#[derive(Clone, Copy, Debug)]
pub struct LagRatio {
    ratio: f64,
    /// How many stretches of the series show it.
    stretches: f64,
}

impl Peers {
    pub const ALONE: Self = Self {
        count: 1,
        correlation: 0.0,
    };

    /// Takes one entry for each of the host's series.
    pub fn new(series: &[Option<LagRatio>]) -> Self {
        let (mut sum, mut stretches) = (PRIOR_STRETCHES, PRIOR_STRETCHES);
        for one in series.iter().flatten() {
            sum += one.ratio * one.stretches;
            stretches += one.stretches;
        }
        // With a correlation of r, the squared ratio at a lag of three is 1 + r + r².
        let ratio = (sum / stretches).max(1.0);
        let correlation = ((4.0 * ratio * ratio - 3.0).sqrt() - 1.0) / 2.0;
        Self {
            count: series.len(),
            correlation: correlation.min(HIGHEST_CORRELATION),
        }
    }
}

impl LagRatio {
    /// Returns `None` for a series that is too short or has no noise.
    pub fn of(values: impl ExactSizeIterator<Item = f64>) -> Option<Self> {
        if values.len() <= LAG {
            return None;
        }
        let older = values.len().saturating_sub(WINDOW);
        let latest: Vec<_> = values.skip(older).collect();
        let scale = Scale::fitting(latest.iter().copied());
        let step = |[old, new]: &[f64; 2]| scale.apply(*new) - scale.apply(*old);
        let steps: Vec<_> = latest.array_windows().map(step).collect();
        let mut sizes: Vec<_> = steps.iter().map(|step| step.abs()).collect();
        let jump = JUMP * quantile(&mut sizes, 0.5);
        let (mut apart, mut successive, mut stretches) = (0.0, 0.0, 0.0);
        for stretch in steps.windows(LAG) {
            if stretch.iter().all(|step| step.abs() <= jump) {
                apart += stretch.iter().sum::<f64>().abs();
                successive += stretch.iter().map(|step| step.abs()).sum::<f64>() / LAG as f64;
                stretches += 1.0;
            }
        }
        let ratio = apart / successive;
        ratio.is_finite().then_some(Self { ratio, stretches })
    }
}
