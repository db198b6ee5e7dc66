//! Tests a check with answers that took no work: one that they pass proves nothing.

use std::slice;

use anyhow::Result;
use benchlab_engine::Tensor;

use super::answers::Known;
use super::compare::root_mean_square;
use super::{Expected, compare};
use crate::inputs;
use crate::plan::Job;

/// A tightened check allows this share of the most by which the answers differ.
const SHARE_OF_SPREAD: f64 = 0.1;
/// It never allows less than this share of the largest value, which is about 32 last places.
const TIGHTEST: f64 = 4e-6;

/// What the data sets have shown about one output.
struct Survey {
    name: String,
    /// An answer that ignores the input: the first set's, or with one set a constant.
    fixed: Option<Tensor>,
    has_number: bool,
    admits_zeros: bool,
    admits_fixed: bool,
    /// The furthest that a right answer is from the fixed one.
    spread: f64,
    /// The least that a right engine must be allowed.
    rounding: f64,
}

/// Tightens the check of each output that a fixed answer would pass. Where that is not enough,
/// the result says why the check is inconclusive.
pub(super) fn examine(
    known: &mut Known,
    job: &Job,
    notes: &mut Vec<String>,
) -> Result<Option<String>> {
    let mut surveys = survey(known, job)?;
    let may_tighten = job.tolerance.is_for_f32() && !job.has_own_tolerance;
    let mut has_tightened = false;
    for seen in surveys.iter().filter(|seen| seen.admits_fixed) {
        let ceiling = SHARE_OF_SPREAD * seen.spread;
        if may_tighten && ceiling > seen.rounding {
            let sets = known.margins.iter_mut();
            for margin in sets.filter_map(|set| set.get_mut(&seen.name)) {
                margin.ceiling = Some(ceiling);
            }
            has_tightened = true;
        }
    }
    if has_tightened {
        surveys = survey(known, job)?;
    }

    if let Some(Survey { name, .. }) = surveys.iter().find(|seen| !seen.has_number) {
        return Ok(Some(format!(
            "output `{name}` is expected to be all NaN or infinite; give inputs on which it is defined"
        )));
    }
    let flaw =
        |Survey { name, .. }: &Survey, answer| format!("{answer} would pass for output `{name}`");
    let flaws = surveys.iter().filter_map(|seen| match seen {
        Survey {
            admits_zeros: true, ..
        } => Some(flaw(seen, "zeros")),
        Survey {
            admits_fixed: true, ..
        } => Some(flaw(seen, "an answer that ignores the input")),
        _ => None,
    });
    let flaws: Vec<_> = flaws.collect();
    // Beside an output that is really checked, a model may well have a constant one.
    if flaws.len() < surveys.len() {
        notes.extend(flaws);
        return Ok(None);
    }
    let flaw = flaws
        .first()
        .map_or("every output is empty", String::as_str);
    Ok(Some(format!(
        "{flaw}; give inputs that move the answer more, or a tighter `[tolerance]`"
    )))
}

fn survey(known: &Known, job: &Job) -> Result<Vec<Survey>> {
    let inputs_vary = inputs::vary(job);
    let mut surveys: Vec<Survey> = Vec::new();
    for data in 0..if inputs_vary { known.margins.len() } else { 1 } {
        let outputs = known.read(data)?;
        for output in outputs.iter().filter(|one| !one.tensor().bytes.is_empty()) {
            let name = &output.tensor().spec.name;
            let index = surveys.iter().position(|seen| seen.name == *name);
            let index = index.unwrap_or_else(|| {
                surveys.push(Survey::new(output, inputs_vary));
                surveys.len() - 1
            });
            surveys[index].add(output, job);
        }
    }
    Ok(surveys)
}

impl Survey {
    fn new(output: &Expected, inputs_vary: bool) -> Self {
        let tensor = output.tensor();
        let fixed = match output {
            Expected::OneOf(_) => None,
            _ if inputs_vary => Some(tensor.clone()),
            // With one input, nothing tells a single number from a constant.
            _ if tensor.spec.elements() == 1 => None,
            _ => {
                let first = tensor.view().values().next().unwrap_or_default();
                let constant = std::iter::repeat(first);
                Some(Tensor::from_values(tensor.spec.clone(), constant))
            }
        };
        Self {
            name: tensor.spec.name.clone(),
            has_number: false,
            admits_zeros: true,
            admits_fixed: fixed.is_some(),
            fixed,
            spread: 0.0,
            rounding: 0.0,
        }
    }

    fn add(&mut self, output: &Expected, job: &Job) {
        let admits = |answer: &Tensor| {
            compare(slice::from_ref(output), &[answer.view()], job.tolerance).is_ok()
        };
        let values = output.rounded().view();
        self.has_number = self.has_number || values.values().any(f64::is_finite);
        self.admits_zeros =
            self.admits_zeros && admits(&Tensor::zeroed(output.tensor().spec.clone()));
        self.admits_fixed = self.admits_fixed && self.fixed.as_ref().is_some_and(admits);
        if let (true, Some(fixed), Expected::Within(_, margin)) =
            (self.admits_fixed, &self.fixed, output)
        {
            let mut peak = 0.0_f64;
            let pairs = values.values().zip(fixed.view().values());
            for (value, fixed) in pairs.filter(|(value, _)| value.is_finite()) {
                self.spread = self.spread.max((value - fixed).abs());
                peak = peak.max(value.abs());
            }
            let noise = margin.noise * root_mean_square(values, values);
            self.rounding = self.rounding.max(TIGHTEST * peak + noise);
        }
    }
}
