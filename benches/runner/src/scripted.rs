//! Engines that lie, hang and crash, with which the tests prove the checks through the real programs.
//!
//! `BENCHLAB_SCRIPTED=zeros,hang` adds `scripted-zeros` and `scripted-hang`. Each is the `cpu`
//! engine with one fault, but for the two that take users' kernels. `child` adds
//! `scripted-child`, which gives WGSL kernels to the Python script in `BENCHLAB_SCRIPTED_CHILD`.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use benchlab_cpu::Cpu;
use benchlab_engine::{
    Device, Engine, EngineError, Facts, Instance, POISON, Result, Task, Tensor, TensorView, Work,
    WorkKind,
};
use benchlab_process::ProcessEngine;
use clap::ValueEnum;

/// Over all instances of a process.
static CALLS: AtomicU64 = AtomicU64::new(0);
static LOADS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Script {
    Honest,
    /// Takes 20 ms a call, so that a test can act in the middle of a run.
    Slow,
    /// Takes a second a call.
    Sluggish,
    /// Each load of a process takes longer than the one before.
    LoadsSlower,
    Zeros,
    /// Gives zeros from every instance of a process but the first.
    RightOnce,
    /// Gives its first answer for ever.
    Stale,
    /// Remembers an answer for each set of buffers, whatever they later hold.
    Memoised,
    Nan,
    OneWrong,
    /// Stops writing its outputs after twenty calls.
    Tires,
    /// Changes one last bit, in the 3,000th call of each process.
    Flicker,
    /// Changes one last bit by the process's id.
    Wanders,
    Hang,
    HangLoading,
    Panic,
    Abort,
    OutOfMemory,
    Rejects,
    Missing,
    /// Lists its device, and cannot open it.
    Unstartable,
    /// Opens its device only with empty caches, as in a case's first process.
    StartsOnce,
    /// Takes CUDA kernels, and writes nothing.
    Idle,
    /// Takes WGSL kernels, and never ends a call.
    Endless,
}

struct Scripted {
    name: String,
    script: Script,
}

struct Faulty {
    script: Script,
    real: Box<dyn Instance>,
    outputs: Vec<Tensor>,
    remembered: Vec<Vec<Tensor>>,
}

/// A kernel's buffers, with no code.
struct Codeless {
    script: Script,
    input: Vec<u8>,
    task: Task,
    outputs: Vec<Tensor>,
}

pub(crate) fn engines() -> Vec<Box<dyn Engine>> {
    let wanted = std::env::var("BENCHLAB_SCRIPTED").unwrap_or_default();
    let engine = |name| -> Option<Box<dyn Engine>> {
        if name == "child" {
            let script = std::env::var_os("BENCHLAB_SCRIPTED_CHILD")?;
            let engine = ProcessEngine::new("scripted-child", [WorkKind::Wgsl], move || {
                let mut python = Command::new("python3");
                python.arg(&script);
                python
            });
            return Some(Box::new(engine));
        }
        Some(Box::new(Scripted {
            script: Script::from_str(name, false).ok()?,
            name: format!("scripted-{name}"),
        }))
    };
    wanted.split(',').filter_map(engine).collect()
}

impl Engine for Scripted {
    fn name(&self) -> &str {
        &self.name
    }

    fn runs(&self, kind: WorkKind) -> bool {
        kind == match self.script {
            Script::Idle => WorkKind::Cuda,
            Script::Endless => WorkKind::Wgsl,
            _ => WorkKind::LinUcb,
        }
    }

    fn devices(&self) -> Result<Vec<Device>> {
        match self.script {
            Script::Missing => Err(EngineError::unavailable(
                "the scripted driver is gone",
                "write another script",
            )),
            _ => Cpu.devices(),
        }
    }

