//! The lab against stand-ins for NVIDIA's libraries, which are built on NVIDIA's own headers.

#![cfg(target_os = "linux")]

mod driver;
mod telemetry;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use benchlab_datasets::runtimes::DRIVER_HEADERS;
use benchlab_record::skip;

const CHILD_VARIABLE: &str = "BENCHLAB_TEST_STAND_INS";

/// Whether this process has the stand-ins. If not, the calling test runs again in one that does,
/// once with each value of `CUDA_VISIBLE_DEVICES`, since a process loads its libraries only once.
fn has_stand_ins(visible: &[Option<&str>]) -> bool {
    if std::env::var_os(CHILD_VARIABLE).is_some() {
        return true;
    }
    let folder = tempfile::tempdir().unwrap();
    if let Err(error) = build(folder.path()) {
        skip::missing(&format!("g++, and NVIDIA's headers through pip: {error:#}"));
        return false;
    }
    for visible in visible {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap()])
            .env(CHILD_VARIABLE, "1")
            .env("LD_LIBRARY_PATH", folder.path())
            .env_remove("CUDA_VISIBLE_DEVICES")
            .envs(visible.map(|cards| ("CUDA_VISIBLE_DEVICES", cards)))
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(said.contains("ok. 1 passed"), "with {visible:?}: {said}");
    }
    false
}

fn build(folder: &Path) -> Result<()> {
    let [cuda, nvml] = DRIVER_HEADERS.map(|package| package.fetched());
    let headers = [cuda?.join("include"), nvml?.join("include")];
    // Like a toolkit's stubs, these answer every call with CUDA_ERROR_STUB_LIBRARY.
    let header = fs::read_to_string(headers[0].join("cuda.h"))?;
    let words = header.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let names = words.filter(|word| word.starts_with("cu"));
    let stubs = BTreeSet::from_iter(names).into_iter();
    let stubs =
        stubs.map(|name| format!("extern \"C\" [[gnu::weak]] int {name}() {{ return 34; }}\n"));
    fs::write(folder.join("stubs.cpp"), stubs.collect::<String>())?;
    fs::write(folder.join("cuda.cpp"), include_str!("cuda.cpp"))?;
    fs::write(folder.join("nvml.cpp"), include_str!("nvml.cpp"))?;
    for (library, sources) in [
        ("libcuda.so", &["stubs.cpp"][..]),
        ("libcuda.so.1", &["cuda.cpp", "stubs.cpp"]),
        ("libnvidia-ml.so.1", &["nvml.cpp"]),
    ] {
        let output = Command::new("g++")
            .current_dir(folder)
            .args(["-std=c++17", "-fPIC", "-shared", "-o", library])
            .args(
                headers
                    .iter()
                    .flat_map(|path| ["-isystem".as_ref(), path.as_os_str()]),
            )
            .args(sources)
            .output()
            .context("cannot run g++")?;
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    Ok(())
}
