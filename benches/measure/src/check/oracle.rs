//! Reference answers: computed once, outside the measuring process, and cached.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use benchlab_datasets::nudge::nudge;
use benchlab_datasets::{cache, hash};
use benchlab_engine::{Device, Engine, EngineError, Instance, Precision, Task, Tensor, Work};
use benchlab_graph::onnx::{ModelProto, TensorProto, dtype_of};
use serde::{Deserialize, Serialize};

use super::ranking::{self, Ranking};
use super::rounding::{self, Study};
use super::{Expected, Source, linucb, probe, read_set, write_set};
use crate::inputs;
use crate::plan::Job;

const SECTION: &str = "answers";
/// Part of each cache key: raise it whenever the contents of an entry change.
const REVISION: u32 = 3;
/// A smaller tensor may hold an operator's settings, such as the scales of a Resize.
const FEWEST_WEIGHTS: usize = 16;

/// Who works out a job's answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Oracle {
    Builtin,
    Engine {
        name: String,
        device: Device,
        task: Box<Task>,
    },
}

/// The reference's task, loaded on its engine.
struct Loaded<'a> {
    job: &'a Job,
    task: &'a Task,
    rankings: &'a [Ranking],
    instance: Box<dyn Instance>,
    before_call: &'a dyn Fn(),
}

impl Oracle {
    pub fn cached(&self, job: &Job) -> Result<Option<Source>> {
        Ok(cache::find(SECTION, &self.key(job)?)?.map(Source::Cached))
    }

    /// `before_call` comes before each call of a user's kernel, which may never end.
    pub fn answer(
        &self,
        job: &Job,
        engines: &[Box<dyn Engine>],
        before_call: &dyn Fn(),
    ) -> Result<Source, EngineError> {
        let folder = cache::entry(SECTION, &self.key(job)?, |folder| match self {
            Self::Builtin => compute_builtin(job, folder),
            Self::Engine { name, device, task } => {
                let engine = crate::find_engine(engines, name)?;
                compute(job, (engine, device), task, folder, before_call)
            }
        });
        folder
            .map(Source::Cached)
            .map_err(|error| error.downcast().unwrap_or_else(EngineError::Failed))
    }

    /// Covers all that the answers depend on and no more, so that neither moving a file nor
    /// editing the kernel under test computes them again.
    fn key(&self, job: &Job) -> Result<String> {
        let (mut recipe, mut oracle) = (job.recipe.clone(), self.clone());
        let own_model = match &mut oracle {
            Self::Builtin => None,
            Self::Engine { task, .. } => task.work.artifact_mut(),
        };
        recipe
            .artifacts_mut()
            .into_iter()
            .chain(own_model)
            .for_each(|artifact| artifact.path.clear());
        let task = &recipe.task;
        let data = (
            &task.inputs,
            task.input_sets,
            &recipe.inputs,
            &recipe.signed_inputs,
            job.input_seed,
        );
        // LinUCB's allowed actions depend on the tolerance.
        let builtin = (oracle == Self::Builtin).then_some((&task.work, job.tolerance));
        let reference = (oracle, builtin, output_names(job), least_step(job));
        let parts = (crate::VERSION, REVISION, reference, data);
        Ok(hash::of_bytes(serde_json::to_vec(&parts)?))
    }
}

/// These are exact to f64, so there is no rounding to study.
fn compute_builtin(job: &Job, folder: &Path) -> Result<()> {
    for data in 0..job.recipe.task.input_sets {
        let inputs = inputs::tensors(job, data)?;
        let views: Vec<_> = inputs.iter().map(Tensor::view).collect();
        let expected = match &job.recipe.task.work {
            Work::LinUcb(agent) => linucb::expected(agent, views[0], job.tolerance),
            Work::Probe(work) => probe::expected(work, &views)
                .into_iter()
                .map(Expected::Close)
                .collect(),
            _ => return Err(anyhow!("this kind of work has no built-in reference")),
        };
        write_set(folder, data, &expected).context("cannot cache the reference")?;
    }
    Study::new(job.recipe.task.input_sets).write(folder)
}

