//! The `setup` command.

use anyhow::{Result, anyhow};
use benchlab_datasets::runtimes::{self, Runtime};
use clap::ValueEnum;

use crate::exit::{BlameInput, Ending};
use crate::output::print;
use crate::runner;

/// Fetch the libraries that engines need, at pinned versions, through pip or uv.
#[derive(clap::Args)]
#[command(
    after_help = "With no PART: ONNX Runtime for the CPU, and its WebGPU provider.

Example: benchlab setup cuda"
)]
pub(crate) struct Args {
    #[arg(value_name = "PART")]
    parts: Vec<Part>,
    /// The GPU interfaces to build into llama.cpp. Each needs its maker's toolkit.
    #[arg(long, value_delimiter = ',', value_parser = ["cuda", "metal", "vulkan"])]
    features: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// NVIDIA's run-time compiler, which is all that the `cuda` engine needs
    Nvrtc,
    /// NVRTC, and ONNX Runtime's CUDA provider with cuBLAS and cuDNN
    Cuda,
    /// All of `cuda`, and TensorRT
    Tensorrt,
    /// Build the runner that holds llama.cpp; needs cmake, libclang and a C++ compiler
    Llama,
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    if !args.features.is_empty() && !args.parts.contains(&Part::Llama) {
        return Err(anyhow!("--features belongs to `setup llama`")).bad_input();
    }
    if args.parts.is_empty() {
        install(Runtime::OnnxRuntime)?;
        install(Runtime::WebGpu)?;
    }
    for part in args.parts {
        match part {
            Part::Nvrtc => install(Runtime::Nvrtc),
            Part::Cuda => install(Runtime::Cuda),
            Part::Tensorrt => install(Runtime::TensorRt),
            Part::Llama => runner::build_llama(&args.features),
        }?;
    }
    Ok(Ending::Passed)
}

fn install(runtime: Runtime) -> Result<()> {
    runtimes::install(runtime)?;
    for package in runtime.packages() {
        let folder = package.folder().unwrap_or_default();
        print(format_args!("{package} is in {}", folder.display()))?;
    }
    Ok(())
}
