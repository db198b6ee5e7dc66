//! What a launch must satisfy, checked here because the driver would only say "invalid value",
//! or would read past the arguments.

use benchlab_engine::{EngineError, Result};

use crate::compiler::Entry;
use crate::program::{Argument, Launch, Program, Variant};

const LARGEST_BLOCK: [u32; 3] = [1024, 1024, 64];
const MOST_THREADS: u64 = 1024;
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const POINTER_BYTES: usize = 8;

/// WGSL rounds a uniform struct up to this, so its bytes may run past the C++ struct's end.
const UNIFORM_ALIGNMENT: usize = 16;

pub(crate) fn check_shape(launch: &Launch, variant: &Variant) -> Result<()> {
    let exceeds = |sizes: [u32; 3], limits: [u32; 3]| (0..3).any(|axis| sizes[axis] > limits[axis]);
    let Variant { grid, block, .. } = *variant;
    if exceeds(block, LARGEST_BLOCK) || variant.threads() > MOST_THREADS {
        return Err(EngineError::unsupported(format!(
            "{}: a block of {block:?} is beyond CUDA's {LARGEST_BLOCK:?} and {MOST_THREADS} \
             threads in all",
            launch.name
        )));
    }
    if exceeds(grid, LARGEST_GRID) {
        return Err(EngineError::unsupported(format!(
            "{}: a grid of {grid:?} blocks is beyond CUDA's {LARGEST_GRID:?}",
            launch.name
        )));
    }
    Ok(())
}

pub(crate) fn check_arguments<'a>(
    program: &'a Program,
    launch: &'a Launch,
    variant: &Variant,
    entry: &Entry,
) -> Result<()> {
    let name = |argument: &'a Argument| match argument {
        Argument::Buffer { buffer, .. } => program.buffers[*buffer].name.as_str(),
        Argument::Value { name, .. } => name,
    };
    let refuse = |problem: String| {
        let source = &variant.source;
        let kernel = &source.entries[variant.entry];
        EngineError::invalid(format!("{}: `{kernel}` {problem}", source.name))
    };
    if entry.needs_dynamic_shared && variant.shared_bytes == 0 {
        return Err(refuse(
            "uses an `extern __shared__` array, which would have no room; give `shared` its bytes"
                .to_owned(),
        ));
    }
    if entry.parameter_bytes.len() != launch.arguments.len() {
        let names: Vec<_> = launch.arguments.iter().map(name).collect();
        return Err(refuse(format!(
            "takes {} parameters, but the workload gives {}: {}. Every kernel takes every buffer, \
             in order",
            entry.parameter_bytes.len(),
            names.len(),
            names.join(", ")
        )));
    }
    for (index, (argument, &size)) in launch
        .arguments
        .iter()
        .zip(&entry.parameter_bytes)
        .enumerate()
    {
        let given = match argument {
            Argument::Buffer { .. } if size != POINTER_BYTES => "a pointer".to_owned(),
            Argument::Value { bytes, .. } if !fits(bytes, size) => {
                format!("{} bytes, passed by value", bytes.len())
            }
            _ => continue,
        };
        return Err(refuse(format!(
            "takes {size} bytes as parameter {}, but `{}` is {given}",
            index + 1,
            name(argument)
        )));
    }
    Ok(())
}

fn fits(bytes: &[u8], size: usize) -> bool {
    let is_padding =
        |tail: &[u8]| tail.len() < UNIFORM_ALIGNMENT && tail.iter().all(|&byte| byte == 0);
    bytes.get(size..).is_some_and(is_padding)
}
