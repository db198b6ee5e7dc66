//! What goes into each input and what must come out: from the workload, a test folder, or defaults.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use benchlab_datasets::fill::Fill;
use benchlab_datasets::{hash, tensor_file};
use benchlab_engine::TensorSpec;
use benchlab_measure::plan::{ExpectedOutput, Input};
use benchlab_record::AxisValue;

use super::contents::{Contents, DEFAULT_FLOATS, names_a_length};
use super::keys::{InputKeys, OnnxKeys};
use super::model::{Model, Port, Size};
use crate::file::WorkloadFile;
use crate::kinds::values::{ensure_all_held, held};
use crate::spelling;

/// Engines keep a copy of the inputs for each.
const MOST_SETS: usize = 64;

pub(super) struct Data {
    /// One for each of the model's inputs.
    pub inputs: Vec<InputData>,
    /// For each data set; empty if the answers have to be computed.
    pub expected: Vec<Vec<ExpectedOutput>>,
    pub sets: usize,
    pub is_from_test_folder: bool,
    pub notes: Vec<String>,
}

pub(super) struct InputData {
    pub contents: Input,
    /// As the workload or a file gives it.
    pub shape: Option<Vec<Size>>,
    is_guessed: bool,
    /// Whether it is drawn from 0 to 1 only for want of a `range`.
    pub may_be_negative: bool,
}

/// For each input and each output of the model, its file in every data set, or none.
struct Files {
    inputs: Vec<Vec<PathBuf>>,
    outputs: Vec<Vec<PathBuf>>,
}

impl Data {
    pub(super) fn read(model: &Model, keys: &OnnxKeys, file: &WorkloadFile) -> Result<Self> {
        let mut notes = Vec::new();
        let mut files = Files {
            inputs: vec![Vec::new(); model.inputs.len()],
            outputs: vec![Vec::new(); model.outputs.len()],
        };
        if let Some(folder) = &model.test_folder {
            files.add_test_sets(folder, model, &mut notes)?;
            ensure!(
                files.sets() == 0 || (keys.input.is_empty() && keys.output.is_empty()),
                "{} has its own inputs and outputs; to give others, name its model.onnx",
                folder.display()
            );
        }
        let is_from_test_folder = files.sets() > 0;
        let resolve = |written: &[String]| written.iter().map(|path| file.resolve(path)).collect();
        for input in &keys.input {
            let place = find(
                "input",
                &input.name,
                model.inputs.iter().map(|port| port.name.as_str()),
            )?;
            files.inputs[place] = input
                .file
                .as_ref()
                .map_or_else(Vec::new, |files| resolve(&files.0));
        }
        for output in &keys.output {
            let place = find(
                "output",
                &output.name,
                model.outputs.iter().map(String::as_str),
            )?;
            files.outputs[place] = resolve(&output.expect.0);
        }
        let sets = files.sets();
        ensure!(
            sets <= MOST_SETS,
            "it names {sets} data sets, and the limit is {MOST_SETS}"
        );
        ensure!(
            files
                .inputs
                .iter()
                .all(|list| [0, 1, sets].contains(&list.len()))
                && files
                    .outputs
                    .iter()
                    .all(|list| [0, sets].contains(&list.len())),
            "its lists of files differ in length; give each `file` and `expect` one for each of the {sets} data sets"
        );

        let mut inputs = Vec::new();
        for (port, paths) in model.inputs.iter().zip(&files.inputs) {
            let table = keys.input.iter().find(|table| table.name == port.name);
            let input = if paths.is_empty() {
                generated(port, table)
            } else {
                from_files(port, paths)
            };
            inputs.push(input.with_context(|| format!("input `{}`", port.name))?);
        }
        let expected = expected(model, &files, &mut notes)?;
        let is_drawn =
            |input: &InputData| matches!(input.contents, Input::Fill(Fill::Uniform { .. }));
        if let Some(place) = inputs
            .iter()
            .position(is_drawn)
            .filter(|_| !expected.is_empty())
        {
            bail!(
                "expected outputs need known inputs; give input `{}` a `file` or a `value`",
                model.inputs[place].name
            );
        }
        Ok(Self {
            inputs,
            expected,
            sets,
            is_from_test_folder,
            notes,
        })
    }

