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

static HOST: LazyLock<Option<Host>> = LazyLock::new(|| match has_gpu() {
    true => Some(real()),
    false => simulated(),
});

/// A process has one CUDA driver, so this must come before any other use of the engine.
pub(crate) fn host() -> Option<&'static Host> {
    if HOST.is_none() {
        skip::missing("an NVIDIA GPU, or Linux with g++ 12 or later to simulate one");
    }
    let host = HOST.as_ref()?;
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

fn has_gpu() -> bool {
    let name = if cfg!(windows) {
        "nvcuda.dll"
    } else {
        "libcuda.so.1"
    };
    // SAFETY: this is the driver, and the type of its `cuInit`. It is never unloaded once started.
    unsafe {
        Library::new(name).is_ok_and(|driver| {
            let driver = Box::leak(Box::new(driver));
            let start = driver.get::<unsafe extern "C" fn(u32) -> i32>(b"cuInit");
            start.is_ok_and(|start| start(0) == 0)
        })
    }
}

fn real() -> Host {
    // A host with no network may have a toolkit's NVRTC. If it has none, each test says so.
    if let Err(error) = runtimes::install(Runtime::Nvrtc) {
        eprintln!("{error:#}");
    }
    Host {
        engine: Cuda::new(runtimes::library_folders()),
        // The test program may have been copied to a host that has no build folder.
        cache: cache::folder("engines/cuda-tests").unwrap(),
    }
}

fn simulated() -> Option<Host> {
    let compiler = Command::new("g++").arg("-dumpversion").output().ok()?;
    let version = String::from_utf8_lossy(&compiler.stdout);
    // Older ones lack `_Float16`.
    if !cfg!(target_os = "linux") || version.trim().split('.').next()?.parse::<u32>().ok()? < 12 {
        return None;
    }
    let mut hasher = DefaultHasher::new();
    FILES.hash(&mut hasher);
    let parent = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let folder = parent.join(format!("cuda-simulator-{:x}", hasher.finish()));
    if !folder.exists() {
        let scratch = tempfile::tempdir_in(parent).unwrap();
        build(scratch.path());
        // Another process may have got there first.
        let _ = fs::rename(scratch.path(), &folder);
    }
    // SAFETY: the library is the one just built. Once it is loaded, the name `libcuda.so` means it.
    std::mem::forget(unsafe { Library::new(folder.join("libcuda.so")) }.unwrap());
    Some(Host {
        cache: folder.join("cache"),
        engine: Cuda::new(vec![folder]),
    })
}

fn build(folder: &Path) {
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
            "-Wl,-soname,libcuda.so",
            "-o",
            "libcuda.so",
        ])
        .args(sources)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    fs::hard_link(folder.join("libcuda.so"), folder.join("libnvrtc.so.12")).unwrap();
}
