//! What a reference's answers do when its numbers move by as much as rounding would move them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use benchlab_engine::{DType, Tensor, TensorSpec, TensorView};
use serde::{Deserialize, Serialize};

use super::answers::damaged;
use super::compare::root_mean_square;
use super::{Expected, write_set};

/// The stored set that holds the size of each small element, and infinity for the others.
pub(super) const SMALL_SIZES: &str = "small-sizes";
const FILE: &str = "rounding.json";
/// A move below this share of an element's value is covered by any default `relative`.
const STEADY: f64 = 2.5e-5;
/// An element is small if it stays below this share of its output's rms in every data set.
const SMALL: f64 = 1e-3;
/// The least size of a small element, as a share of the rms of them all.
const FLOOR: f64 = 0.1;

/// How far an output moved, as shares of its rms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Noise {
    pub largest: f64,
    pub rms: f64,
    /// Whether most elements did not move at all, as when a few lie on a step of a function.
    pub is_sparse: bool,
}

/// For each data set, by output.
pub(super) type NoiseBySet = Vec<BTreeMap<String, Noise>>;

pub(super) struct Study {
    noise: NoiseBySet,
    /// By output, the largest value of each element that has been small and steady so far.
    small_sizes: BTreeMap<String, Vec<f32>>,
}

impl Study {
    pub(super) fn new(sets: usize) -> Self {
        Self {
            noise: vec![BTreeMap::new(); sets],
            small_sizes: BTreeMap::new(),
        }
    }

    pub(super) fn observe(&mut self, data: usize, answers: &[Expected], nudged: &[Expected]) {
        for (answer, nudged) in answers.iter().zip(nudged) {
            let name = &answer.tensor().spec.name;
            let (before, after) = (answer.rounded().view(), nudged.rounded().view());
            let rms = root_mean_square(before, after);
            if !before.spec.dtype.is_float() || before.spec != after.spec || rms == 0.0 {
                continue;
            }
            self.noise[data].insert(name.clone(), noise(before, after, rms));
            if let Expected::Close(_) = answer {
                self.narrow_small_elements(before, after, rms);
            }
        }
    }

    /// A sum that cancels is small by chance, and as inexact as its terms. An element that is small
    /// in every set, and that a nudge moves only in its last places, was computed at its own scale.
    fn narrow_small_elements(&mut self, before: TensorView<'_>, after: TensorView<'_>, rms: f64) {
        let elements = before.spec.elements();
        let sizes = self.small_sizes.entry(before.spec.name.clone());
        let sizes = sizes.or_insert_with(|| vec![0.0; elements]);
        if sizes.len() != elements {
            return sizes.clear();
        }
        for (size, (before, after)) in sizes.iter_mut().zip(before.values().zip(after.values())) {
            let (value, moved) = (before.abs(), (after - before).abs());
            *size = if value < SMALL * rms && moved > 0.0 && moved <= STEADY * value {
                size.max(value as f32)
            } else {
                f32::INFINITY
            };
        }
    }

    pub(super) fn write(self, folder: &Path) -> Result<()> {
        let is_in_every_set = |name: &String| self.noise.iter().all(|set| set.contains_key(name));
        let mut small_sizes = Vec::new();
        for (name, sizes) in &self.small_sizes {
            if let Some(sizes) = with_floor(sizes).filter(|_| is_in_every_set(name)) {
                small_sizes.push(Expected::Close(Tensor {
                    spec: TensorSpec::new(name, DType::F32, [sizes.len()]),
                    bytes: bytemuck::cast_slice(&sizes).into(),
                }));
            }
        }
        write_set(folder, SMALL_SIZES, &small_sizes)?;
        let text = serde_json::to_vec(&self.noise)?;
        fs::write(folder.join(FILE), text).context("cannot cache the reference")
    }
}

/// The far tail of a GELU or a sigmoid looks steady and is not exact, so no small element counts as
/// much smaller than the others. `None` if no element is small.
fn with_floor(sizes: &[f32]) -> Option<Vec<f32>> {
    let small = sizes.iter().filter(|size| size.is_finite());
    let squares = small.map(|&size| f64::from(size).powi(2));
    let count = squares.clone().count();
    let floor = (FLOOR * (squares.sum::<f64>() / count as f64).sqrt()) as f32;
    (count > 0).then(|| sizes.iter().map(|size| size.max(floor)).collect())
}

pub(super) fn read(folder: &Path) -> Result<NoiseBySet> {
    let text = fs::read(folder.join(FILE)).with_context(|| damaged(folder))?;
    serde_json::from_slice(&text).with_context(|| damaged(folder))
}

pub(super) fn undefined_elements(outputs: &[Expected]) -> usize {
    let values = outputs.iter().flat_map(|one| one.rounded().view().values());
    values.filter(|value| !value.is_finite()).count()
}

fn noise(before: TensorView<'_>, after: TensorView<'_>, rms: f64) -> Noise {
    let (mut largest, mut sum, mut count) = (0.0_f64, 0.0, 0);
    for (before, after) in before.values().zip(after.values()) {
        let moved = (after - before).abs();
        if moved.is_finite() {
            largest = largest.max((moved - STEADY * before.abs()) / rms);
            sum += (moved / rms).powi(2);
            count += usize::from(moved > 0.0);
        }
    }
    // JSON has no infinity, and no tolerance means anything at this size.
    let bounded = |share: f64| share.min(1e9);
    Noise {
        largest: bounded(largest),
        rms: bounded((sum / before.spec.elements() as f64).sqrt()),
        is_sparse: count * 100 < before.spec.elements(),
    }
}
