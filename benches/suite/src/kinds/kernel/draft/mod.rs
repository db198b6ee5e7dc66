//! A first workload file, written from a kernel's source.

mod cuda;
mod sizes;
mod wgsl;

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use benchlab_engine::DType;
use toml::Value;

use crate::Workload;
use sizes::Sizes;

/// What a source in either language suggests.
struct Draft {
    sizes: Sizes,
    axes: Vec<(String, f64)>,
    /// The keys of each `[[pass]]`, and of each `[[buffer]]`.
    passes: Vec<String>,
    buffers: Vec<String>,
}

/// How a kernel uses a buffer.
#[derive(Clone, Copy)]
struct Access {
    reads: bool,
    writes: bool,
    is_atomic: bool,
}

/// `language` is the key that names the file, `wgsl` or `cuda`, and `written` is its value.
pub fn draft(path: &Path, language: &str, written: &str) -> Result<String> {
    let name = Workload::name_for(path, Path::new(""))?;
    let draft = match language {
        "wgsl" => wgsl::read(path, &name)?,
        _ => cuda::read(path, &name)?,
    };
    let mut text =
        String::from("# Drafted from the kernel. Sizes and uniforms are guesses: check them.\n");
    writeln!(text, "name = {}\nkind = \"kernel\"", quoted(&name))?;
    writeln!(text, "{language} = {}", quoted(written))?;
    if draft.sizes.may_reduce {
        text += "sweep = []   # delete this if the outputs are the same at any workgroup size\n";
    }
    writeln!(text, "\n[axes]\nn = [{}]", draft.sizes.n)?;
    for (axis, value) in &draft.axes {
        writeln!(text, "{} = [{value}]", quoted(axis))?;
    }
    for (table, entries) in [("pass", &draft.passes), ("buffer", &draft.buffers)] {
        for keys in entries {
            writeln!(text, "\n[[{table}]]\n{}", keys.trim_end())?;
        }
    }
    Ok(text)
}

/// The keys of a buffer that is no uniform, after its name and place.
fn storage(
    workload: &str,
    name: &str,
    (dtype, len): (DType, Value),
    access: Access,
    sizes: &Sizes,
) -> String {
    let mut keys = format!("dtype = \"{dtype}\"\nlen = {len}\n");
    if access.is_atomic {
        keys += "fill = \"zeros\"\n";
    } else if access.reads || !access.writes {
        keys += "fill = \"uniform\"\n";
    } else if sizes.outputs_may_be_shorter {
        keys += "fill = \"zeros\"   # delete this once `len` is just what the kernel writes\n";
    }
    if access.writes || access.is_atomic {
        let file = quoted(&format!("{workload}-{name}.npy"));
        keys += &format!(
            "output = true\n# expect = {file}   # from NumPy, or from `benchlab verify --save-expected`\n"
        );
    }
    keys
}

fn quoted(text: &str) -> Value {
    Value::from(text)
}
