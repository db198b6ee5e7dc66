//! Element-by-element comparison of outputs with what was expected.

use std::ops::Range;

use benchlab_engine::{DType, POISON, Tensor, TensorView, generate};

use super::tolerance::{coarse_last_place, least_normal};
use super::{Margin, Scores, Tolerance};

/// Outside this, a value that comes back exactly is taken for a mask or a sentinel. The mildest
/// mask in use is -10,000, added to a logit.
const ORDINARY: Range<f64> = -9e3..1e9;
/// Squares up to this one's can be summed without overflow.
const LARGEST_SQUARED: f64 = 1e140;
/// Fewer small values than this can round to zero by chance.
const FEWEST_ZEROED: usize = 8;

/// What one output, matched by name, must be.
#[derive(Clone, Debug, PartialEq)]
pub enum Expected {
    /// Floats within tolerance; integers exactly.
    Close(Tensor),
    /// The same, with what is known about how this output rounds.
    Within(Tensor, Margin),
    /// Indices, each of which may also be another whose score is within tolerance of its own.
    Ranked(Tensor, Scores, Margin),
    /// For each element, a `u64` whose set bits are the values allowed there.
    OneOf(Tensor),
}

/// The worst of the differences that were still allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Deviation {
    pub share_of_allowed: f64,
    pub difference: f64,
    /// Whether most of an output's values that are small enough to pass as zero did come as zero.
    pub has_lost_small_values: bool,
}

impl Expected {
    pub fn tensor(&self) -> &Tensor {
        let (Self::Close(tensor)
        | Self::Within(tensor, _)
        | Self::Ranked(tensor, ..)
        | Self::OneOf(tensor)) = self;
        tensor
    }

    pub(super) fn tensor_mut(&mut self) -> &mut Tensor {
        let (Self::Close(tensor)
        | Self::Within(tensor, _)
        | Self::Ranked(tensor, ..)
        | Self::OneOf(tensor)) = self;
        tensor
    }

    /// The numbers that a tolerance applies to: for indices, their scores.
    pub(super) fn rounded(&self) -> &Tensor {
        match self {
            Self::Ranked(_, scores, _) => &scores.values,
            _ => self.tensor(),
        }
    }
}

pub(crate) fn views_of(expected: &[Expected]) -> Vec<TensorView<'_>> {
    expected.iter().map(|one| one.tensor().view()).collect()
}

