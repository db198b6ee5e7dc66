//! The contents of a job's inputs, which differ from one data set to the next.

use anyhow::{Context, Result, ensure};
use benchlab_datasets::fill::Fill;
use benchlab_datasets::tensor_file;
use benchlab_engine::{DType, Instance, Tensor, TensorView};
use twox_hash::XxHash3_64;

use crate::plan::{Input, Job};

/// Puts data set `data` into the instance's buffers of set `set`.
pub fn load(job: &Job, data: usize, instance: &mut dyn Instance, set: usize) -> Result<()> {
    (0..job.recipe.inputs.len())
        .try_for_each(|index| write(job, data, index, instance.input_mut(set, index)))
}

pub fn tensors(job: &Job, data: usize) -> Result<Vec<Tensor>> {
    let tensor = |(index, spec): (usize, &benchlab_engine::TensorSpec)| {
        let mut tensor = Tensor::zeroed(spec.clone());
        write(job, data, index, &mut tensor.bytes).map(|()| tensor)
    };
    job.recipe
        .task
        .inputs
        .iter()
        .enumerate()
        .map(tensor)
        .collect()
}

/// Whether the data sets differ at all.
pub(crate) fn vary(job: &Job) -> bool {
    let varies = |(input, spec): (&Input, &benchlab_engine::TensorSpec)| match input {
        Input::Fill(Fill::Uniform { low, high }) => low < high && spec.elements() > 0,
        Input::Fill(Fill::Constant(_)) => false,
        Input::Files(files) => files.iter().any(|file| file.sha256 != files[0].sha256),
    };
    let task = &job.recipe.task;
    task.input_sets > 1 && job.recipe.inputs.iter().zip(&task.inputs).any(varies)
}

fn write(job: &Job, data: usize, index: usize, bytes: &mut [u8]) -> Result<()> {
    let spec = &job.recipe.task.inputs[index];
    ensure!(
        bytes.len() == spec.byte_len(),
        "the engine gave {} bytes for input {spec}",
        bytes.len()
    );
    match &job.recipe.inputs[index] {
        Input::Fill(fill) => {
            let place = [data as u64, index as u64].map(u64::to_le_bytes);
            let seed = XxHash3_64::oneshot_with_seed(job.input_seed, place.as_flattened());
            let is_signed =
                data == job.recipe.task.input_sets && job.recipe.signed_inputs.contains(&index);
            let fill = match *fill {
                Fill::Uniform { high, .. } if is_signed => Fill::Uniform { low: -high, high },
                fill => fill,
            };
            fill.write(spec.dtype, seed, bytes);
        }
        Input::Files(files) => {
            let file = data.checked_rem(files.len()).map(|turn| &files[turn]);
            let path = &file
                .with_context(|| format!("input {spec} has no file"))?
                .path;
            let tensor = tensor_file::read(path)?;
            ensure!(
                tensor.spec.elements() == spec.elements(),
                "{} has shape {:?}, but the input is {spec}",
                path.display(),
                tensor.spec.shape
            );
            copy_as(spec.dtype, tensor.view(), bytes);
        }
    }
    Ok(())
}

/// With no copy on the way, which would count toward the engine's peak memory.
pub(crate) fn copy_as(dtype: DType, source: TensorView<'_>, bytes: &mut [u8]) {
    if source.spec.dtype == dtype {
        return bytes.copy_from_slice(source.bytes);
    }
    for (element, value) in bytes.chunks_exact_mut(dtype.size()).zip(source.values()) {
        dtype.write(value, element);
    }
}
