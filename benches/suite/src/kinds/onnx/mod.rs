//! Workloads of kind `onnx`.

mod contents;
mod data;
mod derived;
mod keys;
mod model;
mod sizes;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use benchlab_engine::{Artifact, DType, EngineError, Onnx, Precision, Task, TensorSpec, Work};
use benchlab_graph::Plan;
use benchlab_measure::check::Tolerance;
use benchlab_measure::plan::{Recipe, Reference};
use benchlab_record::{Amount, Outcome};

use super::Kind;
use crate::file::{Keys, WorkloadFile};
use crate::point::Point;
use data::Data;
use keys::OnnxKeys;
use model::Model;

const TRUSTED_ENGINE: &str = "ort-cpu";
/// What ONNX judges its test folders by. Some of their answers are stored to only four digits.
const TEST_FOLDER_RELATIVE: f64 = 1e-3;

struct OnnxWorkload {
    keys: OnnxKeys,
    file: WorkloadFile,
    /// Not read until a point is planned, so that merely knowing a workload downloads nothing.
    loaded: OnceCell<Result<(Model, Data), Box<Outcome>>>,
    /// Points share these two, each of which reads the whole model.
    halved: OnceCell<Artifact>,
    amounts: RefCell<HashMap<(String, Vec<TensorSpec>), Amount>>,
}

/// A model that computes what a kernel does.
pub(crate) struct KernelReference(Model);

pub(crate) fn read(keys: Keys<'_>) -> Result<Box<dyn Kind>> {
    let file = keys.file.clone();
    let keys: OnnxKeys = keys.read()?;
    keys.validate()?;
    Ok(Box::new(OnnxWorkload {
        keys,
        file,
        loaded: OnceCell::new(),
        halved: OnceCell::new(),
        amounts: RefCell::default(),
    }))
}

impl KernelReference {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Model::from_file(path).map(Self)
    }

    pub(crate) fn output_count(&self) -> usize {
        self.0.outputs.len()
    }

    /// ONNX counts a negative index from the end, which no kernel is expected to do.
    pub(crate) fn takes_negative_integers(&self) -> bool {
        !self.0.takes_indices
    }

    /// Each of the model's inputs gets as many elements as the flat buffer in its place.
    pub(crate) fn for_buffers(&self, buffers: &[TensorSpec]) -> Result<Reference> {
        let Self(model) = self;
        let (inputs, count) = (model.inputs.len(), buffers.len());
        ensure!(
            inputs == count,
            "it has {inputs} inputs, and the kernel has {count} input buffers"
        );
        let mut known = BTreeMap::new();
        let fit = |(input, buffer): (&model::Port, &TensorSpec)| {
            let shape = sizes::solve(input, buffer.elements(), &mut known);
            let shape = shape.with_context(|| {
            format!("no shape of its input `{}` has the elements of buffer {buffer}; give the input a fixed shape", input.name)
        })?;
            Ok(TensorSpec::new(&input.name, input.dtype, shape))
        };
        let inputs = model
            .inputs
            .iter()
            .zip(buffers)
            .map(fit)
            .collect::<Result<_>>()?;
        Ok(Reference::Trusted {
            engine: TRUSTED_ENGINE.into(),
            task: Box::new(task(&model.artifact, inputs, false)),
        })
    }
}

impl Kind for OnnxWorkload {
    fn recipe(&self, point: &Point) -> Result<Recipe> {
        let loaded = match self.loaded.get() {
            Some(loaded) => loaded,
            None => {
                let loaded = self
                    .load()
                    .map(Ok)
                    .or_else(|error| declined(error).map(Err))?;
                self.loaded.get_or_init(|| loaded)
            }
        };
        match loaded {
            Ok((model, data)) => self.recipe_for(model, data, point),
            Err(outcome) => {
                sizes::of_unread_model(point)?;
                point.parsed_or::<Precision>("precision", "f32")?;
                let nothing = Artifact {
                    path: PathBuf::new(),
                    sha256: String::new(),
                    companions: Vec::new(),
                };
                let recipe = Recipe::new(
                    task(&nothing, Vec::new(), true),
                    Vec::new(),
                    Reference::None,
                );
                Ok(Recipe {
                    declined: Some(Outcome::clone(outcome)),
                    ..recipe
                })
            }
        }
    }
}

