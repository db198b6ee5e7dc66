//! What the CUDA and TensorRT providers share: devices, vendor libraries and a stream.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Context as _;
use benchlab_engine::{Device, EngineError, Precision, Result};
use benchlab_nvidia::{Context, Driver, Stream};
use ort::ep::cuda::{CUDA_DYLIBS, CUDNN_DYLIBS};
use ort::ep::{ArbitrarilyConfigurableExecutionProvider, ExecutionProviderDispatch};
use ort::session::Session;
use ort::session::builder::SessionBuilder;

use super::Request;
use crate::environment::Variable;
use crate::error::Classify;
use crate::library::Library;
use crate::options::{self, Options};

/// Set to 0, it turns TF32 off in all of NVIDIA's libraries, whatever a program asks for.
const TF32_OVERRIDE: &str = "NVIDIA_TF32_OVERRIDE";

const OLDEST_CUDA: i32 = 13;
const DRIVER_REMEDY: &str = "install NVIDIA's driver, version 580 or later";
/// cuFFT and NVRTC need these, and the `ort` crate does not list them.
const BENEATH_CUDA: [&str; 2] = if cfg!(windows) {
    ["nvJitLink_130_0.dll", "nvrtc-builtins64_130.dll"]
} else {
    ["libnvJitLink.so.13", "libnvrtc-builtins.so.13.0"]
};

pub(super) fn devices() -> Result<Vec<Device>> {
    let unavailable = |reason: String| EngineError::unavailable(reason, DRIVER_REMEDY);
    let driver = Driver::load().map_err(|error| match error {
        EngineError::Unavailable { reason, .. } => unavailable(reason),
        other => other,
    })?;
    match driver.version {
        (OLDEST_CUDA.., _) => driver.devices(),
        (major, minor) => Err(unavailable(format!(
            "ONNX Runtime needs CUDA {OLDEST_CUDA}, and the driver serves CUDA {major}.{minor}"
        ))),
    }
}

pub(super) fn environment(precision: Precision) -> Vec<Variable> {
    // cuDNN's front end would otherwise prefer a system's CUDA 12 to the 13 that `open` loads.
    let mut variables = vec![("CUDNN_FRONTEND_CUDART_LIB_NAME", CUDA_DYLIBS[0].into())];
    // TensorRT uses TF32 by default, and its provider has no switch for that. The CUDA provider has
    // one, but turns TF32 back on for a convolution that it cannot plan without.
    if precision != Precision::Tf32 {
        variables.push((TF32_OVERRIDE, "0".into()));
    }
    variables
}

/// Loads the vendor's libraries by path, so that the provider finds them by name with no search
/// path set, and then proves that `provider` registers. What is not in `folders` is left to the
/// system's loader.
pub(super) fn open(
    folders: &[PathBuf],
    more_libraries: &[&str],
    provider: ExecutionProviderDispatch,
    remedy: &str,
) -> Result<&'static Library> {
    let unavailable = |reason: String| EngineError::unavailable(reason, remedy);
    let library = Library::get(folders).map_err(|error| match error {
        EngineError::Unavailable { reason, .. } => unavailable(reason),
        other => other,
    })?;
    for name in [&BENEATH_CUDA, CUDA_DYLIBS, CUDNN_DYLIBS, more_libraries].concat() {
        let mut places = folders.iter().map(|folder| folder.join(name));
        if let Some(path) = places.find(|path| path.is_file()) {
            // SAFETY: these are the vendor's libraries, and they are never unloaded.
            let loaded = unsafe { libloading::Library::new(&path) };
            let loaded = loaded.with_context(|| format!("cannot load {}", path.display()));
            std::mem::forget(loaded.map_err(|error| unavailable(format!("{error:#}")))?);
        }
    }
    Session::builder(&library.environment)
        .or_failed()?
        .with_execution_providers([provider.error_on_failure()])
        .map_err(|error| unavailable(error.message().trim().to_owned()))?;
    Ok(library)
}

/// Checks the precision, notes versions and options, and makes the stream for the session.
pub(super) fn prepare(request: &mut Request<'_>) -> Result<Rc<Stream>> {
    let card = Driver::load()?.card(request.device.index)?;
    let tf32_override = std::env::var(TF32_OVERRIDE).ok();
    if request.task.precision == Precision::Tf32
        && (card.architecture()? < 80 || tf32_override.as_deref() == Some("0"))
    {
        return Err(EngineError::unsupported(format!(
            "TF32 needs compute capability 8.0, and {TF32_OVERRIDE} not set to 0"
        )));
    }
    request.detail(TF32_OVERRIDE, tf32_override.as_deref().unwrap_or("unset"));
    if let Some(version) = version::<usize>(CUDNN_DYLIBS[0], "cudnnGetVersion") {
        request.detail("cudnn", version);
    }
    if let Some(version) = version::<usize>(CUDA_DYLIBS[1], "cublasLtGetVersion") {
        request.detail("cublas", version);
    }
    let device = ("device_id", request.device.index.to_string());
    options::fix(&mut request.options, [device])?;
    request.record_options();
    Ok(Rc::new(Stream::new(&Context::open(card)?)?))
}

pub(super) fn append<P>(
    session: SessionBuilder,
    mut options: Options,
    stream: &Stream,
) -> Result<SessionBuilder>
where
    P: ArbitrarilyConfigurableExecutionProvider + Default + Into<ExecutionProviderDispatch>,
{
    let address = stream.handle as usize;
    let fixed = [
        ("has_user_compute_stream", "1".to_owned()),
        ("user_compute_stream", address.to_string()),
    ];
    options::fix(&mut options, fixed)?;
    let configure = |provider: P, (name, value)| provider.with_arbitrary_config(name, value);
    let provider: ExecutionProviderDispatch =
        options.into_iter().fold(P::default(), configure).into();
    let session = session.with_execution_providers([provider.error_on_failure()]);
    session.or_rejected()
}

/// Calls a vendor's function that takes nothing and returns its version as a `T`.
pub(super) fn version<T>(library: &str, function: &str) -> Option<T> {
    // SAFETY: the library is loaded already, or is the one that the provider will load, and each
    // caller names the function's documented type.
    unsafe {
        let library = std::mem::ManuallyDrop::new(libloading::Library::new(library).ok()?);
        Some(library.get::<unsafe extern "C" fn() -> T>(function).ok()?())
    }
}
