//! What a shader's entry points and bindings suggest.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow};
use benchlab_engine::DType;
use naga::valid::GlobalUse;
use naga::{ArraySize, Handle, Module, ScalarKind, Type, TypeInner};
use toml::Value;

use super::super::shader::{Binding, EntryPoint, Shader};
use super::super::tokens::{Language, words};
use super::sizes::{self, Sizes};
use super::{Access, Draft, quoted, storage};

pub(super) fn read(path: &Path, workload: &str) -> Result<Draft> {
    let shader = Shader::read(path)?;
    let stand_ins = || shader.stand_in_overrides();
    let constants: BTreeMap<_, _> = stand_ins().map(|(_, key, value)| (key, value)).collect();
    let report = shader
        .inspect(&constants, None)
        .map_err(|error| anyhow!(error))?;
    let used = || {
        report
            .bindings
            .iter()
            .filter(|declared| !declared.usage.is_empty())
    };

    let mut numbers = Vec::new();
    let uniform = |declared: &Binding| {
        let (module, ty) = shader.uniform_at((declared.group, declared.binding))?;
        Some(guess(module, ty, &declared.name, &mut numbers))
    };
    let uniforms: Vec<_> = used().map(uniform).collect();
    let tokens = words(shader.text(), Language::Wgsl);
    let reads_y = |entry: &EntryPoint| {
        let mut builtins = tokens
            .windows(4)
            .filter(|four| four[..2] == ["global_invocation_id", ")"]);
        let has_y = |four: &[&str]| tokens.windows(3).any(|three| three == [four[2], ".", "y"]);
        entry.workgroup_size[1] > 1 || builtins.any(has_y)
    };
    let sizes = Sizes::guess(&tokens, &numbers, report.entry_points.iter().any(reads_y));

    let pass = |entry: &EntryPoint| {
        format!(
            "entry = {}\nthreads = {}",
            quoted(&entry.name),
            sizes.threads(reads_y(entry))
        )
    };
    let buffer = |(declared, uniform): (&Binding, Option<Value>)| {
        let Binding {
            name,
            group,
            binding,
            usage,
            ..
        } = declared;
        let dtype = declared.dtype.unwrap_or(DType::U32);
        let elements = |bytes: u32| (bytes as usize).div_ceil(dtype.size());
        let len = match declared.open_array {
            Some((start, stride)) => sizes.length(elements(start), elements(stride)),
            None => Value::Integer(elements(declared.least_bytes) as i64),
        };
        let access = Access {
            reads: usage.contains(GlobalUse::READ),
            writes: usage.contains(GlobalUse::WRITE),
            is_atomic: usage.contains(GlobalUse::ATOMIC),
        };
        let contents = match uniform {
            Some(value) => format!("uniform = {value}"),
            None => storage(workload, name, (dtype, len), access, &sizes),
        };
        format!(
            "name = {}\ngroup = {group}\nbinding = {binding}\n{contents}",
            quoted(name)
        )
    };
    Ok(Draft {
        axes: stand_ins()
            .map(|(name, _, value)| (name.to_owned(), value))
            .collect(),
        passes: report.entry_points.iter().map(pass).collect(),
        buffers: used().zip(uniforms).map(buffer).collect(),
        sizes,
    })
}

/// Adds the name of each whole number to `numbers`.
fn guess(module: &Module, ty: Handle<Type>, name: &str, numbers: &mut Vec<String>) -> Value {
    let mut scalar_guess = |kind| {
        let is_float = kind == ScalarKind::Float;
        numbers.extend((!is_float).then(|| name.to_owned()));
        sizes::uniform(name, is_float)
    };
    match &module.types[ty].inner {
        TypeInner::Scalar(scalar) => scalar_guess(scalar.kind),
        TypeInner::Vector { size, scalar } => Value::Array(
            (0..*size as usize)
                .map(|_| scalar_guess(scalar.kind))
                .collect(),
        ),
        TypeInner::Matrix { columns, rows, .. } => {
            vec![vec![1.0; *rows as usize]; *columns as usize].into()
        }
        TypeInner::Array {
            base,
            size: ArraySize::Constant(count),
            ..
        } => vec![guess(module, *base, name, numbers); count.get() as usize].into(),
        TypeInner::Struct { members, .. } => {
            let field = |member: &naga::StructMember| {
                let name = member.name.clone().unwrap_or_default();
                let value = guess(module, member.ty, &name, numbers);
                (name, value)
            };
            Value::Table(members.iter().map(field).collect())
        }
        _ => 0.into(),
    }
}
