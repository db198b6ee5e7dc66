//! The program for a user's own kernel, or a probe.

use std::fmt::Write;
use std::sync::Arc;

use benchlab_engine::kernel::{self, Header, Kernel, Role};
use benchlab_engine::{EngineError, Result};

use crate::Target;
use crate::program::{Argument, Author, Contents, Launch, Program, Source, Variant};

pub(crate) fn program(kernel: &Kernel, target: Target) -> Result<Program> {
    let source = Arc::new(source(kernel)?);
    let mut program = Program {
        guarded: true,
        ..Program::default()
    };
    let arguments: Vec<_> = kernel
        .buffers
        .iter()
        .map(|buffer| add_argument(&mut program, buffer))
        .collect();
    for (index, pass) in kernel.passes.iter().enumerate() {
        if pass.block.contains(&0) || pass.threads.contains(&0) {
            return Err(EngineError::invalid(format!(
                "{}: `{}` has threads {:?} in blocks of {:?}; no size may be zero",
                source.name, pass.entry, pass.threads, pass.block
            )));
        }
        if pass.shared_bytes as usize > target.shared_bytes {
            return Err(EngineError::unsupported(format!(
                "{}: `shared` is {} bytes, and this device gives a block {}",
                pass.entry, pass.shared_bytes, target.shared_bytes
            )));
        }
        program.launches.push(Launch {
            name: pass.entry.clone(),
            operation: "kernel".to_owned(),
            variants: vec![Variant {
                source: source.clone(),
                entry: index,
                grid: pass.groups(pass.block),
                block: pass.block,
                shared_bytes: pass.shared_bytes,
            }],
            arguments: arguments.clone(),
            after: index.checked_sub(1).into_iter().collect(),
        });
    }
    Ok(program)
}

/// The constants go in the text: as options they would also apply to NVRTC's own header, where a
/// name such as `T` is taken.
pub(crate) fn source(kernel: &Kernel) -> Result<Source> {
    let file = kernel.cuda.as_ref();
    let file = file.ok_or_else(|| EngineError::unsupported("the workload has no CUDA source"))?;
    let invalid = |problem: String| EngineError::invalid(format!("{}: {problem}", file.name));
    if file.texts().any(|text| text.contains('\0')) {
        return Err(invalid(
            "it or a header holds a zero byte; save it as UTF-8".to_owned(),
        ));
    }
    let mut text = String::new();
    for (name, &value) in &file.constants {
        let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        if !name.chars().all(is_word) || !(value as f32).is_finite() {
            return Err(invalid(format!(
                "`{name} = {value}` cannot be a define; give a C name and a finite number"
            )));
        }
        let _ = writeln!(text, "#define {name} {}", literal(value));
    }
    let header = |(index, header): (_, &Header)| {
        (
            Header::included_as(index),
            named(&header.name, &header.text),
        )
    };
    Ok(Source {
        name: file.name.clone(),
        text: text + &named(&file.name, &file.text),
        headers: file.headers.iter().enumerate().map(header).collect(),
        entries: kernel
            .passes
            .iter()
            .map(|pass| pass.entry.clone())
            .collect(),
        author: Author::User,
    })
}

/// So that errors give the user's own file and line.
fn named(name: &str, text: &str) -> String {
    let name = name.replace('\\', "/").replace(['"', '\n'], "_");
    // The compiler skips a byte-order mark only at the very start.
    let text = text.trim_start_matches('\u{feff}');
    format!("#line 1 \"{name}\"\n{text}")
}

/// A fraction is a `float`, like a WGSL override; a `double` would drag its whole expression along.
fn literal(value: f64) -> String {
    match value == value as i64 as f64 {
        true => format!("{}", value as i64),
        false => format!("{:e}f", value as f32),
    }
}

fn add_argument(program: &mut Program, buffer: &kernel::Buffer) -> Argument {
    let spec = &buffer.spec;
    let contents = match &buffer.role {
        Role::Uniform(bytes) => return Argument::value(&spec.name, bytes),
        Role::Scratch => Contents::Scratch,
        // Never mapped: we cannot know how often the kernel reads it, or that it needs no atomics.
        Role::Input | Role::Output | Role::InPlace => Contents::Exchanged { mapped: false },
    };
    let index = program.add_buffer(&spec.name, spec.byte_len(), contents);
    if buffer.role.is_input() {
        program.inputs.push(index);
    }
    if buffer.role.is_output() {
        program.outputs.push((spec.clone(), index));
    }
    Argument::whole(index)
}