/// Answers each data set, and then each again with its numbers moved as rounding would move them.
fn compute(
    job: &Job,
    (engine, device): (&dyn Engine, &Device),
    task: &Task,
    folder: &Path,
    before_call: &dyn Fn(),
) -> Result<()> {
    let scratch = cache::scratch()?;
    let mut task = Task {
        input_sets: 1,
        ..task.clone()
    };
    let mut rankings = Vec::new();
    change_model(&mut task, &scratch.path().join("ranked"), |model, _| {
        rankings = ranking::expose_scores(model);
        Ok(!rankings.is_empty())
    })?;
    let load = |loaded: &Task| {
        let instance = engine.load(loaded, device, scratch.path());
        instance.map(|instance| Loaded {
            job,
            task: &task,
            rankings: &rankings,
            instance,
            before_call,
        })
    };

    let mut reference = load(&task)?;
    let (mut sets, mut most_undefined) = (job.recipe.task.input_sets, 0);
    for data in 0..sets {
        reference.fill(data)?;
        let expected = reference.call()?;
        most_undefined = most_undefined.max(rounding::undefined_elements(&expected));
        write_set(folder, data, &expected).context("cannot cache the reference")?;
    }
    if !job.recipe.signed_inputs.is_empty() {
        reference.fill(sets)?;
        // Outside a function's domain, as for a logarithm, engines rightly disagree.
        let signed = reference.call().ok();
        let is_defined = |set: &Vec<_>| rounding::undefined_elements(set) <= most_undefined;
        if let Some(expected) = signed.filter(is_defined) {
            write_set(folder, sets, &expected).context("cannot cache the reference")?;
            sets += 1;
        }
    }

    // Token ids cannot be nudged, and quantising an input hides its nudges.
    reference.fill(0)?;
    let needs_weights = !reference.nudge_inputs(0)
        || task.precision == Precision::Quantised
        || task.inputs.iter().any(|input| !input.dtype.is_float());
    let mut nudged = task.clone();
    let place = scratch.path().join("nudged");
    if needs_weights
        && change_model(&mut nudged, &place, |model, source| {
            nudge_weights(model, source, least_step(job))
        })?
    {
        drop(reference);
        reference = load(&nudged)?;
    }
    let mut study = Study::new(sets);
    for data in 0..sets {
        reference.fill(data)?;
        // Numbers that a nudge makes invalid give no evidence, which leaves the check stricter.
        if (reference.nudge_inputs(data) || nudged != task)
            && let Ok(answers) = reference.call()
        {
            study.observe(data, &read_set(folder, data)?, &answers);
        }
    }
    study.write(folder)
}

impl Loaded<'_> {
    fn fill(&mut self, data: usize) -> Result<()> {
        let inputs = inputs::tensors(self.job, data)?;
        for (index, (input, spec)) in inputs.iter().zip(&self.task.inputs).enumerate() {
            inputs::copy_as(spec.dtype, input.view(), self.instance.input_mut(0, index));
        }
        Ok(())
    }

    /// Returns whether any number moved.
    fn nudge_inputs(&mut self, data: usize) -> bool {
        let mut has_moved = false;
        for (index, spec) in self.task.inputs.iter().enumerate() {
            let seed = (data * self.task.inputs.len() + index) as u64;
            let bytes = self.instance.input_mut(0, index);
            has_moved |= nudge(spec.dtype, bytes, least_step(self.job), seed);
        }
        has_moved
    }

    fn call(&mut self) -> Result<Vec<Expected>, EngineError> {
        if let Work::Kernel(_) = self.task.work {
            (self.before_call)();
        }
        self.instance.reset()?;
        self.instance.poison()?;
        self.instance.run(0)?;
        let outputs = self.instance.outputs()?;
        let mut expected = ranking::expected(&outputs, self.rankings);
        for (output, name) in expected.iter_mut().zip(output_names(self.job)) {
            name.clone_into(&mut output.tensor_mut().spec.name);
        }
        Ok(expected)
    }
}

/// A model that checks a kernel has its own names for the outputs, which correspond by position.
fn output_names(job: &Job) -> Vec<&str> {
    match &job.recipe.task.work {
        Work::Kernel(kernel) => kernel.outputs().map(|buffer| &*buffer.spec.name).collect(),
        _ => Vec::new(),
    }
}

/// The share by which a nudge moves a number, if that is more than its last place.
fn least_step(job: &Job) -> f64 {
    match job.recipe.task.precision {
        Precision::F16 | Precision::Tf32 => 2_f64.powi(-11),
        // In a short input, a last place may cross none of a quantiser's steps while an engine does.
        Precision::Quantised => 2_f64.powi(-16),
        Precision::F32 => 0.0,
    }
}

/// If the task has an ONNX model and `change` says that it changed it, points the task at a copy
/// in `folder`. `change` is also told where the external weights lie.
fn change_model(
    task: &mut Task,
    folder: &Path,
    change: impl FnOnce(&mut ModelProto, &Path) -> Result<bool>,
) -> Result<bool> {
    let Work::Onnx(onnx) = &mut task.work else {
        return Ok(false);
    };
    let mut model = ModelProto::read(&onnx.model.path)?;
    let source = onnx.model.path.parent().unwrap_or(Path::new(""));
    let has_changed = change(&mut model, source)?;
    if has_changed {
        let path = folder.join("model.onnx");
        std::fs::create_dir(folder)?;
        model.write(&path, source)?;
        onnx.model = hash::artifact(&path)?;
    }
    Ok(has_changed)
}

fn nudge_weights(model: &mut ModelProto, source: &Path, least_step: f64) -> Result<bool> {
    let mut has_moved = false;
    for (seed, stored) in (0..).zip(model.tensors_mut()) {
        let is_float = dtype_of(stored.data_type).is_some_and(|dtype| dtype.is_float());
        if is_float && stored.spec()?.elements() >= FEWEST_WEIGHTS {
            let mut tensor = stored.to_tensor(source)?;
            has_moved |= nudge(tensor.spec.dtype, &mut tensor.bytes, least_step, seed);
            *stored = TensorProto::from_tensor(&tensor);
        }
    }
    Ok(has_moved)
}
