//! Finds ONNX Runtime and loads it, once for the process.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, ptr, slice};

use benchlab_datasets::runtimes::OWN_ONNX_RUNTIME;
use benchlab_engine::{EngineError, Result};
use ort::environment::Environment;
use ort::{AsPointer, api};

pub(crate) struct Library {
    pub environment: Environment,
    pub path: PathBuf,
}

impl Library {
    /// ONNX Runtime allows one environment for a process, so the first library to load stays.
    pub(crate) fn get(folders: &[PathBuf]) -> Result<&'static Self> {
        static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
        let own =
            std::env::var_os(OWN_ONNX_RUNTIME).and_then(|path| std::path::absolute(path).ok());
        let remedy = match own {
            Some(_) => "point ORT_DYLIB_PATH at ONNX Runtime 1.24 or later, or unset it",
            None => "run `benchlab setup`",
        };
        let path = own
            .or_else(|| find(folders, "onnxruntime"))
            .ok_or_else(|| EngineError::unavailable("ONNX Runtime is not installed", remedy))?;
        LIBRARY
            .get_or_init(|| Self::load(path).map_err(|error| format!("{error:#}")))
            .as_ref()
            .map_err(|reason| EngineError::unavailable(reason, remedy))
    }

    /// The version that a provider gives for itself. The CPU provider's is ONNX Runtime's own.
    pub(crate) fn version_of(&self, provider: &str) -> Option<String> {
        let device = self.device_of(provider)?;
        let (mut keys, mut values, mut count) = (ptr::null(), ptr::null(), 0);
        // SAFETY: the environment owns the device and its metadata, which is two lists of `count`
        // C strings, and is never dropped.
        unsafe {
            let metadata = (api().EpDevice_EpMetadata)(device.ptr());
            (api().GetKeyValuePairs)(metadata, &mut keys, &mut values, &mut count);
            let mut pairs = list(keys, count).iter().zip(list(values, count));
            let (_, &version) = pairs.find(|&(&key, _)| text(key) == "version")?;
            Some(text(version))
        }
    }

    pub(crate) fn device_of(&self, provider: &str) -> Option<ort::device::Device<'_>> {
        let mut devices = self.environment.devices();
        devices.find(|device| device.ep().is_ok_and(|name| name == provider))
    }

    fn load(path: PathBuf) -> anyhow::Result<Self> {
        let environment = ort::init_from(&path)?.with_telemetry(false).build()?;
        Ok(Self { environment, path })
    }
}

/// The first library called `stem`, with or without a version in its file name.
pub(crate) fn find(folders: &[impl AsRef<Path>], stem: &str) -> Option<PathBuf> {
    let start = format!("{DLL_PREFIX}{stem}.");
    let is_wanted = |name: &str| name.starts_with(&start) && name.contains(DLL_SUFFIX);
    let listings = folders
        .iter()
        .filter_map(|folder| fs::read_dir(folder).ok());
    let mut files = listings.flatten().flatten();
    let file = files.find(|file| is_wanted(&file.file_name().to_string_lossy()))?;
    std::path::absolute(file.path()).ok()
}

/// # Safety
/// Unless `count` is 0, `start` points at that many elements, which outlive `'a`.
pub(crate) unsafe fn list<'a, T>(start: *const T, count: usize) -> &'a [T] {
    match count {
        0 => &[],
        // SAFETY: the caller vouches for it.
        _ => unsafe { slice::from_raw_parts(start, count) },
    }
}

/// # Safety
/// `start` points at a C string.
pub(crate) unsafe fn text(start: *const c_char) -> String {
    // SAFETY: the caller vouches for it.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into()
}
