//! The archive's programs and libraries, and what they have found on this host.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result};
use benchlab_datasets::cache;
use benchlab_record::DeviceKind;
use tempfile::TempDir;

use crate::Arguments;

pub(crate) struct Kit<'a> {
    pub arguments: &'a Arguments,
    /// The unpacked archive.
    pub folder: PathBuf,
    /// Each engine's first device, or why it has none.
    pub engines: BTreeMap<String, Result<DeviceKind, String>>,
    scratch: TempDir,
}

impl<'a> Kit<'a> {
    /// The caches are new, so that nothing compiled or tuned by another version is measured.
    pub(crate) fn open(arguments: &'a Arguments) -> Result<Self> {
        let program = env::current_exe()?;
        let kit = Self {
            arguments,
            folder: program.parent().context("no folder")?.to_owned(),
            engines: BTreeMap::new(),
            scratch: tempfile::tempdir()?,
        };
        let carried = kit.folder.join("runtimes");
        for cache in ["cache", "simulated"] {
            link_all(&carried, &kit.scratch(cache)).with_context(|| {
                format!("{} is missing; unpack the whole archive", carried.display())
            })?;
        }
        // Whatever `benchlab setup` has fetched here is tried too. Most hosts have nothing.
        if let Ok(own) = cache::root() {
            let _ = link_all(&own.join("runtimes"), &kit.scratch("cache"));
        }
        Ok(kit)
    }

    pub(crate) fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// One of the archive's programs, or with an absolute path any other, in our environment.
    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(self.folder.join(program));
        command
            .env(cache::VARIABLE, self.scratch("cache"))
            .env("BENCHLAB_RUNNER", self.folder.join("benchlab-runner"))
            .env("BENCHLAB_SIMULATOR_FOLDER", self.scratch.path())
            // Without these, each process would wait for a network before it did without NVRTC's wheel.
            .envs([("PIP_NO_INDEX", "1"), ("UV_OFFLINE", "1")]);
        command
    }

    /// As [`Self::command`], with the simulator as its driver once the tests have built that.
    pub(crate) fn measuring(&self, program: &str) -> Command {
        let mut command = self.command(program);
        if let Some(simulator) = self.simulator() {
            // The real NVRTC must be out of sight, as the simulator has a compiler of its own.
            command.env(cache::VARIABLE, self.scratch("simulated"));
            command.env("LD_LIBRARY_PATH", simulator);
        }
        command
    }

    /// An error says why `engine` has no device worth checking.
    pub(crate) fn require(&self, engine: &str) -> Result<(), String> {
        match self.engines.get(engine) {
            _ if engine == "cuda" && self.simulator().is_some() => Ok(()),
            Some(Ok(DeviceKind::Software)) if !self.arguments.software => {
                Err(format!("{engine} has only a software device"))
            }
            Some(Ok(_)) => Ok(()),
            Some(Err(reason)) => Err(format!("{engine}: {reason}")),
            None => Err(format!("{engine} was not found")),
        }
    }

    pub(crate) fn has_gpu(&self, engine: &str) -> bool {
        self.engines.get(engine) == Some(&Ok(DeviceKind::Gpu))
    }

    fn simulator(&self) -> Option<PathBuf> {
        let built = fs::read_dir(self.scratch.path()).ok()?;
        let mut folders = built.flatten().map(|entry| entry.path());
        folders.find(|folder| folder.join("libcuda.so.1").exists())
    }
}

/// Makes each runtime in `from` one of `cache`, unless that has its like.
fn link_all(from: &Path, cache: &Path) -> io::Result<()> {
    fs::create_dir_all(cache.join("runtimes"))?;
    for runtime in fs::read_dir(from)? {
        let runtime = runtime?;
        let link = cache.join("runtimes").join(runtime.file_name());
        if !link.exists() {
            #[cfg(unix)]
            std::os::unix::fs::symlink(runtime.path(), link)?;
        }
    }
    Ok(())
}
