//! What the parameters and bodies of a CUDA file's kernels suggest.

use std::path::Path;

use anyhow::{Context, Result};
use benchlab_engine::DType;
use toml::Value;

use super::super::cuda::{CudaFile, STAND_IN_SIZE};
use super::super::outline::{Function, Outline, after, enclosed};
use super::super::tokens::is_name;
use super::sizes::{self, Sizes};
use super::{Access, Draft, quoted, storage};

const ROW_OF_THREADS: u32 = 256;
/// The first that a declaration mentions decides, so `long int` is 64 bits wide.
const TYPES: [(&[&str], DType); 13] = [
    (&["float"], DType::F32),
    (&["double"], DType::F64),
    (&["half", "__half"], DType::F16),
    (&["__nv_bfloat16", "nv_bfloat16"], DType::Bf16),
    (&["size_t", "uint64_t", "ulong"], DType::U64),
    (&["long", "int64_t", "ptrdiff_t"], DType::I64),
    (&["uint16_t", "ushort"], DType::U16),
    (&["short", "int16_t"], DType::I16),
    (&["uint8_t", "uchar"], DType::U8),
    (&["char", "int8_t"], DType::I8),
    (&["bool"], DType::Bool),
    (&["uint32_t", "uint"], DType::U32),
    (&["int", "int32_t", "unsigned"], DType::I32),
];
const UNSIGNED: [(DType, DType); 4] = [
    (DType::I8, DType::U8),
    (DType::I16, DType::U16),
    (DType::I32, DType::U32),
    (DType::I64, DType::U64),
];

struct Parameter<'a> {
    name: &'a str,
    /// The tokens before its name.
    kind: &'a [&'a str],
    is_pointer: bool,
}

/// Of the first kernel, and of any others with the same parameters, since all passes share theirs.
pub(super) fn read(path: &Path, workload: &str) -> Result<Draft> {
    let file = CudaFile::read(path, &[])?;
    let outline = Outline::of(&file.source);
    let mut kernels = outline.kernels();
    let missing = || format!("{} has no __global__ function", path.display());
    let declared = kernels.first().with_context(missing)?.parameters.clone();
    kernels.retain(|kernel| kernel.parameters == declared);
    let parameters: Vec<_> = declared
        .iter()
        .map(|tokens| Parameter::read(tokens))
        .collect();
    let body: Vec<_> = kernels
        .iter()
        .flat_map(|kernel| kernel.body)
        .copied()
        .collect();

    let mut numbers = Vec::new();
    let uniform =
        |one: &Parameter<'_>| (!one.is_pointer).then(|| one.uniform(&outline, &mut numbers));
    let uniforms: Vec<_> = parameters.iter().map(uniform).collect();
    let reads_y = |three: &[&str]| matches!(three, ["threadIdx" | "blockIdx", ".", "y"]);
    let is_two_dimensional = body.windows(3).any(reads_y);
    let sizes = Sizes::guess(&outline.tokens, &numbers, is_two_dimensional);
    let side = if is_two_dimensional {
        STAND_IN_SIZE
    } else {
        ROW_OF_THREADS
    };
    let block = block(&outline, is_two_dimensional, side);

    let mut accesses: Vec<_> = parameters.iter().map(|one| one.access(&body)).collect();
    // It may be written through another name, which does not show here.
    if !accesses
        .iter()
        .any(|access| access.writes || access.is_atomic)
        && let Some(last) = parameters.iter().rposition(Parameter::is_writable)
    {
        accesses[last].writes = true;
    }
    let pass = |kernel: &Function<'_>| {
        let (entry, threads) = (entry(kernel, side), sizes.threads(is_two_dimensional));
        let mut keys = format!(
            "entry = {}\nthreads = {threads}\nblock = {block}",
            quoted(&entry)
        );
        if file.has_dynamic_shared_memory {
            keys += "\n# shared = 1024   # the bytes of `extern __shared__` memory that your launch gives";
        }
        keys
    };
    let buffer = |((one, uniform), access): ((&Parameter<'_>, Option<String>), Access)| {
        let (dtype, lanes) = element(&outline, one.kind).unwrap_or((DType::F32, 1));
        let shape = (dtype, sizes.length(0, lanes));
        let contents =
            uniform.unwrap_or_else(|| storage(workload, one.name, shape, access, &sizes));
        format!("name = {}\n{contents}", quoted(one.name))
    };
    let defines = outline.missing_defines().into_iter();
    Ok(Draft {
        axes: defines.map(|name| (name.to_owned(), side.into())).collect(),
        passes: kernels.iter().map(pass).collect(),
        buffers: parameters
            .iter()
            .zip(uniforms)
            .zip(accesses)
            .map(buffer)
            .collect(),
        sizes,
    })
}

/// A template gets `float` for each type and the block's side for each size.
fn entry(kernel: &Function<'_>, side: u32) -> String {
    let open = kernel
        .template
        .iter()
        .take_while(|tokens| !tokens.contains(&"="));
    let arguments = open.map(|tokens| match tokens {
        ["typename" | "class", ..] => "float".to_owned(),
        _ if tokens.contains(&"bool") => "false".to_owned(),
        _ => side.to_string(),
    });
    match kernel.template.is_empty() {
        true => kernel.name.clone(),
        false => format!(
            "{}<{}>",
            kernel.name,
            arguments.collect::<Vec<_>>().join(", ")
        ),
    }
}

