//! Works out each output's margin from how its reference rounds, and tests the check that results.

use std::collections::BTreeMap;

use anyhow::Result;
use benchlab_engine::{Precision, Work};
use benchlab_record::{Allowance, Evidence};

use super::answers::Known;
use super::compare::root_mean_square;
use super::rounding::{self, Noise};
use super::{Expected, Margin, Source, vacuity};
use crate::inputs;
use crate::padding::Padding;
use crate::plan::{Job, Reference};

/// An engine may be off by this many times what one nudge did, since that is a single sample.
const HEADROOM: f64 = 4.0;
/// The same for the rms of a quantised model, whose steps set its noise however it is disturbed.
const QUANTISED_HEADROOM: f64 = 2.0;
/// The rms error that a model may have in f32, beside its noise. Rounding in f32 gives about 10⁻⁶,
/// and one layer in f16 gives 3 × 10⁻⁵ or more, which the bound on each element can miss.
const MODEL_RMS_ERROR: f64 = 2e-5;
/// The rms of fewer elements says little: one signed sum can come out near zero.
const FEWEST_FOR_RMS: usize = 8;

pub(super) fn calibrate(source: Source, job: &Job, evidence: &mut Evidence) -> Result<Known> {
    let timed = job.recipe.task.input_sets;
    let noise = match &source {
        Source::Files(_) => vec![BTreeMap::new(); timed],
        Source::Cached(folder) => rounding::read(folder)?,
    };
    if noise.len() == timed && !job.recipe.signed_inputs.is_empty() {
        let note = "the reference is undefined on negative inputs, so they were not checked";
        evidence.notes.push(note.into());
    }
    let mut known = Known {
        source,
        margins: vec![BTreeMap::new(); noise.len()],
        padding: Padding::of(&job.recipe.task),
    };
    // The lab's tests prove these checks, and a probe's answers take long to read.
    if job.recipe.reference == Reference::Builtin && !job.has_own_tolerance {
        return Ok(known);
    }

    let first = known.read(0)?;
    for output in first.iter().filter(|_| !job.has_own_tolerance) {
        let name = &output.tensor().spec.name;
        for (data, margins) in known.margins.iter_mut().enumerate() {
            // Signed inputs can cancel, which must not loosen the check on the others.
            let sets = &noise[..timed.max(data + 1)];
            let seen = sets.iter().filter_map(|set| set.get(name).copied());
            // A kernel can be exact at a step, and one step would excuse an error anywhere.
            let is_kernel = matches!(job.recipe.task.work, Work::Kernel(_));
            let seen = seen.filter(|noise| !(is_kernel && noise.is_sparse));
            let worst = seen.reduce(|a, b| Noise {
                largest: a.largest.max(b.largest),
                rms: a.rms.max(b.rms),
                ..a
            });
            margins.insert(name.clone(), margin(job, output, worst, data >= timed));
        }
    }
    evidence.doubt = vacuity::examine(&mut known, job, &mut evidence.notes)?;
    for output in first
        .iter()
        .filter(|one| one.rounded().spec.dtype.is_float())
    {
        let name = &output.tensor().spec.name;
        let margin = known.margins[0].get(name).cloned().unwrap_or_default();
        record(name, job, &margin, evidence);
    }
    Ok(known)
}

fn margin(job: &Job, output: &Expected, noise: Option<Noise>, is_signed: bool) -> Margin {
    let (task, values) = (&job.recipe.task, output.rounded().view());
    let is_f32 = job.tolerance.is_for_f32();
    let has_many = values.spec.elements() >= FEWEST_FOR_RMS;
    let rms_error = match task.work {
        Work::Onnx(_) if is_f32 && has_many => MODEL_RMS_ERROR,
        _ => job.tolerance.relative + job.tolerance.scale,
    };
    let rms_headroom = match task.precision {
        Precision::Quantised => QUANTISED_HEADROOM,
        _ => HEADROOM,
    };
    Margin {
        noise: noise.map_or(0.0, |noise| HEADROOM * noise.largest),
        rms: noise.map(|noise| rms_error + rms_headroom * noise.rms),
        least_rms: if is_signed && !has_many {
            root_mean_square(values, values)
        } else {
            0.0
        },
        judges_small_elements: is_f32 && inputs::vary(job),
        ..Margin::default()
    }
}

fn record(name: &str, job: &Job, margin: &Margin, evidence: &mut Evidence) {
    let allowance = Allowance {
        absolute: job.tolerance.absolute,
        relative: job.tolerance.relative,
        scale: job.tolerance.scale,
        noise: margin.noise,
        rms: margin.rms,
        ceiling: margin.ceiling,
    };
    evidence.tolerance.insert(name.to_owned(), allowance);
    if let Some(rms) = margin
        .rms
        .filter(|_| margin.noise > 2.0 * job.tolerance.scale)
    {
        evidence.notes.push(format!(
            "the reference amplifies rounding, so output `{name}` may be off by {:.1e} of its rms in one element and by {rms:.1e} on average",
            margin.noise
        ));
    }
}
