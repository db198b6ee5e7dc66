//! The benchlab engine for NVIDIA GPUs, through the CUDA driver and NVRTC.
//!
//! Each kind of work becomes a `Program`, which is plain data, and one `Executor` runs them all.

mod buffers;
mod cache;
mod compiler;
mod device;
mod executor;
mod instance;
mod kernel;
mod limits;
mod linucb;
mod network;
mod options;
mod program;
mod schedule;
mod search;
mod stopwatch;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use benchlab_engine::{
    Device, DeviceKind, Engine, EngineError, Instance, Precision, Result, Task, Work, WorkKind,
};
use benchlab_graph::Plan;
use benchlab_nvidia::{Context, Driver, Stream};

use compiler::Compiler;
pub use compiler::Entry;
pub use device::Target;
use executor::Executor;
use options::{Options, Selection};
use program::Program;
use search::Choice;

pub struct Cuda {
    library_folders: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct CheckedLaunch {
    /// The pass, or the network's fused step.
    pub name: String,
    /// As it went to the compiler.
    pub source: String,
    pub kernel: Entry,
    /// The machine code of the whole source.
    pub cubin: Vec<u8>,
}

impl Cuda {
    /// NVRTC is looked for in these folders first, then wherever the system keeps libraries.
    pub fn new(library_folders: Vec<PathBuf>) -> Self {
        Self { library_folders }
    }

    /// Does all of loading that needs no device: compiles the task's kernels for `target`, and
    /// checks each launch against its kernel's parameters and CUDA's limits. Lists the kernel of
    /// each launch. Of the variants it takes the first, or those that the option `variant` names.
    pub fn check_task(&self, task: &Task, target: Target) -> Result<Vec<CheckedLaunch>> {
        let options = Options::read(task)?;
        let program = program(task, options, target)?;
        let launches: Vec<_> = program
            .every_launch()
            .flat_map(|launch| {
                let variants = match options.variant.unwrap_or(Selection::Fixed(0)) {
                    Selection::Search => &launch.variants[..],
                    Selection::Fixed(index) => std::slice::from_ref(launch.variant(index)),
                };
                variants.iter().map(move |variant| (launch, variant))
            })
            .collect();
        let sources = launches.iter().map(|(_, variant)| &variant.source);
        let binaries = self.compiler(target, None)?.build(sources, None)?;
        let entries = launches.into_iter().map(|(launch, variant)| {
            let entry = binaries[&variant.source].entry(variant.entry);
            limits::check_arguments(&program, launch, variant, entry)?;
            Ok(CheckedLaunch {
                name: launch.name.clone(),
                source: variant.source.text.clone(),
                kernel: entry.clone(),
                cubin: binaries[&variant.source].cubin.clone(),
            })
        });
        entries.collect()
    }

    fn compiler(&self, target: Target, driver: Option<Driver>) -> Result<Compiler> {
        let newest = driver.map_or(i32::MAX, |driver| driver.version.0);
        Compiler::find(&self.library_folders, target.architecture, newest)
    }
}

impl Engine for Cuda {
    fn name(&self) -> &str {
        "cuda"
    }

    fn runs(&self, kind: WorkKind) -> bool {
        use WorkKind::{Cuda, LinUcb, Onnx, Probe};
        matches!(kind, LinUcb | Onnx | Cuda | Probe)
    }

    fn devices(&self) -> Result<Vec<Device>> {
        Driver::load()?.devices()
    }

    fn compile(&self, task: &Task) -> Result<String> {
        let Work::Kernel(work) = &task.work else {
            return Err(EngineError::unsupported(
                "only a kernel compiles with no device",
            ));
        };
        // The host's own device if it has one, as a kernel may use what only that can do.
        let own = Driver::load().and_then(|driver| Target::of(driver.card(0)?));
        let target = own.unwrap_or(Target::H100);
        let program = program(task, Options::read(task)?, target)?;
        let binary = self
            .compiler(target, None)?
            .compile(&kernel::source(work)?)?;
        for launch in &program.launches {
            let variant = launch.variant(0);
            limits::check_arguments(&program, launch, variant, binary.entry(variant.entry))?;
        }
        let start = format!(
            "{} compiles it for sm_{}",
            binary.compiler, target.architecture
        );
        let kernels = binary.kernels.iter().map(|kernel| format!("; {kernel}"));
        Ok(start + &kernels.collect::<String>())
    }

    fn load(&self, task: &Task, device: &Device, cache: &Path) -> Result<Box<dyn Instance>> {
        let options = Options::read(task)?;
        let driver = Driver::load()?;
        let card = driver.card(device.index)?;
        let target = Target::of(card)?;
        // Opening a context takes a third of a second, in which the rest can be done.
        let (context, prepared) = std::thread::scope(|scope| {
            let prepare = scope.spawn(|| -> Result<_> {
                let compiler = self.compiler(target, Some(driver))?;
                Ok((compiler, program(task, options, target)?))
            });
            (Context::open(card), prepare.join())
        });
        let (compiler, program) =
            prepared.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let details = BTreeMap::from([
            ("nvrtc".to_owned(), compiler.version()),
            (
                "architecture".to_owned(),
                format!("sm_{}", target.architecture),
            ),
        ]);
        let stream = Stream::new(&context?)?;
        let mut executor =
            Executor::new(stream, program, task.input_sets, target, compiler, cache)?;
        let mut choice = match (options.variant, device.kind) {
            (Some(Selection::Search), _) | (None, DeviceKind::Gpu) => {
                Choice::search(&mut executor, driver, &device.name)?
            }
            (Some(Selection::Fixed(index)), _) => Choice::fixed(&executor.program, index),
            (None, _) => Choice::fixed(&executor.program, 0),
        };
        if let Some(order) = options.launch_order {
            choice.force(order, target, driver)?;
        }
        Ok(Box::new(instance::Loaded::new(executor, choice, details)?))
    }
}

fn program(task: &Task, options: Options, target: Target) -> Result<Program> {
    let target = options.applied_to(target);
    let program = match &task.work {
        Work::LinUcb(_) if task.precision != Precision::F32 => Err(EngineError::unsupported(
            format!("cuda runs LinUCB in f32, not {}", task.precision),
        )),
        Work::LinUcb(work) => linucb::program(work, target, options.workgroup_size),
        Work::Onnx(_) => network::program(&Plan::new(task)?, task.precision, target),
        Work::Kernel(work) => kernel::program(work, target),
        Work::Probe(probe) => kernel::program(&probe.kernel, target),
        _ => Err(EngineError::unsupported(
            "cuda does not run this kind of task",
        )),
    }?;
    for launch in program.every_launch() {
        let mut variants = launch.variants.iter();
        variants.try_for_each(|variant| limits::check_shape(launch, variant))?;
    }
    Ok(program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_has_devices_or_gets_a_remedy() {
        match Cuda::new(Vec::new()).devices() {
            Ok(devices) => assert!(!devices.is_empty()),
            Err(EngineError::Unavailable { remedy, .. }) => {
                assert!(remedy.contains("benchlab setup cuda"))
            }
            Err(error) => panic!("{error}"),
        }
    }
}
