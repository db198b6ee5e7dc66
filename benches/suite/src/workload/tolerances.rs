//! A workload's `[tolerance]` table, and the tables in it for single precisions.

use anyhow::{Result, ensure};
use benchlab_engine::Precision;
use benchlab_measure::check::Tolerance;
use benchlab_measure::plan::Job;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tolerances {
    absolute: Option<f64>,
    relative: Option<f64>,
    scale: Option<f64>,
    f32: Option<Tolerance>,
    tf32: Option<Tolerance>,
    f16: Option<Tolerance>,
    quantised: Option<Tolerance>,
}

impl Tolerances {
    pub(crate) fn validate(&self) -> Result<()> {
        let all = self.by_precision().into_iter().chain([self.general()]);
        let mut parts = all
            .flatten()
            .flat_map(|one| [one.absolute, one.relative, one.scale]);
        ensure!(
            parts.all(|part| part.is_finite() && part >= 0.0),
            "each part of `tolerance` must be a finite number, zero or more"
        );
        Ok(())
    }

    /// A precision that no table covers keeps its default.
    pub(crate) fn apply(&self, precision: Precision, job: &mut Job) {
        let own = match precision {
            Precision::F32 => self.f32,
            Precision::Tf32 => self.tf32,
            Precision::F16 => self.f16,
            Precision::Quantised => self.quantised,
        };
        if let Some(tolerance) = own.or(self.general()) {
            job.tolerance = tolerance;
            job.has_own_tolerance = true;
        }
    }

    fn by_precision(&self) -> [Option<Tolerance>; 4] {
        [self.f32, self.tf32, self.f16, self.quantised]
    }

    /// A table with nothing in it asks for exact answers.
    fn general(&self) -> Option<Tolerance> {
        let parts = [self.absolute, self.relative, self.scale];
        let is_given = parts != [None; 3] || self.by_precision() == [None; 4];
        let [absolute, relative, scale] = parts.map(Option::unwrap_or_default);
        is_given.then_some(Tolerance {
            absolute,
            relative,
            scale,
        })
    }
}