    fn load(&self, task: &Task, device: &Device, cache: &Path) -> Result<Box<dyn Instance>> {
        let (earlier_loads, mut script) = (LOADS.fetch_add(1, Ordering::Relaxed), self.script);
        match script {
            Script::Rejects => return Err(EngineError::invalid("the script rejects this task")),
            Script::StartsOnce if std::fs::create_dir(cache.join("started")).is_ok() => {}
            Script::Unstartable | Script::StartsOnce => {
                let remedy = "write another script";
                return Err(EngineError::unavailable("the device does not open", remedy));
            }
            Script::HangLoading => hang(),
            Script::LoadsSlower => {
                std::thread::sleep(Duration::from_millis(300 * earlier_loads.pow(3)));
            }
            Script::RightOnce if earlier_loads > 0 => script = Script::Zeros,
            _ => {}
        }
        if let Work::Kernel(kernel) = &task.work {
            let outputs = kernel.outputs().map(|buffer| buffer.spec.clone());
            return Ok(Box::new(Codeless {
                script,
                input: Vec::new(),
                task: task.clone(),
                outputs: outputs.map(Tensor::zeroed).collect(),
            }));
        }
        let real = Cpu.load(task, device, cache)?;
        Ok(Box::new(Faulty {
            script,
            real,
            outputs: Vec::new(),
            remembered: Vec::new(),
        }))
    }
}

impl Instance for Faulty {
    fn input_mut(&mut self, set: usize, index: usize) -> &mut [u8] {
        self.real.input_mut(set, index)
    }

    fn poison(&mut self) -> Result<()> {
        self.outputs
            .iter_mut()
            .for_each(|output| output.bytes.fill(POISON));
        self.real.poison()
    }

    fn run(&mut self, set: usize) -> Result<()> {
        let call = CALLS.fetch_add(1, Ordering::Relaxed) + 1;
        if self.script == Script::Tires && call > 20 {
            return Ok(());
        }
        self.real.run(set)?;
        self.outputs = self
            .real
            .outputs()?
            .into_iter()
            .map(TensorView::to_tensor)
            .collect();
        if self.remembered.len() == set {
            self.remembered.push(self.outputs.clone());
        }
        let scores = &mut self.outputs[1].bytes;
        match self.script {
            Script::Slow => std::thread::sleep(Duration::from_millis(20)),
            Script::Sluggish => std::thread::sleep(Duration::from_secs(1)),
            Script::Zeros => self
                .outputs
                .iter_mut()
                .for_each(|output| output.bytes.fill(0)),
            Script::Stale => self.outputs.clone_from(&self.remembered[0]),
            Script::Memoised => self.outputs.clone_from(&self.remembered[set]),
            Script::Nan => scores.as_chunks_mut().0.fill(f32::NAN.to_ne_bytes()),
            Script::OneWrong => scores.as_chunks_mut().0[77] = 1234.5_f32.to_ne_bytes(),
            Script::Flicker if call == 3000 => scores[4 * 5] ^= 1,
            Script::Wanders => scores[4 * (std::process::id() as usize % 2048)] ^= 1,
            Script::Hang => hang(),
            Script::Panic => panic!("the script panics"),
            Script::Abort => std::process::abort(),
            Script::OutOfMemory => drop(std::hint::black_box(vec![1_u8; 1 << 60])),
            _ => {}
        }
        Ok(())
    }

    fn outputs(&mut self) -> Result<Vec<TensorView<'_>>> {
        Ok(self.outputs.iter().map(Tensor::view).collect())
    }

    fn facts(&mut self) -> Facts {
        self.real.facts()
    }
}

impl Instance for Codeless {
    fn input_mut(&mut self, _: usize, index: usize) -> &mut [u8] {
        self.input.resize(self.task.inputs[index].byte_len(), 0);
        &mut self.input
    }

    fn poison(&mut self) -> Result<()> {
        for output in &mut self.outputs {
            output.bytes.fill(POISON);
        }
        Ok(())
    }

    fn run(&mut self, _: usize) -> Result<()> {
        match self.script {
            Script::Endless => hang(),
            _ => Ok(()),
        }
    }

    fn outputs(&mut self) -> Result<Vec<TensorView<'_>>> {
        Ok(self.outputs.iter().map(Tensor::view).collect())
    }

    fn facts(&mut self) -> Facts {
        Facts::default()
    }
}

fn hang() -> ! {
    eprintln!("the script hangs in process {}", std::process::id());
    loop {
        std::thread::park();
    }
}
