//! What all the gated series of one host say about the noise of each.
//!
//! On real machines a slow night tends to follow a slow night. Successive runs then differ less
//! than the series really strays, and several bad runs in a row prove less. One series is too
//! short to measure that correlation, but a host's series together are not.

use rayon::prelude::*;

use super::noise::WINDOW;
use crate::history::Point;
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
pub(in crate::gate) struct Peers {
    /// How many series are judged together.
    pub count: usize,
    /// Between the noise of one run and that of the next, from 0 to [`HIGHEST_CORRELATION`].
    pub correlation: f64,
}

impl Peers {
    pub(in crate::gate) const ALONE: Self = Self {
        count: 1,
        correlation: 0.0,
    };

    pub(in crate::gate) fn new(series: &[&[Point]]) -> Self {
        let ratios: Vec<_> = series.par_iter().map(|points| lag_ratio(points)).collect();
        let (mut sum, mut stretches) = (PRIOR_STRETCHES, PRIOR_STRETCHES);
        for (ratio, count) in ratios.into_iter().flatten() {
            sum += ratio * count;
            stretches += count;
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

/// How many times further apart runs at the lag are than successive ones, and how many stretches
/// of the series show it. `None` for a series that is too short or has no noise.
fn lag_ratio(points: &[Point]) -> Option<(f64, f64)> {
    if points.len() <= LAG {
        return None;
    }
    let latest = &points[points.len().saturating_sub(WINDOW)..];
    let scale = Scale::fitting(latest.iter().map(|point| point.value));
    let step = |[old, new]: &[Point; 2]| scale.apply(new.value) - scale.apply(old.value);
    let steps: Vec<_> = latest.array_windows().map(step).collect();
    let mut sizes: Vec<_> = steps.iter().map(|step| step.abs()).collect();
    let jump = JUMP * quantile(&mut sizes, 0.5);
    let (mut apart, mut successive, mut count) = (0.0, 0.0, 0.0);
    for stretch in steps.windows(LAG) {
        if stretch.iter().all(|step| step.abs() <= jump) {
            apart += stretch.iter().sum::<f64>().abs();
            successive += stretch.iter().map(|step| step.abs()).sum::<f64>() / LAG as f64;
            count += 1.0;
        }
    }
    let ratio = apart / successive;
    ratio.is_finite().then_some((ratio, count))
}
