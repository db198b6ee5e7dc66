//! Where a checker finds the right answer to each data set.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use benchlab_datasets::tensor_file;
use benchlab_engine::{Engine, EngineError};
use benchlab_record::Evidence;
use serde::{Deserialize, Serialize};

use super::rounding::SMALL_SIZES;
use super::{Expected, Margin, Oracle, calibration, read_set};
use crate::padding::Padding;
use crate::plan::{ExpectedOutput, Job, Reference};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answers {
    Known(Known),
    Itself,
    None,
}

/// Answers from outside the engine, with how closely each must be met.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Known {
    pub(super) source: Source,
    /// For each data set, by output. A set after those that the job times has signed inputs.
    pub(super) margins: Vec<BTreeMap<String, Margin>>,
    pub(super) padding: Padding,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    Files(Vec<Vec<ExpectedOutput>>),
    /// A folder that an [`Oracle`] has filled.
    Cached(PathBuf),
}

impl Answers {
    /// Works out the tolerance of each output and tests it. What that finds goes into `evidence`.
    pub fn new(source: Source, job: &Job, evidence: &mut Evidence) -> Result<Self> {
        calibration::calibrate(source, job, evidence).map(Self::Known)
    }

    /// Follows the job's own reference, in this process. A supervised run uses a process apart.
    pub fn for_job(job: &Job, engines: &[Box<dyn Engine>]) -> Result<Self, EngineError> {
        let source = match &job.recipe.reference {
            Reference::Expected(files) => Source::Files(files.clone()),
            Reference::Builtin => Oracle::Builtin.answer(job, engines, &|| {})?,
            Reference::Trusted { engine: name, task } => {
                let device = crate::find_engine(engines, name)?
                    .devices()?
                    .into_iter()
                    .next();
                let device = device.with_context(|| format!("{name} has no device"))?;
                Oracle::Engine {
                    name: name.clone(),
                    device,
                    task: task.clone(),
                }
                .answer(job, engines, &|| {})?
            }
            Reference::OtherEngine | Reference::Itself => return Ok(Self::Itself),
            Reference::None => return Ok(Self::None),
        };
        Ok(Self::new(source, job, &mut Evidence::default())?)
    }

    pub fn has_set(&self, data: usize) -> bool {
        matches!(self, Self::Known(known) if data < known.margins.len())
    }

    pub fn read(&self, data: usize) -> Result<Option<Vec<Expected>>> {
        match self {
            Self::Known(known) => known.read(data).map(Some),
            Self::Itself | Self::None => Ok(None),
        }
    }
}

impl Known {
    pub(super) fn read(&self, data: usize) -> Result<Vec<Expected>> {
        let small_sizes = match &self.source {
            Source::Files(_) => Vec::new(),
            Source::Cached(folder) => {
                read_set(folder, SMALL_SIZES).with_context(|| damaged(folder))?
            }
        };
        let with_margin = |expected: Expected| {
            let name = &expected.tensor().spec.name;
            let Some(margin) = self.margins.get(data).and_then(|set| set.get(name)) else {
                return expected;
            };
            let mut sizes = small_sizes.iter().map(Expected::tensor);
            let sizes =
                sizes.find(|sizes| margin.judges_small_elements && sizes.spec.name == *name);
            let margin = Margin {
                small_sizes: sizes.cloned(),
                ..margin.clone()
            };
            match expected {
                Expected::Close(tensor) => Expected::Within(tensor, margin),
                Expected::Ranked(indices, scores, _) => Expected::Ranked(indices, scores, margin),
                other => other,
            }
        };
        let mut outputs = self.source.read(data)?;
        for output in &mut outputs {
            self.padding.clear(output.tensor_mut());
        }
        Ok(outputs.into_iter().map(with_margin).collect())
    }
}

impl Source {
    pub(super) fn read(&self, data: usize) -> Result<Vec<Expected>> {
        match self {
            Self::Files(sets) => {
                let set = data
                    .checked_rem(sets.len())
                    .context("no expected outputs are named")?;
                let read = |output: &ExpectedOutput| {
                    let mut tensor = tensor_file::read(&output.file.path)?;
                    tensor.spec.name.clone_from(&output.name);
                    Ok(Expected::Close(tensor))
                };
                sets[set].iter().map(read).collect()
            }
            Self::Cached(folder) => read_set(folder, data).with_context(|| damaged(folder)),
        }
    }
}

pub(super) fn damaged(folder: &std::path::Path) -> String {
    format!(
        "the cached reference is damaged; delete {}",
        folder.display()
    )
}
