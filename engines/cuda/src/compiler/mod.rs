//! From source to machine code for one architecture, in parallel and through the cache.

mod entry;
mod nvcc;
mod nvrtc;
mod search_path;
mod standard_headers;
mod user;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, anyhow};
use benchlab_engine::{EngineError, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::cache::Slot;
use crate::program::{Author, Source};
pub use entry::Entry;
use nvrtc::{Answer, Nvrtc, Request};

pub(crate) struct Compiler {
    nvrtc: Nvrtc,
    architecture: u32,
    headers: Vec<PathBuf>,
    /// The driver's major version, which no compiler's may exceed.
    newest: i32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Binary {
    #[serde(skip)]
    pub(crate) cubin: Vec<u8>,
    /// Its name and version.
    pub(crate) compiler: String,
    /// Every kernel in it.
    pub(crate) kernels: Vec<Entry>,
    /// The place in `kernels` of each of the source's entries.
    entries: Vec<usize>,
}

macro_rules! headers {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../kernels/", $name)))),*]
    };
}

const HEADERS: &[(&str, &str)] = headers![
    "intrinsics.cuh",
    "elements.cuh",
    "window.cuh",
    "map.cuh",
    "slide.cuh",
    "reduce.cuh",
    "product.cuh",
    "product_tiles.cuh",
    "product_sums.cuh",
    "product_output.cuh",
    "winograd.cuh"
];

/// NVRTC looks for headers beside this, and the cache would miss every edit to one found there. So
/// it names no real folder; `--no-source-include` would break the CUDA headers' own includes.
const PROGRAM_NAME: &str = "<no folder>/kernel.cu";

static HEADERS_HASH: LazyLock<String> = LazyLock::new(|| {
    let standard = standard_headers::ALL.iter().map(|header| &*header.1);
    let texts: Vec<_> = HEADERS
        .iter()
        .map(|header| header.1)
        .chain(standard)
        .collect();
    hex::encode(Sha256::digest(texts.concat()))
});

impl Compiler {
    /// The first NVRTC that knows the architecture. A driver refuses the code of a compiler whose
    /// major version is newer than its own.
    pub(crate) fn find(folders: &[PathBuf], architecture: u32, newest: i32) -> Result<Self> {
        let mut reason = None;
        for path in search_path::libraries(folders) {
            match open(&path, architecture, newest) {
                Ok(nvrtc) => {
                    return Ok(Self {
                        nvrtc,
                        architecture,
                        headers: search_path::headers(folders),
                        newest,
                    });
                }
                // A bare name that the system does not know is no news.
                Err(error) if !path.exists() && error.is::<libloading::Error>() => {}
                Err(error) => {
                    reason.get_or_insert(format!("cannot use {}: {error:#}", path.display()));
                }
            }
        }
        Err(EngineError::unavailable(
            reason.unwrap_or_else(|| "NVRTC, the CUDA compiler library, is missing".to_owned()),
            "run `benchlab setup cuda`, or `benchlab setup nvrtc` for the compiler alone",
        ))
    }

    pub(crate) fn version(&self) -> String {
        format!("{}.{}", self.nvrtc.version.0, self.nvrtc.version.1)
    }

    /// Changes whenever the same source might give other code.
    pub(crate) fn identity(&self) -> impl Serialize {
        (self.nvrtc.version, self.architecture, &*HEADERS_HASH)
    }

    /// Each distinct source once.
    pub(crate) fn build<'a>(
        &self,
        sources: impl IntoIterator<Item = &'a Arc<Source>>,
        cache: Option<&Path>,
    ) -> Result<HashMap<Arc<Source>, Binary>> {
        let distinct: HashSet<_> = sources.into_iter().collect();
        let build = |source: &Arc<Source>| {
            let binary = match cache {
                Some(folder) => self.cached(source, folder),
                None => self.compile(source),
            };
            Ok((source.clone(), binary?))
        };
        distinct.into_par_iter().map(build).collect()
    }

    pub(crate) fn compile(&self, source: &Source) -> Result<Binary> {
        if source.author == Author::User {
            return user::compile(self, source);
        }
        let answer = self.nvrtc.compile(&Request {
            name: PROGRAM_NAME,
            text: &source.text,
            headers: HEADERS,
            entries: &source.entries,
            options: &self.options(source.author),
        })?;
        Binary::new(answer, source, self.name())?.map_err(|log| {
            anyhow!(
                "a built-in kernel does not compile:\n{log}\n{}",
                source.text
            )
            .into()
        })
    }

    fn name(&self) -> String {
        format!("NVRTC {}", self.version())
    }

    fn cached(&self, source: &Source, folder: &Path) -> Result<Binary> {
        let key = (self.identity(), self.options(source.author), source);
        let slot = Slot::new(folder, &key, "kernels")?;
        if let Some((binary, cubin)) = slot.read() {
            return Ok(Binary { cubin, ..binary });
        }
        let binary = self.compile(source)?;
        slot.write(&binary, &binary.cubin)?;
        Ok(binary)
    }

    fn options(&self, author: Author) -> Vec<String> {
        let mut options = vec![
            format!("--gpu-architecture=sm_{}", self.architecture),
            "--std=c++17".to_owned(),
            "--ptxas-options=--verbose".to_owned(),
        ];
        // The driver's own cache would make a first use look faster than it is.
        if self.nvrtc.version >= (12, 9) {
            options.push("--no-cache".to_owned());
        }
        if author == Author::User {
            let option = |folder: &PathBuf| format!("--include-path={}", folder.display());
            options.extend(self.headers.iter().map(option));
        }
        options
    }
}

impl Binary {
    /// The inner error is the log of a compiler that rejected the source.
    fn new(answer: Answer, source: &Source, compiler: String) -> Result<Result<Self, String>> {
        let (cubin, kernels, symbols) = match answer {
            Answer::Rejected { log } => return Ok(Err(log)),
            Answer::Compiled {
                cubin,
                ptx,
                log,
                symbols,
            } => (cubin, entry::read(&ptx, &log), symbols),
        };
        let place = |symbol| kernels.iter().position(|kernel| &kernel.symbol == symbol);
        let entries = symbols.iter().zip(&source.entries).map(|(symbol, entry)| {
            place(symbol).ok_or_else(|| no_such_kernel(source, entry, &kernels))
        });
        Ok(Ok(Self {
            cubin,
            compiler,
            entries: entries.collect::<Result<_>>()?,
            kernels,
        }))
    }

    pub(crate) fn entry(&self, index: usize) -> &Entry {
        &self.kernels[self.entries[index]]
    }
}

fn open(path: &Path, architecture: u32, newest: i32) -> anyhow::Result<Nvrtc> {
    if let Some(builtins) = search_path::builtins(path) {
        nvrtc::open(&builtins).context("its builtins do not load")?;
    }
    let nvrtc = Nvrtc::load(path)?;
    let (major, minor) = nvrtc.version;
    anyhow::ensure!(
        major <= newest,
        "NVRTC {major}.{minor} is newer than the driver"
    );
    anyhow::ensure!(
        nvrtc.architectures.contains(&architecture),
        "NVRTC {major}.{minor} cannot compile for sm_{architecture}"
    );
    Ok(nvrtc)
}

fn no_such_kernel(source: &Source, entry: &str, kernels: &[Entry]) -> EngineError {
    let symbols: Vec<_> = kernels.iter().map(|kernel| &*kernel.symbol).collect();
    EngineError::invalid(format!(
        "{} has no single __global__ function `{entry}`; its kernels are [{}]. Name one as C++ \
         does, with its namespace and template arguments",
        source.name,
        symbols.join(", ")
    ))
}
