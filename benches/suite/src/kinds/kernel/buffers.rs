//! A kernel's `[[buffer]]` tables.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use benchlab_datasets::fill::Fill;
use benchlab_engine::kernel::{Buffer, Kernel, Role};
use benchlab_engine::{DType, TensorSpec};
use benchlab_measure::plan::{ExpectedOutput, Input};
use serde::Deserialize;

use super::files::Files;
use super::formula::Formula;
use super::shader::Shader;
use super::uniform;
use crate::kinds::values::held;
use crate::point::Point;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BufferKeys {
    name: String,
    dtype: Option<DType>,
    len: Option<Formula>,
    fill: Option<FillName>,
    range: Option<[Formula; 2]>,
    file: Option<String>,
    #[serde(default)]
    output: bool,
    pub expect: Option<String>,
    #[serde(default)]
    scratch: bool,
    uniform: Option<toml::Value>,
    #[serde(default)]
    group: u32,
    binding: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum FillName {
    Uniform,
    Zeros,
    Ones,
}

pub(super) fn validate(buffers: &[BufferKeys]) -> Result<()> {
    let (mut names, mut slots) = (BTreeSet::new(), BTreeSet::new());
    for (buffer, (group, binding)) in buffers.iter().zip(slots_of(buffers)) {
        let name = &buffer.name;
        ensure!(names.insert(name), "two buffers are named `{name}`");
        ensure!(
            slots.insert((group, binding)),
            "buffer `{name}` repeats group {group}, binding {binding}"
        );
        let fault = match buffer {
            BufferKeys {
                uniform: Some(_), ..
            } if buffer.has_contents()
                || buffer.output
                || buffer.scratch
                || buffer.len.is_some() =>
            {
                "a uniform takes only `name`, `dtype`, `group` and `binding`"
            }
            BufferKeys { scratch: true, .. } if buffer.has_contents() || buffer.output => {
                "a scratch buffer starts as zeros and is no output"
            }
            BufferKeys { file: Some(_), .. } if buffer.fill.is_some() || buffer.range.is_some() => {
                "give `file` or `fill`, not both"
            }
            BufferKeys {
                range: Some(_),
                fill: Some(FillName::Zeros | FillName::Ones),
                ..
            } => "`range` goes with `fill = \"uniform\"`",
            BufferKeys {
                expect: Some(_),
                output: false,
                ..
            } => "`expect` needs `output = true`",
            _ => continue,
        };
        bail!("buffer `{name}`: {fault}");
    }
    ensure!(
        buffers.iter().any(|buffer| buffer.output),
        "no buffer has `output = true`, so nothing could be checked"
    );
    Ok(())
}

pub(super) fn at(
    buffers: &[BufferKeys],
    shader: Option<&Shader>,
    files: &Files,
    point: &Point,
) -> Result<Vec<Buffer>> {
    let buffer = |(keys, (group, binding)): (&BufferKeys, _)| {
        let (spec, role) = keys
            .shape(shader, (group, binding), files, point)
            .with_context(|| format!("buffer `{}`", keys.name))?;
        Ok(Buffer {
            spec,
            group,
            binding,
            role,
            padding: shader.map_or(Vec::new(), |shader| shader.padding_at((group, binding))),
        })
    };
    buffers.iter().zip(slots_of(buffers)).map(buffer).collect()
}

pub(super) fn inputs(
    buffers: &[BufferKeys],
    kernel: &Kernel,
    files: &Files,
    point: &Point,
) -> Result<Vec<Input>> {
    let input = |(keys, buffer): (&BufferKeys, &Buffer)| {
        let fill = match (&keys.file, keys.fill, &keys.range) {
            (Some(name), ..) => {
                let path = files.path_at(name, point);
                let file = files.fitting(&path, keys.dtype, &buffer.spec)?;
                return Ok(Input::Files(vec![file]));
            }
            (_, Some(FillName::Zeros), _) => Fill::Constant(0.0),
            (_, Some(FillName::Ones), _) => Fill::Constant(1.0),
            (_, _, Some([low, high])) => {
                let (low, high) = (low.value(point)?, high.value(point)?);
                ensure!(low <= high, "buffer `{}`: `range` must rise", keys.name);
                let dtype = buffer.spec.dtype;
                for end in [low, high] {
                    // A formula such as `n / 3` need not come out whole.
                    let end = if dtype.is_float() { end } else { end.trunc() };
                    held(dtype, end).with_context(|| format!("buffer `{}`", keys.name))?;
                }
                Fill::Uniform { low, high }
            }
            _ if buffer.spec.dtype.is_float() => Fill::Uniform {
                low: 0.0,
                high: 1.0,
            },
            _ => Fill::Uniform {
                low: 0.0,
                high: 100.0,
            },
        };
        Ok(Input::Fill(fill))
    };
    buffers
        .iter()
        .zip(&kernel.buffers)
        .filter(|(_, buffer)| buffer.role.is_input())
        .map(input)
        .collect()
}

/// The places among the inputs of those that are drawn from zero up only for want of a `range`.
pub(super) fn signed_inputs(
    buffers: &[BufferKeys],
    kernel: &Kernel,
    integers_too: bool,
) -> Vec<usize> {
    let may_be_negative = |keys: &BufferKeys, dtype: DType| {
        let is_drawn = keys.file.is_none() && matches!(keys.fill, None | Some(FillName::Uniform));
        let is_signed_integer = matches!(dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64);
        is_drawn
            && keys.range.is_none()
            && (dtype.is_float() || (integers_too && is_signed_integer))
    };
    let inputs = buffers.iter().zip(&kernel.buffers);
    let inputs = inputs
        .filter(|(_, buffer)| buffer.role.is_input())
        .enumerate();
    inputs
        .filter(|(_, (keys, buffer))| may_be_negative(keys, buffer.spec.dtype))
        .map(|(index, _)| index)
        .collect()
}

/// An output, and the path of the expected file that `--save-expected` is to write for it.
type Unrecorded = (String, PathBuf);

/// The expected files that exist, and those that do not.
pub(super) fn expected(
    buffers: &[BufferKeys],
    kernel: &Kernel,
    files: &Files,
    point: &Point,
) -> Result<(Vec<ExpectedOutput>, Vec<Unrecorded>)> {
    let (mut expected, mut unrecorded) = (Vec::new(), Vec::new());
    for (keys, buffer) in buffers.iter().zip(&kernel.buffers) {
        let Some(name) = &keys.expect else { continue };
        let (path, name) = (files.path_at(name, point), keys.name.clone());
        if path.exists() {
            expected.push(ExpectedOutput {
                name,
                file: files.fitting(&path, None, &buffer.spec)?,
            });
        } else {
            unrecorded.push((name, std::path::absolute(path)?));
        }
    }
    Ok((expected, unrecorded))
}

impl BufferKeys {
    fn has_contents(&self) -> bool {
        self.fill.is_some() || self.range.is_some() || self.file.is_some()
    }

    fn shape(
        &self,
        shader: Option<&Shader>,
        slot: (u32, u32),
        files: &Files,
        point: &Point,
    ) -> Result<(TensorSpec, Role)> {
        if let Some(fields) = &self.uniform {
            let bytes = uniform::lay_out(
                fields,
                self.dtype,
                shader.and_then(|shader| shader.uniform_at(slot)),
                point,
            )?;
            return Ok((
                TensorSpec::new(&self.name, DType::U8, [bytes.len()]),
                Role::Uniform(bytes),
            ));
        }
        let len = self.len.as_ref().map(|len| len.count(point)).transpose()?;
        let (dtype, len) = match (self.dtype, len, &self.file) {
            (Some(dtype), Some(len), _) => (dtype, len),
            (dtype, len, Some(name)) => {
                let (stored, _) = files.read(&files.path_at(name, point), dtype)?;
                (
                    dtype.unwrap_or(stored.dtype),
                    len.unwrap_or(stored.elements()),
                )
            }
            _ => bail!("it needs `dtype` and `len`"),
        };
        let role = match (self.scratch, self.output, self.has_contents()) {
            (true, ..) => Role::Scratch,
            (_, true, true) => Role::InPlace,
            (_, true, false) => Role::Output,
            (_, false, _) => Role::Input,
        };
        Ok((TensorSpec::new(&self.name, dtype, [len]), role))
    }
}

/// A buffer with no binding takes the one after the last in its group.
fn slots_of(buffers: &[BufferKeys]) -> Vec<(u32, u32)> {
    let mut slots: Vec<(u32, u32)> = Vec::new();
    for buffer in buffers {
        let last = slots.iter().rfind(|(group, _)| *group == buffer.group);
        slots.push((
            buffer.group,
            buffer
                .binding
                .unwrap_or(last.map_or(0, |(_, binding)| binding.saturating_add(1))),
        ));
    }
    slots
}