impl OnnxWorkload {
    fn load(&self) -> Result<(Model, Data)> {
        let mut model = Model::open(&self.keys.model, &self.file)?;
        let mut data = Data::read(&model, &self.keys, &self.file)?;
        derived::freeze_settings(&mut model, &mut data)?;
        Ok((model, data))
    }

    fn halved(&self, model: &Model) -> Result<&Artifact> {
        if let Some(halved) = self.halved.get() {
            return Ok(halved);
        }
        let halved = derived::halved(&model.artifact)?;
        Ok(self.halved.get_or_init(|| halved))
    }

    /// A graph that has no plan still runs on the ort engines; its work is merely not counted.
    fn work_of(&self, task: &Task) -> Amount {
        let count = || {
            let plan = Plan::new(task).ok();
            Amount {
                operations: plan.as_ref().map(Plan::operations),
                bytes: plan.as_ref().map(Plan::least_bytes),
                ..Amount::default()
            }
        };
        let key = (task.precision.to_string(), task.inputs.clone());
        let mut amounts = self.amounts.borrow_mut();
        amounts.entry(key).or_insert_with(count).clone()
    }

    fn recipe_for(&self, model: &Model, data: &Data, point: &Point) -> Result<Recipe> {
        let mut notes = data.notes.clone();
        let (specs, batch) = sizes::at(&model.inputs, &data.inputs, point, &mut notes)?;
        let inputs = data.contents(&model.inputs, &specs, &mut notes);
        let stored = Task {
            precision: model.precision,
            input_sets: data.sets.max(2),
            ..task(&model.artifact, specs, true)
        };
        let asked = point.parsed_or("precision", model.precision.to_string().as_str())?;
        let measured = match (model.precision, asked) {
            (Precision::F32, Precision::F16) => {
                let narrow = |spec: &TensorSpec| match spec.dtype {
                    DType::F32 => TensorSpec {
                        dtype: DType::F16,
                        ..spec.clone()
                    },
                    _ => spec.clone(),
                };
                let halved = task(
                    self.halved(model)?,
                    stored.inputs.iter().map(narrow).collect(),
                    true,
                );
                Task {
                    precision: asked,
                    input_sets: stored.input_sets,
                    ..halved
                }
            }
            (Precision::F32, Precision::Tf32) => Task {
                precision: asked,
                ..stored.clone()
            },
            (own, _) if own == asked => stored.clone(),
            (own, _) => bail!(
                "{} is stored as {own} and cannot be run as {asked}; leave `precision` out, or use another file",
                model.artifact.path.display()
            ),
        };
        let reference = if let Some(node) = &model.random_node {
            notes.push(format!(
                "node `{node}` draws random numbers, so the outputs are not checked"
            ));
            Reference::None
        } else if data.expected.is_empty() {
            let plain = Task {
                precision: model.precision,
                ..task(&model.artifact, stored.inputs, false)
            };
            Reference::Trusted {
                engine: TRUSTED_ENGINE.into(),
                task: Box::new(plain),
            }
        } else {
            Reference::Expected(data.expected.clone())
        };
        let amount = Amount {
            items: Some((batch as f64, "inferences".into())),
            ..self.work_of(&measured)
        };
        let usual = Tolerance::for_precision(measured.precision);
        let tolerance = data.is_from_test_folder.then_some(Tolerance {
            relative: usual.relative.max(TEST_FOLDER_RELATIVE),
            ..usual
        });
        let is_computed = matches!(reference, Reference::Trusted { .. });
        let signed_inputs = (0..inputs.len())
            .filter(|&index| is_computed && data.inputs[index].may_be_negative)
            .collect();
        Ok(Recipe {
            signed_inputs,
            amount,
            tolerance,
            notes,
            ..Recipe::new(measured, inputs, reference)
        })
    }
}

fn task(model: &Artifact, inputs: Vec<TensorSpec>, optimise: bool) -> Task {
    Task::new(
        Work::Onnx(Onnx {
            model: model.clone(),
            optimise,
        }),
        inputs,
    )
}

/// What is nobody's mistake costs this workload's cases, and not the whole run.
fn declined(error: anyhow::Error) -> Result<Box<Outcome>> {
    let reason = format!("{error:#}");
    match error.downcast_ref() {
        Some(EngineError::Unsupported(_)) => Ok(Box::new(Outcome::Unsupported { reason })),
        Some(EngineError::Unavailable { .. }) => Ok(Box::new(Outcome::Unavailable { reason })),
        _ => Err(error),
    }
}
