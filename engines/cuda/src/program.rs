//! A task as buffers and kernel launches: plain data, made without a device.

use std::ops::Range;
use std::sync::Arc;

use benchlab_engine::{AlignedBytes, TensorSpec};
use serde::Serialize;

#[derive(Debug, Default)]
pub(crate) struct Program {
    pub(crate) buffers: Vec<Buffer>,
    /// The buffer of each of the task's inputs.
    pub(crate) inputs: Vec<usize>,
    /// Each output with its buffer. A buffer that is an input too is computed in place.
    pub(crate) outputs: Vec<(TensorSpec, usize)>,
    /// Run once, in order, while loading.
    pub(crate) setup: Vec<Launch>,
    pub(crate) launches: Vec<Launch>,
    /// If there are any, they do the work of `launches` in a call from the host, so that one
    /// piece travels while another is computed.
    pub(crate) pieces: Vec<Piece>,
    /// Whether buffers get guard zones, which catch writes out of bounds.
    pub(crate) guarded: bool,
    /// Whether every kernel calls `await_inputs`, and so may start before those it follows end.
    pub(crate) awaits_inputs: bool,
}

#[derive(Debug)]
pub(crate) struct Buffer {
    pub(crate) name: String,
    pub(crate) len: usize,
    pub(crate) contents: Contents,
}

#[derive(Debug)]
pub(crate) enum Contents {
    /// An input or an output. In a call from the host, kernels reach a mapped one across the bus,
    /// which for a few bytes is quicker than a copy.
    Exchanged {
        mapped: bool,
    },
    Constant(Arc<AlignedBytes>),
    /// Written before it is read, in every call.
    Intermediate,
    /// Zeroed before each call.
    Scratch,
    /// Zeroed once, before the set-up, and then left to the kernels.
    Persistent,
}

#[derive(Clone, Debug)]
pub(crate) struct Launch {
    pub(crate) name: String,
    pub(crate) operation: String,
    /// Ways to compute the very same bytes, the likeliest to be fastest first.
    pub(crate) variants: Vec<Variant>,
    pub(crate) arguments: Vec<Argument>,
    /// Earlier launches that must have ended.
    pub(crate) after: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub(crate) source: Arc<Source>,
    /// Its place in the source's `entries`.
    pub(crate) entry: usize,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u32,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    /// A user's own, each with the name by which it is included.
    pub(crate) headers: Vec<(String, String)>,
    /// The kernels to launch, as C++ names them: `scale`, `sums::reduce<256>`.
    pub(crate) entries: Vec<String>,
    pub(crate) author: Author,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum Author {
    /// It may include the files in `kernels`, and an error in it is our bug.
    Engine,
    /// It may include the CUDA and C headers, and an error in it makes the task invalid.
    User,
}

#[derive(Clone, Debug)]
pub(crate) enum Argument {
    /// A pointer, `offset` bytes into a buffer.
    Buffer {
        buffer: usize,
        offset: usize,
    },
    Value {
        name: String,
        bytes: Vec<u8>,
    },
}

#[derive(Debug)]
pub(crate) struct Piece {
    pub(crate) launch: Launch,
    /// The bytes that it reads of each input and writes of each output, by buffer.
    pub(crate) ranges: Vec<(usize, Range<usize>)>,
}

impl Program {
    pub(crate) fn add_buffer(&mut self, name: &str, len: usize, contents: Contents) -> usize {
        self.buffers.push(Buffer {
            name: name.to_owned(),
            len,
            contents,
        });
        self.buffers.len() - 1
    }

    pub(crate) fn is_output(&self, buffer: usize) -> bool {
        self.outputs.iter().any(|output| output.1 == buffer)
    }

    pub(crate) fn is_mapped(&self, buffer: usize) -> bool {
        let contents = &self.buffers[buffer].contents;
        matches!(contents, Contents::Exchanged { mapped: true })
    }

    /// Set-up, launches and pieces.
    pub(crate) fn every_launch(&self) -> impl Iterator<Item = &Launch> {
        let pieces = self.pieces.iter().map(|piece| &piece.launch);
        self.setup.iter().chain(&self.launches).chain(pieces)
    }
}

impl Launch {
    /// Counts round again past the last.
    pub(crate) fn variant(&self, index: usize) -> &Variant {
        &self.variants[index % self.variants.len()]
    }

    pub(crate) fn buffers(&self) -> impl Iterator<Item = usize> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Buffer { buffer, .. } => Some(*buffer),
            Argument::Value { .. } => None,
        })
    }
}

impl Variant {
    /// One of our own kernels, over a row of blocks.
    pub(crate) fn linear(entry: &str, text: String, blocks: usize, threads: usize) -> Self {
        let source = Source {
            name: "generated.cu".to_owned(),
            text,
            headers: Vec::new(),
            entries: vec![entry.to_owned()],
            author: Author::Engine,
        };
        // Too many blocks stay too many, and are refused with every other launch limit.
        let blocks = u32::try_from(blocks).unwrap_or(u32::MAX);
        Self {
            source: Arc::new(source),
            entry: 0,
            grid: [blocks, 1, 1],
            block: [threads as u32, 1, 1],
            shared_bytes: 0,
        }
    }

    pub(crate) fn threads(&self) -> u64 {
        let sizes = self.block.map(u64::from);
        sizes.into_iter().fold(1, u64::saturating_mul)
    }
}

impl Argument {
    pub(crate) fn whole(buffer: usize) -> Self {
        Self::Buffer { buffer, offset: 0 }
    }

    pub(crate) fn value(name: &str, bytes: &[u8]) -> Self {
        Self::Value {
            name: name.to_owned(),
            bytes: bytes.to_vec(),
        }
    }
}
