//! The engine on the host's GPU if it has one, and otherwise on a simulated driver and NVRTC.
//!
//! The simulator is the C++ in this folder. It runs the engine's own host code and kernel sources,
//! all but the PTX in `intrinsics.cuh`.

use std::cell::OnceCell;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use benchlab_cuda::Cuda;
use benchlab_datasets::cache;
use benchlab_datasets::runtimes::{self, Runtime};
use benchlab_engine::Engine;
use benchlab_record::skip;
use libloading::Library;

pub(crate) struct Host {
    pub(crate) engine: Cuda,
    /// For the engine's compiled kernels. It lasts between runs of the tests.
    pub(crate) cache: PathBuf,
}

macro_rules! files {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!($name))),*] };
}

const FILES: [(&str, &str); 9] = files![
    "compiler.cpp",
    "device.h",
    "driver.cpp",
    "driver.h",
    "graph.cpp",
    "intrinsics.cuh",
    "simulator.h",
    "tensor_cores.cpp",
    "threads.cpp",
];

const DRIVER: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};

/// An error says what is missing.
static HOST: LazyLock<Result<Host, String>> = LazyLock::new(|| {
    // SAFETY: loading the driver runs only its own initialisers.
    match unsafe { Library::new(DRIVER) } {
        Ok(_driver) => real(),
        Err(_) => simulated(),
    }
});

/// A process has one CUDA driver, so this must come before any other use of the engine.
pub(crate) fn host() -> Option<&'static Host> {
    let host = HOST.as_ref().inspect_err(|what| skip::missing(what)).ok()?;
    if !host.is_simulated() {
        take_turn();
    }
    Some(host)
}

/// Until the test's thread ends. Tests share a context, in which freeing memory or loading code
/// waits for the device and would stall another test's stopwatch.
fn take_turn() {
    static GPU: Mutex<()> = Mutex::new(());
    thread_local! {
        static TURN: OnceCell<MutexGuard<'static, ()>> = const { OnceCell::new() };
    }
    TURN.with(|turn| {
        turn.get_or_init(|| GPU.lock().unwrap_or_else(PoisonError::into_inner));
    });
}

fn real() -> Result<Host, String> {
    // A host with no network may have a toolkit's NVRTC. If it has none, each test says so.
    if let Err(error) = runtimes::install(Runtime::Nvrtc) {
        eprintln!("{error:#}");
    }
    let engine = Cuda::new(runtimes::library_folders());
    if let Err(error) = engine.devices() {
        return Err(format!(
            "a GPU, since this host has NVIDIA's driver: {error}"
        ));
    }
    // The test program may have been copied to a host that has no build folder.
    let cache = cache::folder("engines/cuda-tests").unwrap();
    Ok(Host { engine, cache })
}

fn simulated() -> Result<Host, String> {
    // Older ones lack `_Float16`.
    if !cfg!(target_os = "linux") || compiler_version() < Some(12) {
        return Err("an NVIDIA GPU, or Linux with g++ 12 or later to simulate one".into());
    }
    runtimes::install(Runtime::Nvrtc).map_err(|error| format!("`cuda.h`: {error:#}"))?;
    let packages = Runtime::Nvrtc.packages();
    let headers = packages
        .iter()
        .filter_map(|package| Some(package.folder()?.join("include")));
    let mut hasher = DefaultHasher::new();
    FILES.hash(&mut hasher);
    // The GPU archive has no build folder, and runs the runner on the simulator too.
    let parent = std::env::var_os("BENCHLAB_SIMULATOR_FOLDER");
    let parent = parent.map_or(env!("CARGO_TARGET_TMPDIR").into(), PathBuf::from);
    let folder = parent.join(format!("cuda-simulator-{:x}", hasher.finish()));
    if !folder.exists() {
        let scratch = tempfile::tempdir_in(&parent).unwrap();
        build(scratch.path(), &Vec::from_iter(headers));
        // Another process may have got there first.
        let _ = fs::rename(scratch.path(), &folder);
    }
    // SAFETY: the library is the one just built. Once it is loaded, the driver's name means it.
    std::mem::forget(unsafe { Library::new(folder.join(DRIVER)) }.unwrap());
    Ok(Host {
        cache: folder.join("cache"),
        engine: Cuda::new(vec![folder]),
    })
}

fn compiler_version() -> Option<u32> {
    let compiler = Command::new("g++").arg("-dumpversion").output().ok()?;
    let version = String::from_utf8_lossy(&compiler.stdout);
    version.trim().split('.').next()?.parse().ok()
}

fn build(folder: &Path, headers: &[PathBuf]) {
    fs::create_dir(folder.join("cache")).unwrap();
    for (name, text) in FILES {
        fs::write(folder.join(name), text).unwrap();
    }
    let sources = FILES
        .map(|file| file.0)
        .into_iter()
        .filter(|name| name.ends_with(".cpp"));
    let output = Command::new("g++")
        .current_dir(folder)
        .args([
            "-std=c++17",
            "-O2",
            "-march=native",
            "-fPIC",
            "-shared",
            "-fvisibility=hidden",
        ])
        // The fortified `_longjmp` refuses to change stacks.
        .args([
            "-U_FORTIFY_SOURCE",
            "-Wl,-soname,libcuda.so.1",
            "-o",
            "libcuda.so",
        ])
        .args(
            headers
                .iter()
                .flat_map(|folder| ["-isystem".as_ref(), folder.as_os_str()]),
        )
        .args(sources)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    for name in [DRIVER, "libnvrtc.so.12"] {
        fs::hard_link(folder.join("libcuda.so"), folder.join(name)).unwrap();
    }
}
