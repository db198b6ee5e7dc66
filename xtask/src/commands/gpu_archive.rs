//! The `gpu-archive` command: all that a GPU host needs to check the lab, with no Rust or network.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use benchlab_datasets::runtimes::{self, Runtime};
use benchlab_record::units::{BYTES, display};

use crate::cargo::{self, RUNNER};
use crate::exit::{BlameInput, Ending};
use crate::output;
use crate::runner::{self, Runner};

const FOLDER: &str = "benchlab-gpu";
/// Small enough to carry to a borrowed host.
const MOST_BYTES: u64 = 55_000_000;

/// Each program's source, and its name in the archive.
const PROGRAMS: [(&str, &str); 5] = [
    ("benches/peers/src/bin/gpu-check/main.rs", "check"),
    ("benches/peers/src/bin/gpu/main.rs", "gpu"),
    ("engines/cuda/tests/engine/main.rs", "cuda-tests"),
    ("engines/wgpu/tests/engine.rs", "wgpu-tests"),
    ("benches/runner/tests/networks/main.rs", "network-tests"),
];

/// Build an archive whose one command checks every engine on a GPU host (in the lab's checkout only)
#[derive(clap::Args)]
#[command(after_help = "Example: cargo xtask gpu-archive --out benchlab-gpu.tar.xz")]
pub(crate) struct Args {
    /// Where to write it
    #[arg(
        long,
        value_name = "FILE",
        default_value = "target/benchlab-gpu.tar.xz"
    )]
    out: PathBuf,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    let checkout = runner::checkout()
        .filter(|_| cfg!(unix))
        .context("use `cargo xtask gpu-archive` in the lab's checkout, on Linux or macOS")
        .bad_input()?;
    let staging = tempfile::tempdir()?;
    let folder = staging.path().join(FOLDER);
    for runtime in [Runtime::OnnxRuntime, Runtime::WebGpu] {
        runtimes::install(runtime)?;
        for package in runtime.packages() {
            let from = package.folder().context("the cache was emptied")?;
            let name = from.file_name().unwrap_or_default();
            copy_files(&from, &folder.join("runtimes").join(name))?;
        }
    }
    copy_files(&checkout.join("benches/peers/gpu"), &folder.join("peers"))?;
    fs::copy(checkout.join("LICENSE"), folder.join("LICENSE"))?;
    fs::copy(&Runner::find()?.program, folder.join(RUNNER))?;

    // The very programs that `cargo xtask test` builds. None of them is timed.
    let mut build = cargo::command(checkout);
    build.arg("build").args(super::test::without_polars());
    build.args([
        "--bin=gpu-check",
        "--bin=gpu",
        "--test=engine",
        "--test=networks",
    ]);
    let built = cargo::executables(&mut build)?;
    for (source, name) in PROGRAMS {
        let program = built.iter().find(|(from, _)| from.ends_with(source));
        let (_, program) = program.with_context(|| format!("{source} was not built"))?;
        succeed(
            Command::new("strip")
                .arg(program)
                .arg("-o")
                .arg(folder.join(name)),
        )?;
    }

    let out = std::path::absolute(&args.out)?;
    fs::create_dir_all(out.parent().unwrap_or(&out))?;
    let mut tar = Command::new("tar");
    tar.env("XZ_OPT", "-3 --threads=0").arg("-cJf").arg(&out);
    succeed(tar.arg("-C").arg(staging.path()).arg(FOLDER))?;
    let bytes = fs::metadata(&out)?.len();
    let [size, most] = [bytes, MOST_BYTES].map(|bytes| display(bytes as f64, BYTES));
    ensure!(
        bytes <= MOST_BYTES,
        "the archive has grown to {size}, past {most}"
    );
    let name = out.file_name().unwrap_or_default().display();
    output::print(format_args!(
        "Wrote {} ({size}). On the GPU host:\n    tar -xf {name} && {FOLDER}/check",
        args.out.display()
    ))?;
    Ok(Ending::Passed)
}

fn copy_files(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

fn succeed(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status();
    let status = status.with_context(|| format!("cannot start {program}; install it"))?;
    ensure!(status.success(), "{program} ended with {status}");
    Ok(())
}
