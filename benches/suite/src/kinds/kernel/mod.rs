//! Workloads of kind `kernel`: a user's own WGSL or CUDA file.

mod bindings;
mod buffers;
pub mod cuda;
mod depth;
mod draft;
mod extensions;
mod files;
mod formula;
mod headers;
mod outline;
mod padding;
pub mod shader;
mod tokens;
mod uniform;
mod variants;

use std::cell::OnceCell;

use anyhow::{Context, Result, bail, ensure};
use benchlab_engine::kernel::{Kernel, Pass};
use benchlab_engine::{Task, TensorSpec, Work, WorkKind};
use benchlab_measure::plan::{Recipe, Reference, Variant};
use benchlab_record::{Amount, AxisValue, Finding, FindingResult};
use serde::Deserialize;

pub use draft::draft;

use super::Kind;
use super::onnx::KernelReference;
use crate::file::Keys;
use crate::point::Point;
use crate::workload::OneOrMany;
use buffers::BufferKeys;
use cuda::CudaFile;
use files::Files;
use formula::Formula;
use shader::Shader;

const DEFAULT_BLOCK: [u32; 3] = [256, 1, 1];
/// The most that a launch gets without asking for more, and so enough for nearly any kernel.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;
/// Of passes, of buffers, and of sizes to sweep.
const LONGEST_LIST: usize = 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct KernelKeys {
    wgsl: Option<String>,
    cuda: Option<String>,
    entry: Option<String>,
    threads: Option<OneOrMany<Formula>>,
    block: Option<OneOrMany<Formula>>,
    shared: Option<Formula>,
    /// Folders in which the CUDA file's own headers are looked for.
    include: Option<OneOrMany<String>>,
    #[serde(default)]
    pass: Vec<PassKeys>,
    #[serde(default)]
    buffer: Vec<BufferKeys>,
    /// An ONNX model that computes the same thing.
    reference: Option<String>,
    operations: Option<Formula>,
    bytes: Option<Formula>,
    items: Option<Formula>,
    sweep: Option<Vec<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PassKeys {
    entry: String,
    threads: OneOrMany<Formula>,
    block: Option<OneOrMany<Formula>>,
    shared: Option<Formula>,
}

struct KernelWorkload {
    keys: KernelKeys,
    files: Files,
    wgsl: Option<Shader>,
    cuda: Option<CudaFile>,
    /// Read once for all points, and only if the workload is selected.
    reference: OnceCell<KernelReference>,
}

pub(crate) fn read(keys: Keys<'_>) -> Result<Box<dyn Kind>> {
    let file = keys.file.clone();
    let mut keys: KernelKeys = keys.read()?;
    ensure!(
        keys.wgsl.is_some() || keys.cuda.is_some(),
        "a kernel needs `wgsl`, `cuda` or both"
    );
    match (keys.entry.take(), keys.threads.take(), keys.pass.is_empty()) {
        (Some(entry), Some(threads), true) => keys.pass.push(PassKeys {
            entry,
            threads,
            block: None,
            shared: None,
        }),
        (None, None, false) => {}
        _ => bail!("give either `entry` and `threads`, or a [[pass]] table for each pass"),
    }
    let swept = keys.sweep.as_ref().map_or(0, Vec::len);
    ensure!(
        keys.pass.len().max(keys.buffer.len()).max(swept) <= LONGEST_LIST,
        "`pass`, `buffer` and `sweep` may each have up to {LONGEST_LIST} entries"
    );
    buffers::validate(&keys.buffer)?;
    ensure!(
        keys.reference.is_none() || keys.buffer.iter().all(|buffer| buffer.expect.is_none()),
        "give `reference` or `expect`, not both"
    );
    let folders = keys.include.iter().flat_map(|names| &names.0);
    let folders: Vec<_> = folders.map(|name| file.resolve(name)).collect();
    if let Some(missing) = folders.iter().find(|folder| !folder.is_dir()) {
        bail!("`include`: there is no folder {}", missing.display());
    }
    let wgsl = keys
        .wgsl
        .as_ref()
        .map(|name| Shader::read(&file.resolve(name)));
    let cuda = keys
        .cuda
        .as_ref()
        .map(|name| CudaFile::read(&file.resolve(name), &folders));
    let (wgsl, cuda) = (wgsl.transpose()?, cuda.transpose()?);
    Ok(Box::new(KernelWorkload {
        keys,
        files: Files::new(file),
        wgsl,
        cuda,
        reference: OnceCell::new(),
    }))
}

impl Kind for KernelWorkload {
    fn recipe(&self, point: &Point) -> Result<Recipe> {
        let (kernel, findings) = self.kernel(point)?;
        let specs: Vec<_> = kernel.inputs().map(|buffer| buffer.spec.clone()).collect();
        let inputs = buffers::inputs(&self.keys.buffer, &kernel, &self.files, point)?;
        let (expected, unrecorded) =
            buffers::expected(&self.keys.buffer, &kernel, &self.files, point)?;
        let outputs: Vec<_> = kernel.outputs().map(|buffer| &buffer.spec.name).collect();
        let mut notes = Vec::new();
        if self.keys.pass.iter().any(|pass| self.guesses_shared(pass)) {
            notes.push(format!(
                "`extern __shared__` memory gets {DEFAULT_SHARED_BYTES} bytes, which may leave room for fewer blocks than your own launch does; set `shared`"
            ));
        }
        let reference = match &self.keys.reference {
            Some(model) => self
                .reference_model(model, &specs, &outputs, &mut notes)
                .with_context(|| format!("reference {model}"))?,
            None if expected.is_empty() => Reference::OtherEngine,
            None => {
                let has_file = |name: &String| expected.iter().any(|output| output.name == *name);
                let unchecked = outputs.iter().filter(|name| !has_file(name));
                notes.extend(
                    unchecked.map(|name| {
                        format!("output `{name}` has no `expect`, so it is not checked")
                    }),
                );
                Reference::Expected(vec![expected])
            }
        };
        let signed_inputs = match reference {
            Reference::Expected(_) => Vec::new(),
            _ => {
                let model = self.reference.get();
                let integers_too = model.is_some_and(KernelReference::takes_negative_integers);
                buffers::signed_inputs(&self.keys.buffer, &kernel, integers_too)
            }
        };
        let mut task = Task::new(Work::Kernel(kernel), specs);
        // An expected file is the answer to one set of inputs.
        if matches!(reference, Reference::Expected(_)) || !unrecorded.is_empty() {
            task.input_sets = 1;
        }
        let value = |formula: &Option<Formula>| {
            let value = formula
                .as_ref()
                .map(|formula| formula.value(point))
                .transpose()?;
            ensure!(
                value.is_none_or(|value| value >= 0.0),
                "`items`, `operations` and `bytes` cannot be negative"
            );
            Ok(value)
        };
        Ok(Recipe {
            amount: Amount {
                items: value(&self.keys.items)?.map(|count| (count, "items".into())),
                operations: value(&self.keys.operations)?,
                bytes: value(&self.keys.bytes)?,
                ..Amount::default()
            },
            findings: findings
                .into_iter()
                .map(|finding| (WorkKind::Wgsl, finding))
                .collect(),
            signed_inputs,
            unrecorded,
            notes,
            ..Recipe::new(task, inputs, reference)
        })
    }

    fn variants(&self, point: &Point, task: &Task) -> Vec<Variant> {
        match &task.work {
            Work::Kernel(base) => variants::sweep(self, task, base, point),
            _ => Vec::new(),
        }
    }
}

impl KernelWorkload {
    /// A faulty shader is a broken finding and not an error, so that the run's other cases go on.
    fn kernel(&self, point: &Point) -> Result<(Kernel, Vec<Finding>)> {
        let wgsl = self
            .wgsl
            .as_ref()
            .map(|shader| shader.source_at(point))
            .transpose()?;
        let entries: Vec<_> = self
            .keys
            .pass
            .iter()
            .map(|pass| pass.entry.as_str())
            .collect();
        let report = self
            .wgsl
            .as_ref()
            .zip(wgsl.as_ref())
            .map(|(shader, source)| shader.inspect(&source.constants, Some(&entries)));
        let sound = report.as_ref().and_then(|report| report.as_ref().ok());
        let passes = self.keys.pass.iter().enumerate().map(|(index, pass)| {
            let declared = sound.map(|report| report.entry_points[index].workgroup_size);
            let block = pass.block.as_ref().or(self.keys.block.as_ref());
            let block = block
                .map(|sizes| extent("block", sizes, point))
                .transpose()?;
            Ok(Pass {
                entry: pass.entry.clone(),
                threads: extent("threads", &pass.threads, point)?,
                workgroup: declared.unwrap_or(DEFAULT_BLOCK),
                block: block.or(declared).unwrap_or(DEFAULT_BLOCK),
                shared_bytes: self.shared_bytes(pass, point)?,
            })
        });
        let kernel = Kernel {
            passes: passes.collect::<Result<_>>()?,
            buffers: buffers::at(&self.keys.buffer, self.wgsl.as_ref(), &self.files, point)?,
            runtime_checks: point.parsed_or("runtime-checks", AxisValue::Flag(true))?,
            cuda: self
                .cuda
                .as_ref()
                .map(|file| file.source_at(point))
                .transpose()?,
            wgsl,
        };
        let findings = match report {
            None => Vec::new(),
            Some(Err(detail)) => vec![Finding {
                name: shader::VALIDATION.into(),
                result: FindingResult::Broken,
                detail,
            }],
            Some(Ok(report)) => report
                .findings()
                .into_iter()
                .chain([bindings::check(&report, &kernel)])
                .collect(),
        };
        Ok((kernel, findings))
    }

    fn guesses_shared(&self, pass: &PassKeys) -> bool {
        let is_needed = self
            .cuda
            .as_ref()
            .is_some_and(|file| file.has_dynamic_shared_memory);
        is_needed && pass.shared.is_none() && self.keys.shared.is_none()
    }

    fn shared_bytes(&self, pass: &PassKeys, point: &Point) -> Result<u32> {
        let bytes = match pass.shared.as_ref().or(self.keys.shared.as_ref()) {
            Some(formula) => formula::round_up(formula.value(point)?),
            None if self.guesses_shared(pass) => DEFAULT_SHARED_BYTES.into(),
            None => 0.0,
        };
        ensure!(
            (0.0..=u32::MAX.into()).contains(&bytes),
            "`shared` is {bytes}, which is no number of bytes"
        );
        Ok(bytes as u32)
    }

    /// The model's inputs and outputs stand for the buffers', in order.
    fn reference_model(
        &self,
        name: &str,
        inputs: &[TensorSpec],
        outputs: &[&String],
        notes: &mut Vec<String>,
    ) -> Result<Reference> {
        let model = match self.reference.get() {
            Some(model) => model,
            None => {
                let model = KernelReference::read(&self.files.workload.resolve(name))?;
                self.reference.get_or_init(|| model)
            }
        };
        let (answers, count) = (model.output_count(), outputs.len());
        let unchecked = outputs.get(answers..).with_context(|| {
            format!("it has {answers} outputs, and the kernel has {count} output buffers")
        })?;
        notes.extend(
            unchecked.iter().map(|name| {
                format!("the reference has no output for `{name}`, so it is not checked")
            }),
        );
        model.for_buffers(inputs)
    }
}

fn extent(key: &str, sizes: &OneOrMany<Formula>, point: &Point) -> Result<[u32; 3]> {
    ensure!(
        (1..=3).contains(&sizes.0.len()),
        "`{key}` takes one size, or a list of up to three"
    );
    let mut extent = [1; 3];
    for (size, formula) in extent.iter_mut().zip(&sizes.0) {
        *size = u32::try_from(formula.count(point)?)
            .ok()
            .with_context(|| format!("`{key}` is above the limit of {}", u32::MAX))?;
    }
    Ok(extent)
}