    /// What goes into each input, now that `specs` has their sizes.
    pub(super) fn contents(
        &self,
        ports: &[Port],
        specs: &[TensorSpec],
        notes: &mut Vec<String>,
    ) -> Vec<Input> {
        // A length that was drawn would have the model skip nearly all of its sequence.
        let sequence = ports.iter().zip(specs).find_map(|(port, spec)| {
            let is_open = |size: &Size| matches!(size, Size::Open(_));
            let axis = port.shape.as_ref()?.iter().rposition(is_open)?;
            (axis > 0).then(|| (&spec.name, spec.shape[axis]))
        });
        let fill = |(input, spec): (&InputData, &TensorSpec)| {
            let name = &spec.name;
            let is_length = spec.shape.len() <= 1 && names_a_length(name);
            match sequence.filter(|_| is_length) {
                _ if !input.is_guessed => input.contents.clone(),
                Some((other, size)) => {
                    notes.push(format!(
                        "input `{name}` is {size}, the length of `{other}`; an `[[input]]` table can give its `value`"
                    ));
                    Input::Fill(Fill::Constant(size as f64))
                }
                None => {
                    notes.push(format!(
                        "input `{name}` is filled with 0 and 1; an `[[input]]` table can give its `range`"
                    ));
                    input.contents.clone()
                }
            }
        };
        self.inputs.iter().zip(specs).map(fill).collect()
    }
}

impl Files {
    fn sets(&self) -> usize {
        self.inputs
            .iter()
            .chain(&self.outputs)
            .map(Vec::len)
            .max()
            .unwrap_or(0)
    }

    fn add_test_sets(
        &mut self,
        folder: &Path,
        model: &Model,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let sets = numbered(folder, "test_data_set_", "")?;
        let names: Vec<_> = model.inputs.iter().map(|port| port.name.clone()).collect();
        let mut first_shapes = None;
        let mut taken = 0;
        for set in sets.iter().take(MOST_SETS) {
            let inputs = test_files(set, "input_", &names)?;
            let (given, needed) = (inputs.len(), names.len());
            ensure!(
                given == needed,
                "{} has {given} input_N.pb files, and the model has {needed} inputs",
                set.display()
            );
            let shapes: Vec<_> = inputs
                .iter()
                .map(|(_, _, spec)| spec.shape.clone())
                .collect();
            if *first_shapes.get_or_insert_with(|| shapes.clone()) == shapes {
                taken += 1;
                inputs
                    .into_iter()
                    .for_each(|(place, path, _)| self.inputs[place].push(path));
                let outputs = test_files(set, "output_", &model.outputs)?;
                outputs
                    .into_iter()
                    .for_each(|(place, path, _)| self.outputs[place].push(path));
            }
        }
        if taken < sets.len() {
            notes.push(format!("{taken} of {} data sets are used: a case takes up to {MOST_SETS}, all of one shape", sets.len()));
        }
        Ok(())
    }
}

/// Each file with its place among `names`: by the tensors' own names if all fit, else by number.
fn test_files(
    set: &Path,
    prefix: &str,
    names: &[String],
) -> Result<Vec<(usize, PathBuf, TensorSpec)>> {
    let mut files = Vec::new();
    for (number, path) in numbered(set, prefix, ".pb")?.into_iter().enumerate() {
        ensure!(
            number < names.len(),
            "{} is one file more than the model has a place for",
            path.display()
        );
        let spec = tensor_file::read(&path)?.spec;
        files.push((number, path, spec));
    }
    let by_name: Option<Vec<_>> = files
        .iter()
        .map(|(_, _, spec)| names.iter().position(|name| *name == spec.name))
        .collect();
    let is_distinct =
        |places: &Vec<usize>| (1..places.len()).all(|at| !places[..at].contains(&places[at]));
    for (file, place) in files
        .iter_mut()
        .zip(by_name.filter(is_distinct).unwrap_or_default())
    {
        file.0 = place;
    }
    Ok(files)
}

