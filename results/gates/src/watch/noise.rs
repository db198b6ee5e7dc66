//! How far a series strays for the worse from run to run when nothing has changed.
//!
//! Both measures are blind to a lasting shift, so that a regression cannot widen its own limit.

use statrs::distribution::{ContinuousCDF, Normal};

use super::Peers;
use crate::scale::quantile;

/// Noise is learned from this many of the latest runs.
pub(super) const WINDOW: usize = 80;
/// Once the window is half full, the scatter is worked out again only this often.
const REFRESH_RUNS: usize = 16;

/// The limit, in noise units, is at least this.
const FEWEST_UNITS: f64 = 3.25;
/// Among many series, it is raised until normal noise would give this many suspects a run.
const SUSPECTS_PER_RUN: f64 = 0.04;
/// Real noise has heavier tails than that. Past this many series, the limit for two runs in a row
/// therefore grows further, by up to this share.
const CROWD: (f64, f64) = (70.0, 0.3);

/// With a correlation of r, successive differences understate the scatter by (1 - r)^0.5. The power
/// used is higher, because the baseline and the scatter then rest on fewer independent runs too.
const CORRELATION_POWER: f64 = 0.8;
/// [`FEWEST_UNITS`] was chosen on real histories, and so allows for this much widening already.
const USUAL_WIDENING: f64 = 1.2;
/// However long a correlated series is, its scatter stays in doubt by this multiple of r.
const LASTING_DOUBT: f64 = 0.25;

/// A rise that comes back within this many runs is a bounce.
const LONGEST_BOUNCE: usize = 3;
/// The limit clears the highest, second and third bounce by these factors.
const CLEARANCES: [f64; 3] = [1.15, 1.6, 2.0];
/// One or two bounces may be accidents, so they widen the limit by at most this factor.
const ACCIDENT_WIDENING: f64 = 4.0;

#[derive(Clone, Debug)]
pub(super) struct Noise {
    units: f64,
    /// The factors for correlated runs and for a crowd of series.
    correlation_widening: f64,
    crowd_widening: f64,
    least_doubt: f64,
    /// For each run: its distance from the run before, and the height of the bounce that it ended.
    differences: Vec<f64>,
    bounces: Vec<f64>,
    scatter: f64,
    highest: [f64; 3],
}

/// How far a series can stray, as distances on its scale.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reaches {
    /// By its scatter, if that is known exactly.
    pub scatter: f64,
    /// By its scatter, allowing for how few runs show it.
    pub everyday: f64,
    /// By its spikes and flips too.
    pub widest: f64,
    /// In two runs in a row, when it is one of many.
    pub twice_running: f64,
}

impl Noise {
    pub(super) fn new(peers: Peers) -> Self {
        let count = peers.count as f64;
        let units = Normal::standard().inverse_cdf(1.0 - SUSPECTS_PER_RUN / count);
        let widening = (1.0 - peers.correlation).powf(-CORRELATION_POWER);
        Self {
            units: units.max(FEWEST_UNITS),
            correlation_widening: (widening / USUAL_WIDENING).max(1.0),
            crowd_widening: 1.0 + CROWD.1 * (count / CROWD.0).ln().clamp(0.0, 1.0),
            least_doubt: LASTING_DOUBT * peers.correlation,
            differences: Vec::new(),
            bounces: Vec::new(),
            scatter: 0.0,
            highest: [0.0; 3],
        }
    }

    pub(super) fn is_well_known(&self) -> bool {
        self.differences.len() > WINDOW / 2
    }

    pub(super) fn reaches(&self) -> Reaches {
        // Few runs show less than all that a series can do.
        let runs = self.differences.len().min(WINDOW) as f64;
        let doubt = 1.0 + self.least_doubt.max(3.0 / runs);
        let cleared = |rank: usize| CLEARANCES[rank] * self.highest[rank];
        let scatter = self.units * self.scatter * self.correlation_widening;
        let habitual = scatter.max(cleared(2));
        let accidental = cleared(0).max(cleared(1));
        Reaches {
            scatter,
            everyday: doubt * scatter,
            widest: doubt * accidental.clamp(habitual, ACCIDENT_WIDENING * habitual),
            twice_running: self.units * self.scatter * self.crowd_widening,
        }
    }

    /// Takes in the last of the values, which lay around `level`.
    pub(super) fn learn(&mut self, values: &[f64], level: f64) {
        let [earlier @ .., previous, latest] = values else {
            return;
        };
        let halfway = level.midpoint(*previous);
        let was_brief = || {
            earlier.len() < LONGEST_BOUNCE
                || earlier
                    .iter()
                    .rev()
                    .take(LONGEST_BOUNCE)
                    .any(|value| *value < halfway)
        };
        let bounce = if *latest < halfway && was_brief() {
            previous - level
        } else {
            0.0
        };
        self.differences.push((latest - previous).abs());
        self.bounces.push(bounce);
        let count = self.differences.len();
        if self.is_well_known() && !count.is_multiple_of(REFRESH_RUNS) {
            return rank(&mut self.highest, bounce);
        }
        let start = count.saturating_sub(WINDOW);
        self.scatter = scatter(&mut self.differences[start..].to_vec());
        self.highest = [0.0; 3];
        self.bounces[start..]
            .iter()
            .for_each(|bounce| rank(&mut self.highest, *bounce));
    }
}

/// The standard deviation that these successive differences imply, with the wildest cut down.
fn scatter(differences: &mut [f64]) -> f64 {
    const MEAN_DIFFERENCE: f64 = std::f64::consts::FRAC_2_SQRT_PI;
    let ceiling = 3.0 * quantile(differences, 0.5);
    let sum: f64 = differences
        .iter()
        .map(|difference| difference.min(ceiling))
        .sum();
    sum / differences.len() as f64 / MEAN_DIFFERENCE
}

fn rank(highest: &mut [f64; 3], bounce: f64) {
    if bounce > highest[2] {
        highest[2] = bounce;
        highest.sort_unstable_by(|a, b| b.total_cmp(a));
    }
}
