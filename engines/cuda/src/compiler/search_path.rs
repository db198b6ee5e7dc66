//! Where NVRTC, nvcc and the CUDA headers may lie.

use std::fs;
use std::path::{Path, PathBuf};

/// The given folders, then a toolkit's, then the system's own search. Newer versions come first within each.
pub(super) fn libraries(folders: &[PathBuf]) -> Vec<PathBuf> {
    let names = match cfg!(windows) {
        true => ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"],
        false => ["libnvrtc.so.13", "libnvrtc.so.12"],
    };
    let toolkit = toolkit().join("lib64");
    let fetched = folders
        .iter()
        .chain([&toolkit])
        .flat_map(|folder| names.map(|name| folder.join(name)))
        .filter(|path| path.exists());
    fetched.chain(names.map(PathBuf::from)).collect()
}

/// NVRTC opens this library by name when it first compiles, and finds it if it is loaded already.
pub(super) fn builtins(library: &Path) -> Option<PathBuf> {
    let files = fs::read_dir(library.parent()?).ok()?;
    files.flatten().map(|file| file.path()).find(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.contains("nvrtc-builtins") && !name.contains(".alt.")
    })
}

/// The fetched headers, then a toolkit's, which has more. CUDA 13 keeps some of them in `cccl`.
pub(super) fn headers(folders: &[PathBuf]) -> Vec<PathBuf> {
    let roots = folders.iter().cloned().chain([toolkit()]);
    roots
        .flat_map(|root| [root.join("include"), root.join("include/cccl")])
        .filter(|folder| folder.is_dir())
        .collect()
}

/// The toolkit's, then the one on the `PATH`.
pub(super) fn nvcc() -> [PathBuf; 2] {
    [toolkit().join("bin/nvcc"), "nvcc".into()]
}

pub(super) fn toolkit() -> PathBuf {
    std::env::var_os("CUDA_PATH").map_or_else(|| "/usr/local/cuda".into(), PathBuf::from)
}