fn numbered(folder: &Path, prefix: &str, suffix: &str) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in folder
        .read_dir()
        .with_context(|| format!("cannot read {}", folder.display()))?
    {
        let path = entry?.path();
        let name = path.file_name().and_then(|name| name.to_str());
        let number = name.and_then(|name| {
            name.strip_prefix(prefix)?
                .strip_suffix(suffix)?
                .parse::<u64>()
                .ok()
        });
        found.extend(number.map(|number| (number, path)));
    }
    found.sort();
    Ok(found.into_iter().map(|(_, path)| path).collect())
}

fn find<'a>(role: &str, name: &str, known: impl Iterator<Item = &'a str> + Clone) -> Result<usize> {
    let place = known.clone().position(|other| other == name);
    place.with_context(|| {
        format!(
            "the model has no {role} `{name}`; {}",
            spelling::hint(name, known)
        )
    })
}

fn generated(port: &Port, table: Option<&InputKeys>) -> Result<InputData> {
    let mut is_guessed = false;
    let fill = match (table, port.contents) {
        (
            Some(&InputKeys {
                range: Some([low, high]),
                ..
            }),
            _,
        ) => Fill::Uniform {
            low: held(port.dtype, low)?,
            high: held(port.dtype, high)?,
        },
        (
            Some(&InputKeys {
                value: Some(value), ..
            }),
            _,
        ) => Fill::Constant(held(port.dtype, value)?),
        (_, Contents::Known(fill)) => fill,
        (_, Contents::Guessed(fill)) => {
            is_guessed = true;
            fill
        }
        (_, Contents::Setting) => bail!(
            "it holds a shape, axes or a mode; give its `file` or `value` in an `[[input]]` table"
        ),
    };
    let size = |size: &AxisValue| match size {
        AxisValue::Integer(size) => Size::Fixed(*size as usize),
        name => Size::Open(name.to_string()),
    };
    let shape = table
        .and_then(|table| table.shape.as_ref())
        .map(|shape| shape.iter().map(size).collect());
    Ok(InputData {
        contents: Input::Fill(fill),
        shape,
        is_guessed,
        may_be_negative: port.dtype.is_float()
            && port.contents == Contents::Known(DEFAULT_FLOATS)
            && table.is_none_or(|table| table.range.is_none() && table.value.is_none()),
    })
}

fn from_files(port: &Port, paths: &[PathBuf]) -> Result<InputData> {
    let mut first_shape = None;
    for path in paths {
        let (tensor, shown) = (tensor_file::read(path)?, path.display());
        ensure_all_held(port.dtype, &tensor).context(shown.to_string())?;
        let shape = tensor.spec.shape;
        let first = first_shape.get_or_insert_with(|| shape.clone());
        ensure!(
            *first == shape,
            "{shown} has the shape {shape:?}, and the first file {first:?}; use one workload for each shape"
        );
    }
    Ok(InputData {
        contents: Input::Files(
            paths
                .iter()
                .map(|path| hash::artifact(path))
                .collect::<Result<_>>()?,
        ),
        shape: first_shape.map(|shape| shape.into_iter().map(Size::Fixed).collect()),
        is_guessed: false,
        may_be_negative: false,
    })
}

fn expected(
    model: &Model,
    files: &Files,
    notes: &mut Vec<String>,
) -> Result<Vec<Vec<ExpectedOutput>>> {
    if files.outputs.iter().all(Vec::is_empty) {
        return Ok(Vec::new());
    }
    let mut sets = vec![Vec::new(); files.sets()];
    for (name, paths) in model.outputs.iter().zip(&files.outputs) {
        if paths.is_empty() {
            notes.push(format!(
                "output `{name}` has no expected file, and is not checked"
            ));
        }
        for (set, path) in sets.iter_mut().zip(paths) {
            ensure!(
                path.exists(),
                "output `{name}`: there is no file {}; `--save-expected` is for kernels only, \
                 since a model with no `[[output]]` tables is checked against ONNX Runtime",
                path.display()
            );
            // A faulty file is the workload's mistake now, and would look like an engine's later.
            tensor_file::read(path).with_context(|| format!("output `{name}`"))?;
            set.push(ExpectedOutput {
                name: name.clone(),
                file: hash::artifact(path)?,
            });
        }
    }
    Ok(sets)
}
