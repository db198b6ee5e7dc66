//! The toolkit's compiler, for a user's file that NVRTC cannot take, such as one with host code.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::nvrtc::Answer;
use super::search_path;
use crate::program::Source;

/// Starts the name of each variable that points at an entry.
const POINTER: &str = "benchlab_entry_";

pub(super) struct Nvcc {
    program: PathBuf,
    pub(super) version: String,
}

impl Nvcc {
    /// The first whose major version is no newer than `newest`, the driver's.
    pub(super) fn find(newest: i32) -> Option<Self> {
        search_path::nvcc().into_iter().find_map(|program| {
            let said = Command::new(&program).arg("--version").output().ok()?;
            let said = String::from_utf8_lossy(&said.stdout);
            let (version, _) = said.split_once("release ")?.1.split_once(',')?;
            let major: i32 = version.split('.').next()?.parse().ok()?;
            (major <= newest).then(|| Self {
                program,
                version: version.to_owned(),
            })
        })
    }

    /// Only the device's code is kept, so `main` never runs.
    pub(super) fn compile(&self, source: &Source, architecture: u32) -> Result<Answer> {
        let scratch = tempfile::tempdir().context("cannot make a scratch folder")?;
        let path = |name: &str| scratch.path().join(name);
        for (name, text) in &source.headers {
            fs::create_dir_all(path(name).with_file_name(""))?;
            fs::write(path(name), text)?;
        }
        // Taking an entry's address instantiates its template, and shows its mangled name.
        let mut text = format!("{}\n#line 1 \"entry\"\n", source.text);
        for (index, entry) in source.entries.iter().enumerate() {
            text += &format!("__device__ void *{POINTER}{index} = (void *){entry};\n");
        }
        fs::write(path("kernel.cu"), text)?;
        let output = Command::new(&self.program)
            .current_dir(&scratch)
            .arg(format!("--gpu-architecture=sm_{architecture}"))
            .args([
                "--cubin",
                "--keep",
                "--std=c++17",
                "--ptxas-options=--verbose",
            ])
            .arg("--expt-relaxed-constexpr")
            .args([
                "--include-path=.",
                "--output-file=kernel.cubin",
                "kernel.cu",
            ])
            .output()
            .with_context(|| format!("cannot run {}", self.program.display()))?;
        let log = [output.stdout, output.stderr].concat();
        let log = String::from_utf8_lossy(&log).trim_end().to_owned();
        if !output.status.success() {
            return Ok(Answer::Rejected { log });
        }
        let ptx = fs::read_to_string(path("kernel.ptx"))?;
        let symbol = |index| {
            let (_, rest) = ptx.split_once(&format!("{POINTER}{index} = "))?;
            Some(rest.split_once(';')?.0.to_owned())
        };
        Ok(Answer::Compiled {
            cubin: fs::read(path("kernel.cubin"))?,
            symbols: (0..source.entries.len())
                .map(|index| symbol(index).unwrap_or_default())
                .collect(),
            ptx,
            log,
        })
    }
}
