//! Moving numbers by as much as rounding would.

use benchlab_engine::DType;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Moves each float up or down by one unit in its last place, or by the share `least_step` of its
/// value if that is more. Whole numbers stay, since they may be counts, indices or masks.
/// Returns whether any moved.
pub fn nudge(dtype: DType, bytes: &mut [u8], least_step: f64, seed: u64) -> bool {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let step = match dtype {
        DType::F16 => 2_f64.powi(-10),
        DType::Bf16 => 2_f64.powi(-7),
        DType::F32 => f32::EPSILON.into(),
        DType::F64 => f64::EPSILON,
        _ => return false,
    };
    let factors = [-1.0, 1.0].map(|sign| 1.0 + sign * step.max(least_step));
    let mut has_moved = false;
    for element in bytes.chunks_exact_mut(dtype.size()) {
        let value = dtype.read(element);
        if value.fract().abs() > 0.0 {
            let factor = factors[usize::from(random.random::<bool>())];
            dtype.write(value * factor, element);
            has_moved = true;
        }
    }
    has_moved
}