/// An array in shared memory most often has an element for each thread of the block.
fn block(outline: &Outline<'_>, is_two_dimensional: bool, side: u32) -> Value {
    let longest = if is_two_dimensional { 32 } else { 1024 };
    let size_of = |declaration: &[&str]| {
        let [size, "]", ..] = *after(declaration, "[")? else {
            return None;
        };
        if outline.missing_defines().contains(&size) {
            return Some(size.into());
        }
        let number = outline
            .meaning(size)
            .map_or(size.to_owned(), |tokens| tokens.concat());
        let number: i64 = number.parse().ok()?;
        (longest / 16..=longest)
            .contains(&number)
            .then(|| number.into())
    };
    let side: Value = outline
        .shared_declarations()
        .find_map(size_of)
        .unwrap_or(side.into());
    match is_two_dimensional {
        true => vec![side; 2].into(),
        false => side,
    }
}

/// The type of each lane and their number, so four floats for `float4`.
fn element(outline: &Outline<'_>, kind: &[&str]) -> Option<(DType, usize)> {
    let mut words = kind.to_vec();
    words.extend(
        kind.iter()
            .filter_map(|word| outline.meaning(word))
            .flatten(),
    );
    let lanes_as = |name: &str| {
        words
            .iter()
            .find_map(|word| match word.strip_prefix(name)? {
                "" => Some(1),
                lanes => lanes.parse().ok().filter(|lanes| (2..=4).contains(lanes)),
            })
    };
    let (dtype, lanes) = TYPES
        .iter()
        .find_map(|(names, dtype)| Some((*dtype, names.iter().find_map(|name| lanes_as(name))?)))?;
    let unsigned = UNSIGNED
        .iter()
        .find(|(signed, _)| *signed == dtype && words.contains(&"unsigned"));
    Some((unsigned.map_or(dtype, |(_, unsigned)| *unsigned), lanes))
}

impl<'a> Parameter<'a> {
    fn read(tokens: &'a [&'a str]) -> Self {
        let end = tokens.iter().position(|token| matches!(*token, "=" | "["));
        let named = &tokens[..end.unwrap_or(tokens.len())];
        let (name, kind) = named.split_last().unwrap_or((&"", &[]));
        Self {
            name,
            kind,
            is_pointer: tokens.contains(&"*") || tokens.contains(&"["),
        }
    }

    fn is_writable(&self) -> bool {
        let mut pointee = self.kind.iter().take_while(|token| **token != "*");
        self.is_pointer && !pointee.any(|token| *token == "const")
    }

    /// The keys of a parameter that is passed by value. Adds the name of each whole number to `numbers`.
    fn uniform(&self, outline: &Outline<'_>, numbers: &mut Vec<String>) -> String {
        let mut guess = |name: &str, dtype: DType| match dtype {
            DType::Bool => 0.into(),
            _ => {
                numbers.extend((!dtype.is_float()).then(|| name.to_owned()));
                sizes::uniform(name, dtype.is_float())
            }
        };
        if let Some(fields) = self.kind.iter().find_map(|word| outline.fields(word)) {
            let mut table = toml::Table::new();
            for tokens in fields {
                let (dtype, _) = element(outline, tokens).unwrap_or((DType::I32, 1));
                for name in tokens.split(|token| *token == ",").filter_map(<[_]>::last) {
                    table.insert((*name).to_owned(), guess(name, dtype));
                }
            }
            return format!("uniform = {}", Value::Table(table));
        }
        let (dtype, lanes) = element(outline, self.kind).unwrap_or((DType::F32, 1));
        let value = match lanes {
            1 => guess(self.name, dtype),
            _ => Value::Array((0..lanes).map(|_| guess(self.name, dtype)).collect()),
        };
        format!("dtype = \"{dtype}\"\nuniform = {value}")
    }

    fn access(&self, body: &[&str]) -> Access {
        let mut access = Access {
            reads: false,
            writes: false,
            is_atomic: false,
        };
        let places =
            (0..body.len()).filter(|&place| body[place] == self.name && self.is_writable());
        for place in places {
            let (before, mut rest) = (&body[..place], &body[place + 1..]);
            let mut openers = before
                .iter()
                .rev()
                .filter(|token| !matches!(**token, "(" | "&"));
            access.is_atomic |= openers
                .next()
                .is_some_and(|call| call.starts_with("atomic"));
            match (before.last(), rest.first()) {
                (_, Some(&"[")) => {
                    rest = rest
                        .get(enclosed(rest, "[", "]").len() + 2..)
                        .unwrap_or_default()
                }
                (Some(&"*"), _) => {}
                // The pointer itself is moved or handed on.
                _ => continue,
            }
            if let [".", field, tail @ ..] = rest
                && is_name(field)
            {
                rest = tail;
            }
            match rest {
                ["=", next, ..] if *next != "=" => access.writes = true,
                ["+" | "-" | "*" | "/" | "|" | "&" | "^", "=", ..] | ["+", "+", ..] => {
                    (access.reads, access.writes) = (true, true);
                }
                _ => access.reads = true,
            }
        }
        access
    }
}
