//! The `cuda` and `wgpu` engines beside PyTorch, ONNX Runtime's WebGPU and nvbench, on one GPU.

mod goals;
mod nvml;
mod ours;
mod scripts;
mod sections;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use benchlab_peers::{NOT_MEASURED, workspace};
use clap::{Parser, ValueEnum};

use ours::Lab;
use scripts::Scripts;

/// Prints each ratio against its goal, and fails if one is missed. Every side takes its first
/// device, so run it where only one GPU is visible.
#[derive(Parser)]
struct Arguments {
    /// The folder of `torch_gpu.py`, `ort_webgpu.py` and `timers_gpu.py` [default: benches/peers/gpu]
    #[arg(long, value_name = "DIR")]
    peers: Option<PathBuf>,
    /// An interpreter with the packages that those scripts name
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// The card's f32 peak, from its data sheet. Without it, LinUCB's share of that is not judged
    #[arg(long, value_name = "TFLOPS")]
    peak: Option<f64>,
    /// Fewer processes, and PyTorch without its compiler, against which no goal is judged
    #[arg(long)]
    quick: bool,
    /// Accept a software device, and only the smallest network. It tries this program, and no GPU
    #[arg(long)]
    software: bool,
    /// [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Section>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Section {
    Linucb,
    Networks,
    /// Networks and batch sizes outside the default suite
    Others,
    Webgpu,
    Stopwatch,
    Start,
    /// Memory, power and clocks, beside `nvidia-smi`
    Nvml,
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let folder = arguments
        .peers
        .unwrap_or_else(|| workspace().join("benches/peers/gpu"));
    ensure!(
        folder.join("torch_gpu.py").exists(),
        "{} has no torch_gpu.py; name the peers' folder with --peers",
        folder.display()
    );
    let scripts = Scripts {
        python: arguments.python,
        folder,
        compiles: !arguments.quick,
    };
    let lab = Lab::open(arguments.quick, arguments.software)?;
    let is_wanted =
        |section: &&Section| arguments.only.is_empty() || arguments.only.contains(section);
    let mut ending = ExitCode::SUCCESS;
    for section in Section::value_variants().iter().filter(is_wanted) {
        println!("\n## {section:?}\n");
        let outcome = match section {
            Section::Linucb => sections::linucb(&lab, &scripts, arguments.peak),
            Section::Networks => sections::networks(&lab, &scripts),
            Section::Others => sections::others(&lab, &scripts),
            Section::Webgpu => sections::webgpu(&lab, &scripts),
            Section::Stopwatch => sections::stopwatch(&lab, &scripts),
            Section::Start => sections::start(&lab, &scripts),
            Section::Nvml => nvml::section(&lab),
        };
        // One peer that is not installed should not cost the other comparisons.
        let outcome = outcome.unwrap_or_else(|error| {
            println!("{NOT_MEASURED}{error:#}");
            ExitCode::FAILURE
        });
        if outcome != ExitCode::SUCCESS {
            ending = outcome;
        }
    }
    if let Some(device) = lab.device() {
        println!("\nMeasured on {device}.");
    }
    Ok(ending)
}
