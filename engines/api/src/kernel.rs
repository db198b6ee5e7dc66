//! A user's own kernel: its sources, buffers and passes.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::TensorSpec;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub wgsl: Option<Source>,
    pub cuda: Option<Source>,
    /// In CUDA, these are every pass's arguments, in order.
    pub buffers: Vec<Buffer>,
    /// One call runs them all, in order.
    pub passes: Vec<Pass>,
    /// wgpu's bounds checks and loop guards.
    pub runtime_checks: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The file's name, for error messages.
    pub name: String,
    pub text: String,
    /// WGSL overrides, all of which the shader declares, or CUDA defines.
    pub constants: BTreeMap<String, f64>,
    /// The user's own files that a CUDA source includes, directly or not.
    pub headers: Vec<Header>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The file's name, for error messages. Sources know it by [`Header::included_as`].
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    pub spec: TensorSpec,
    pub group: u32,
    pub binding: u32,
    pub role: Role,
    /// What the shader's layout leaves between values. It may hold anything.
    pub padding: Vec<Gap>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// Its first occurrence.
    pub bytes: Range<usize>,
    /// The count and stride of each array that it lies in, from the innermost outward.
    pub repeats: Vec<(usize, usize)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Input,
    Output,
    /// Both input and output. Restored before each launch, off the device's clock.
    InPlace,
    /// Never leaves the device. Zeroed before each launch, off the device's clock.
    Scratch,
    /// Constant bytes, already laid out. CUDA takes them by value.
    Uniform(Vec<u8>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    pub entry: String,
    /// Rounded up to whole workgroups.
    pub threads: [u32; 3],
    /// As the WGSL entry point declares it, once overrides are applied.
    pub workgroup: [u32; 3],
    /// CUDA's block size.
    pub block: [u32; 3],
    /// The size of CUDA's `extern __shared__` array.
    pub shared_bytes: u32,
}

impl Source {
    /// With no constants and no headers.
    pub fn new(name: String, text: String) -> Self {
        Self {
            name,
            text,
            constants: BTreeMap::new(),
            headers: Vec::new(),
        }
    }

    /// Its own, and then that of each header.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let headers = self.headers.iter().map(|header| header.text.as_str());
        [self.text.as_str()].into_iter().chain(headers)
    }
}

impl Header {
    /// The name in every `#include` of the header at this place in a source's list.
    pub fn included_as(index: usize) -> String {
        format!("benchlab-headers/{index}.h")
    }
}

impl Gap {
    /// Writes zeros over each occurrence that `buffer` has.
    pub fn clear(&self, buffer: &mut [u8]) {
        self.clear_within(buffer, &self.repeats);
    }

    fn clear_within(&self, buffer: &mut [u8], repeats: &[(usize, usize)]) {
        if let [inner @ .., (count, stride)] = repeats {
            for start in (0..buffer.len()).step_by(*stride).take(*count) {
                self.clear_within(&mut buffer[start..], inner);
            }
        } else {
            let [start, end] = [self.bytes.start, self.bytes.end].map(|at| at.min(buffer.len()));
            buffer[start..end].fill(0);
        }
    }
}

impl Kernel {
    /// The task's inputs, in order.
    pub fn inputs(&self) -> impl Iterator<Item = &Buffer> {
        self.buffers.iter().filter(|buffer| buffer.role.is_input())
    }

    /// The instance's outputs, in order.
    pub fn outputs(&self) -> impl Iterator<Item = &Buffer> {
        self.buffers.iter().filter(|buffer| buffer.role.is_output())
    }
}

impl Role {
    pub fn is_input(&self) -> bool {
        matches!(self, Self::Input | Self::InPlace)
    }

    pub fn is_output(&self) -> bool {
        matches!(self, Self::Output | Self::InPlace)
    }
}

impl Pass {
    /// How many groups of `size` cover the threads.
    pub fn groups(&self, size: [u32; 3]) -> [u32; 3] {
        std::array::from_fn(|axis| self.threads[axis].div_ceil(size[axis]))
    }
}