/// The error names the output, the first wrong index and both values.
pub fn compare(
    expected: &[Expected],
    outputs: &[TensorView<'_>],
    tolerance: Tolerance,
) -> Result<Deviation, String> {
    let mut worst = Deviation::default();
    for wanted in expected {
        let spec = &wanted.tensor().spec;
        let name = &spec.name;
        let Some(&output) = outputs.iter().find(|output| &output.spec.name == name) else {
            return Err(format!("there is no output `{name}`"));
        };
        if name == generate::TEXT
            && spec.dtype == DType::U8
            && output.bytes != &*wanted.tensor().bytes
        {
            let [found, text] = [output.bytes, &wanted.tensor().bytes].map(String::from_utf8_lossy);
            return Err(format!("it generated {found:?}, expected {text:?}"));
        }
        // A kernel's buffers are flat, whatever shape their expected files have.
        let is_flat = output.spec.shape == [spec.elements()];
        if (output.spec.shape != spec.shape && !is_flat)
            || output.bytes.len() != output.spec.byte_len()
        {
            let (found, shape) = (&output.spec.shape, &spec.shape);
            return Err(format!(
                "output `{name}` has shape {found:?} in {} bytes, expected {shape:?}",
                output.bytes.len()
            ));
        }
        match wanted {
            Expected::Close(tensor) => compare_values(
                tensor.view(),
                output,
                tolerance,
                &Margin::default(),
                &mut worst,
            ),
            Expected::Within(tensor, margin) => {
                compare_values(tensor.view(), output, tolerance, margin, &mut worst)
            }
            Expected::Ranked(indices, scores, margin) => {
                compare_indices(indices.view(), scores, output, tolerance, margin)
            }
            Expected::OneOf(masks) => compare_choices(bytemuck::cast_slice(&masks.bytes), output),
        }?;
    }
    Ok(worst)
}

fn compare_values(
    expected: TensorView<'_>,
    output: TensorView<'_>,
    tolerance: Tolerance,
    margin: &Margin,
    worst: &mut Deviation,
) -> Result<(), String> {
    let dtype = output.spec.dtype;
    let (size, tolerance) = (dtype.size(), margin.widen(tolerance.for_output(dtype)));
    let root_mean_square = root_mean_square(expected, output).max(margin.least_rms);
    let allowed = |index, value| {
        if dtype.is_float() {
            let usual = tolerance.allowed(value, root_mean_square);
            usual.min(margin.limit(index, value, dtype))
        } else {
            tolerance.absolute
        }
    };
    // Beyond 2^53 two integers can round to one float.
    let by_bytes =
        !dtype.is_float() && size == 8 && dtype == expected.spec.dtype && tolerance.absolute == 0.0;

    let negligible = tolerance.absolute.max(least_normal(dtype));
    let (mut squared_errors, mut small, mut zeroed) = (0.0, 0, 0);
    let mut wrong =
        expected
            .values()
            .zip(output.values())
            .enumerate()
            .filter(|&(index, (wanted, found))| {
                if by_bytes {
                    return bytes_of(expected, index) != bytes_of(output, index);
                }
                if !wanted.is_finite() {
                    let both_nan =
                        wanted.is_nan() && found.is_nan() && !is_poison(bytes_of(output, index));
                    return !(both_nan || wanted == found);
                }
                let (difference, allowed) = ((found - wanted).abs(), allowed(index, wanted));
                // Phrased as "within", because NaN fails every comparison and must not pass.
                let within = difference <= allowed;
                if within && difference > 0.0 {
                    worst.difference = worst.difference.max(difference);
                    worst.share_of_allowed = worst.share_of_allowed.max(difference / allowed);
                    squared_errors += (difference / root_mean_square).powi(2);
                }
                if wanted.abs() <= allowed && wanted.abs() > negligible {
                    small += 1;
                    zeroed += usize::from(found == 0.0);
                }
                !within
            });
    let Some((index, (wanted, found))) = wrong.next() else {
        worst.has_lost_small_values |= zeroed >= FEWEST_ZEROED && 2 * zeroed > small;
        let error = (squared_errors / output.spec.elements().max(1) as f64).sqrt();
        return compare_rms(error, output, margin, worst);
    };
    let mut expectation = expected.spec.dtype.display(bytes_of(expected, index));
    if wanted.is_finite() && allowed(index, wanted) > 0.0 {
        expectation += &format!(" ± {:.1e}", allowed(index, wanted));
    }
    let (mut count, mut furthest) = (1, (found - wanted).abs());
    for (_, (wanted, found)) in wrong {
        // A NaN stays, since no tolerance would admit it.
        furthest = std::cmp::max_by(furthest, (found - wanted).abs(), f64::total_cmp);
        count += 1;
    }
    let mut reason = describe(output, index, &expectation, count);
    let scale = furthest / root_mean_square;
    if dtype.is_float() && scale.is_finite() {
        reason += &format!(", by up to {scale:.1e} times the rms");
    }
    Err(reason)
}

/// Errors that are each allowed may together be more than rounding explains.
fn compare_rms(
    error: f64,
    output: TensorView<'_>,
    margin: &Margin,
    worst: &mut Deviation,
) -> Result<(), String> {
    let Some(allowed) = margin.rms.filter(|_| output.spec.dtype.is_float()) else {
        return Ok(());
    };
    let allowed = allowed + coarse_last_place(output.spec.dtype);
    worst.share_of_allowed = worst.share_of_allowed.max(error / allowed);
    if error <= allowed {
        return Ok(());
    }
    Err(format!(
        "output `{}` is off by {error:.1e} of its rms on average, and rounding explains only {allowed:.1e}",
        output.spec.name
    ))
}

fn compare_indices(
    expected: TensorView<'_>,
    scores: &Scores,
    output: TensorView<'_>,
    tolerance: Tolerance,
    margin: &Margin,
) -> Result<(), String> {
    let values = scores.values.view();
    let rms = root_mean_square(values, values);
    let allowed = |score| margin.widen(tolerance).allowed(score, rms);
    let wrong = scores.wrong_positions(expected, output, allowed);
    let Some(&index) = wrong.first() else {
        return Ok(());
    };
    let best = expected.spec.dtype.display(bytes_of(expected, index));
    let expectation = format!("{best} or another whose score is within tolerance");
    Err(describe(output, index, &expectation, wrong.len()))
}

/// Of the expected values, less those that say nothing about the size of the others: one masked
/// logit of -10³⁸ would otherwise excuse any error in the rest.
pub(super) fn root_mean_square(expected: TensorView<'_>, output: TensorView<'_>) -> f64 {
    let (mut sum, mut count) = (0.0, 0.0);
    for (index, value) in expected.values().enumerate() {
        let size = value.abs();
        if ORDINARY.contains(&value)
            || (size.is_finite() && output.spec.dtype.read(bytes_of(output, index)) != value)
        {
            let size = size.min(LARGEST_SQUARED);
            (sum, count) = (sum + size * size, count + 1.0);
        }
    }
    (sum / f64::max(count, 1.0)).sqrt()
}

fn compare_choices(masks: &[u64], output: TensorView<'_>) -> Result<(), String> {
    let allows =
        |mask: u64, choice: f64| (0.0..64.0).contains(&choice) && (mask >> choice as u32) & 1 == 1;
    let mut wrong = masks
        .iter()
        .zip(output.values())
        .enumerate()
        .filter(|&(_, (&mask, found))| !allows(mask, found));
    let Some((index, (&mask, _))) = wrong.next() else {
        return Ok(());
    };
    let choices = (0..64_u8).filter(|&choice| allows(mask, choice.into()));
    let choices: Vec<_> = choices.map(|choice| choice.to_string()).collect();
    Err(describe(
        output,
        index,
        &choices.join(" or "),
        1 + wrong.count(),
    ))
}

fn describe(output: TensorView<'_>, index: usize, expectation: &str, count: usize) -> String {
    let (spec, element) = (output.spec, bytes_of(output, index));
    let unwritten = if is_poison(element) && spec.dtype.size() > 1 {
        " (never written)"
    } else {
        ""
    };
    format!(
        "output `{}` at index {index} is {}{unwritten}, expected {expectation}; {count} of {} elements are wrong",
        spec.name,
        spec.dtype.display(element),
        spec.elements(),
    )
}

/// How many elements of each output hold poison's value, which an integer may also rightly have.
/// Floats and single bytes count as none: the one has a check of its own, the other says too little.
pub(crate) fn poisoned_integers(outputs: &[TensorView<'_>]) -> Vec<usize> {
    let count = |output: &TensorView<'_>| match output.spec.dtype {
        dtype if dtype.is_float() || dtype.size() == 1 => 0,
        dtype => {
            let elements = output.bytes.chunks_exact(dtype.size());
            elements.filter(|element| is_poison(element)).count()
        }
    };
    outputs.iter().map(count).collect()
}

fn bytes_of(view: TensorView<'_>, index: usize) -> &[u8] {
    let size = view.spec.dtype.size();
    &view.bytes[index * size..][..size]
}

fn is_poison(element: &[u8]) -> bool {
    element.iter().all(|&byte| byte == POISON)
}

#[cfg(test)]
mod tests {
    use benchlab_engine::{Precision, TensorSpec};

    use super::*;

    fn tensor(dtype: DType, values: &[f64]) -> Tensor {
        Tensor::from_values(
            TensorSpec::new("y", dtype, [values.len()]),
            values.iter().copied(),
        )
    }

    fn judge(expected: Expected, found: &Tensor) -> Result<Deviation, String> {
        compare(
            &[expected],
            &[found.view()],
            Tolerance::for_precision(Precision::F32),
        )
    }

    #[test]
    fn only_values_within_tolerance_pass() {
        let (nan, infinity) = (f64::NAN, f64::INFINITY);
        for (expected, found, passes) in [
            (1.0, 1.0001, true),
            (1.0, 1.001, false),
            (1.0, nan, false),
            (nan, nan, true),
            (nan, 1.0, false),
            (infinity, infinity, true),
            (infinity, 1e30, false),
            (1.0, infinity, false),
        ] {
            let wanted = Expected::Close(tensor(DType::F32, &[1.0, expected]));
            let result = judge(wanted, &tensor(DType::F32, &[1.0, found]));
            assert_eq!(result.is_ok(), passes, "{found} against {expected}");
        }
    }

    #[test]
    fn a_huge_element_does_not_excuse_the_others() {
        for (dtype, huge, found, passes) in [
            (DType::F32, -1e9, [-1e9, 2.0], false),
            (DType::F32, f32::MIN.into(), [f32::MIN.into(), 2.0], false),
            (DType::F32, -1e9, [-1e9, 1.0001], true),
            (DType::F32, -9997.5, [-9997.5, 1.1], false),
            (DType::F16, -65504.0, [-65504.0, 1.1], false),
            // A large result that was computed, and so rounded, does set the scale.
            (DType::F32, 1e10, [1.000001e10, 2.0], true),
            (DType::F64, 1e200, [3e200, 1.0], false),
        ] {
            let wanted = Expected::Close(tensor(dtype, &[huge, 1.0]));
            let result = judge(wanted, &tensor(dtype, &found));
            assert_eq!(result.is_ok(), passes, "{found:?} against {huge}");
        }
    }

    #[test]
    fn by_default_a_narrow_output_may_be_off_in_its_last_place_only() {
        let written = Tolerance {
            relative: 1e-4,
            ..Tolerance::default()
        };
        for (dtype, place) in [(DType::F16, 1.0 / 1024.0), (DType::Bf16, 1.0 / 128.0)] {
            let wanted = || Expected::Close(tensor(DType::F32, &[1.0]));
            let [next, further] = [1.0, 2.0].map(|steps| tensor(dtype, &[1.0 + steps * place]));
            assert!(judge(wanted(), &next).is_ok());
            assert!(judge(wanted(), &further).is_err());
            assert!(compare(&[wanted()], &[next.view()], written).is_err());
        }
    }

    #[test]
    fn errors_that_pass_one_by_one_can_fail_together() {
        let margin = Margin {
            rms: Some(2e-5),
            ..Margin::default()
        };
        for (off, passes) in [(1, true), (100, false)] {
            let wanted = Expected::Within(tensor(DType::F32, &[1.0; 100]), margin.clone());
            let mut found = [1.0; 100];
            found[..off].fill(1.0001);
            assert_eq!(judge(wanted, &tensor(DType::F32, &found)).is_ok(), passes);
        }
    }

    #[test]
    fn poison_does_not_pass_for_an_expected_nan() {
        let mut unwritten = tensor(DType::F32, &[0.0]);
        unwritten.bytes.fill(POISON);
        let error =
            judge(Expected::Close(tensor(DType::F32, &[f64::NAN])), &unwritten).unwrap_err();
        assert!(error.contains("never written"), "{error}");
    }

    #[test]
    fn a_mismatch_says_what_scale_would_admit_it_if_any_would() {
        let reason = |found: [f64; 3]| {
            let wanted = Expected::Close(tensor(DType::F32, &[2.0; 3]));
            judge(wanted, &tensor(DType::F32, &found)).unwrap_err()
        };
        assert!(reason([2.1, 2.5, 2.2]).ends_with("by up to 2.5e-1 times the rms"));
        assert!(reason([2.1, f64::NAN, 2.2]).ends_with("3 of 3 elements are wrong"));
    }

    #[test]
    fn large_integers_must_be_exact() {
        let wanted = tensor(DType::I64, &[2_f64.powi(60)]);
        let mut found = wanted.clone();
        bytemuck::cast_slice_mut::<u8, i64>(&mut found.bytes)[0] += 1;
        assert!(judge(Expected::Close(wanted), &found).is_err());
    }

    #[test]
    fn mismatch_names_the_index_both_values_and_the_count() {
        let masks = Expected::OneOf(tensor(DType::U64, &[1.0, 6.0, 6.0, 8.0]));
        let error = judge(masks, &tensor(DType::I32, &[0.0, 2.0, 5.0, 0.0])).unwrap_err();
        assert_eq!(
            error,
            "output `y` at index 2 is 5, expected 1 or 2; 2 of 4 elements are wrong"
        );
    }
}
