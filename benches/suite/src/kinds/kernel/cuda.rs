//! A CUDA file with its own headers, and the defines that axes give it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use benchlab_engine::kernel::{Kernel, Source};
use benchlab_engine::{Task, Work};

use super::formula;
use super::headers::read_with_headers;
use super::outline::Outline;
use crate::point::Point;

/// Small enough for a square tile, and for a block of that many threads each way.
pub(super) const STAND_IN_SIZE: u32 = 16;

pub struct CudaFile {
    pub(super) source: Source,
    pub(super) has_dynamic_shared_memory: bool,
}

impl CudaFile {
    pub fn read(path: &Path, include_folders: &[PathBuf]) -> Result<Self> {
        let source = read_with_headers(path, include_folders)?;
        Ok(Self {
            has_dynamic_shared_memory: Outline::of(&source).has_dynamic_shared_memory(),
            source,
        })
    }

    /// A task that launches nothing, for an engine to compile, and what a reader must know of it.
    pub fn alone(&self) -> (Task, Vec<String>) {
        let (outline, mut source) = (Outline::of(&self.source), self.source.clone());
        let mut notes = Vec::new();
        for name in outline.missing_defines() {
            source
                .constants
                .insert(name.to_owned(), STAND_IN_SIZE.into());
            notes.push(format!("`{name}` was taken to be {STAND_IN_SIZE}"));
        }
        let templates = outline
            .kernels()
            .into_iter()
            .filter(|one| !one.template.is_empty());
        notes.extend(templates.map(|template| {
            format!("`{}` is a template, which is compiled in full only when a workload gives its arguments", template.name)
        }));
        let kernel = Kernel {
            wgsl: None,
            cuda: Some(source),
            buffers: Vec::new(),
            passes: Vec::new(),
            runtime_checks: true,
        };
        (Task::new(Work::Kernel(kernel), Vec::new()), notes)
    }

    /// Macros may declare kernels, so this asks only that the word occurs.
    pub fn has_kernel(&self) -> bool {
        let tokens = Outline::of(&self.source).tokens;
        tokens.iter().any(|token| token.contains("__global__"))
    }

    /// Only names in capitals become defines, since a define called `n` would rewrite a parameter too.
    pub(super) fn source_at(&self, point: &Point) -> Result<Source> {
        let is_between = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
        let words = self.source.texts().flat_map(|text| text.split(is_between));
        let is_define = |word: &&str| {
            point.values().contains_key(*word)
                && !word.contains(|letter: char| letter.is_ascii_lowercase())
        };
        let define = |name: &str| Ok((name.to_owned(), formula::axis(name, point)?));
        Ok(Source {
            constants: words.filter(is_define).map(define).collect::<Result<_>>()?,
            ..self.source.clone()
        })
    }
}
