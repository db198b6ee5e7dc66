//! How far an element may be from its reference.

use benchlab_engine::{DType, Precision, Tensor};
use serde::{Deserialize, Serialize};

/// A small element beside large ones may be off by this share of its own size.
const SHARE_OF_SMALL_ELEMENT: f64 = 0.1;

/// An element may be off by `absolute + relative * |expected| + scale * rms(expected)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
    /// Rounding in a long sum follows the size of its terms, not of the result. The output's root
    /// mean square stands in for that, so the default suits logits and probabilities alike.
    pub scale: f64,
}

/// What evidence about one output adds to a default tolerance, or takes from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Margin {
    /// Stands in for the tolerance's `scale` where that is less.
    pub noise: f64,
    /// The most that the rms of the errors may be, as a share of the output's.
    pub rms: Option<f64>,
    /// The most that any element may be off.
    pub ceiling: Option<f64>,
    /// Stands in for the output's rms where that is less.
    pub least_rms: f64,
    pub judges_small_elements: bool,
    /// The size of each element that is judged at its own scale, and infinity for the others.
    #[serde(skip)]
    pub small_sizes: Option<Tensor>,
}

impl Tolerance {
    pub fn for_precision(precision: Precision) -> Self {
        let share = match precision {
            Precision::F32 => 1e-4,
            Precision::Tf32 => 1e-2,
            Precision::F16 => 2e-2,
            Precision::Quantised => 5e-2,
        };
        Self {
            absolute: 0.0,
            relative: share,
            scale: share,
        }
    }

    /// Asked of the tolerance, since a task that is sent to a server has no precision of its own.
    pub(super) fn is_for_f32(self) -> bool {
        self.scale == Self::for_precision(Precision::F32).scale
    }

    /// Two right answers in f32 can round to neighbours when they are stored in 16 bits, which
    /// f32's default would refuse. The other defaults are wider, and a user's own means what it says.
    pub(super) fn for_output(self, dtype: DType) -> Self {
        let is_default = self == Self::for_precision(Precision::F32);
        let last_place = if is_default {
            coarse_last_place(dtype)
        } else {
            0.0
        };
        Self {
            relative: self.relative.max(last_place),
            ..self
        }
    }

    pub fn allowed(self, expected: f64, root_mean_square: f64) -> f64 {
        self.absolute + self.relative * expected.abs() + self.scale * root_mean_square
    }
}

impl Margin {
    pub(super) fn widen(&self, tolerance: Tolerance) -> Tolerance {
        Tolerance {
            scale: tolerance.scale.max(self.noise),
            ..tolerance
        }
    }

    /// The most that the element at `index` may be off, whatever the tolerance allows.
    pub(super) fn limit(&self, index: usize, expected: f64, dtype: DType) -> f64 {
        let own = self.small_sizes.as_ref().map_or(f64::INFINITY, |sizes| {
            let sizes: &[f32] = bytemuck::cast_slice(&sizes.bytes);
            SHARE_OF_SMALL_ELEMENT * f64::from(sizes[index])
        });
        let storage = coarse_last_place(dtype) * expected.abs() + least_normal(dtype);
        self.ceiling.map_or(own, |most| most.min(own)).max(storage)
    }
}

/// The last place of a type narrower than f32, as a share of a value.
pub(super) fn coarse_last_place(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 1.0 / 1024.0,
        DType::Bf16 => 1.0 / 128.0,
        _ => 0.0,
    }
}

/// A device may flush anything smaller to zero.
pub(super) fn least_normal(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 1.0 / 16384.0,
        _ => f32::MIN_POSITIVE.into(),
    }
}
