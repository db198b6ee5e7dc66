//! A program on a device: turns its launches and schedules into something that can be replayed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use benchlab_engine::{EngineError, Result};
use benchlab_nvidia::{Command, KernelCall, Module, Replay, Stream};

use crate::buffers::Buffers;
use crate::compiler::{Binary, Compiler};
use crate::program::{Argument, Launch, Program, Source, Variant};
use crate::schedule::{Action, Schedule};
use crate::{Target, limits};

pub(crate) struct Executor {
    // First, so that it drains before the memory that its work uses is freed.
    pub(crate) stream: Stream,
    pub(crate) program: Program,
    pub(crate) buffers: Buffers,
    pub(crate) target: Target,
    pub(crate) compiler: Compiler,
    pub(crate) cache: PathBuf,
    modules: HashMap<Arc<Source>, (Binary, Rc<Module>)>,
}

/// Where kernels find the buffers that may be mapped.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Device,
    /// In this set's host memory.
    Host(usize),
}

/// The most shared memory that a kernel gets without asking.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;

impl Executor {
    pub(crate) fn new(
        stream: Stream,
        program: Program,
        input_sets: usize,
        target: Target,
        compiler: Compiler,
        cache: &Path,
    ) -> Result<Self> {
        Ok(Self {
            buffers: Buffers::new(&program, input_sets, &stream)?,
            stream,
            program,
            target,
            compiler,
            cache: cache.to_owned(),
            modules: HashMap::new(),
        })
    }

    /// Compiles and loads those that are new. A source must be loaded before it is launched.
    pub(crate) fn load(&mut self, sources: Vec<Arc<Source>>) -> Result<()> {
        let new = sources
            .iter()
            .filter(|source| !self.modules.contains_key(*source));
        for (source, binary) in self.compiler.build(new, Some(&self.cache))? {
            let module = Module::load(&self.stream.context, &binary.cubin)?;
            self.modules.insert(source, (binary, module));
        }
        Ok(())
    }

    /// The one that compiled what is loaded. Only a user's source, which is alone, may need nvcc.
    pub(crate) fn compiled_by(&self) -> Option<String> {
        let (binary, _) = self.modules.values().next()?;
        Some(binary.compiler.clone())
    }

    /// Only the first call does anything.
    pub(crate) fn run_setup(&mut self) -> Result<()> {
        let setup = std::mem::take(&mut self.program.setup);
        let steps = setup
            .iter()
            .map(|launch| self.alone(launch, &launch.variants[0]));
        let steps = steps.collect::<Result<Vec<_>>>()?;
        steps
            .iter()
            .try_for_each(|step| step.launch(&self.stream))?;
        self.stream.finish()?;
        self.buffers.end_setup(&mut self.program);
        Ok(())
    }

    /// One launch on resident buffers.
    pub(crate) fn alone(&self, launch: &Launch, variant: &Variant) -> Result<Replay> {
        let call = self.kernel_call(launch, variant, Place::Device)?;
        // SAFETY: `kernel_call` has checked the arguments, and nothing is copied.
        unsafe { Replay::new(&self.stream, vec![Command::Kernel(call)], &[]) }
    }

    /// `variants` has the choice for each launch. Transfers are from the input set `set`.
    pub(crate) fn replay(
        &self,
        schedule: &Schedule,
        variants: &[usize],
        set: usize,
        place: Place,
    ) -> Result<Replay> {
        let (program, buffers) = (&self.program, &self.buffers);
        let kernel = |launch: &Launch, variant: usize| {
            let call = self.kernel_call(launch, &launch.variants[variant], place);
            call.map(Command::Kernel)
        };
        let device = |buffer: usize, start: usize| buffers.address(buffer) + start as u64;
        let commands = schedule.actions.iter().map(|action| match *action {
            Action::Upload(buffer, ref range) => {
                let input = buffers.input(program, set, buffer);
                Ok(Command::Upload {
                    host: input
                        .expect("it is an input")
                        .pointer
                        .wrapping_add(range.start),
                    device: device(buffer, range.start),
                    len: range.len(),
                })
            }
            Action::Download(buffer, ref range) => {
                let output = buffers.output(program, buffer);
                Ok(Command::Download {
                    host: output
                        .expect("it is an output")
                        .pointer
                        .wrapping_add(range.start),
                    device: device(buffer, range.start),
                    len: range.len(),
                })
            }
            Action::Zero(buffer, ref range) => Ok(Command::Zero {
                device: device(buffer, range.start),
                len: range.len(),
            }),
            Action::Launch(index) => kernel(&program.launches[index], variants[index]),
            Action::Piece(index) => kernel(&program.pieces[index].launch, 0),
        });
        let commands = commands.collect::<Result<_>>()?;
        // SAFETY: `kernel_call` has checked the arguments. The host memory is `buffers`' own, and
        // whoever launches a replay finishes the stream before that memory is lent out again.
        unsafe { Replay::new(&self.stream, commands, &schedule.edges) }
    }

    fn kernel_call(&self, launch: &Launch, variant: &Variant, place: Place) -> Result<KernelCall> {
        let (binary, module) = &self.modules[&variant.source];
        let entry = binary.entry(variant.entry);
        limits::check_arguments(&self.program, launch, variant, entry)?;
        let function = module.function(&entry.symbol)?;
        let most_threads = function.most_threads()?;
        if variant.threads() > most_threads {
            return Err(EngineError::unsupported(format!(
                "{}: its registers or launch bounds allow {most_threads} threads in a block, not {}",
                launch.name,
                variant.threads()
            )));
        }
        // Static shared memory counts toward the default too.
        if variant.shared_bytes > 0
            && variant.shared_bytes + entry.shared_bytes as u32 > DEFAULT_SHARED_BYTES
        {
            function.allow_shared_bytes(variant.shared_bytes)?;
        }
        let bytes = |argument| self.argument_bytes(argument, place);
        Ok(KernelCall {
            function,
            grid: variant.grid,
            block: variant.block,
            shared_bytes: variant.shared_bytes,
            arguments: launch.arguments.iter().map(bytes).collect(),
        })
    }

    fn argument_bytes(&self, argument: &Argument, place: Place) -> Vec<u8> {
        let (program, buffers) = (&self.program, &self.buffers);
        let (buffer, offset) = match *argument {
            Argument::Value { ref bytes, .. } => return bytes.clone(),
            Argument::Buffer { buffer, offset } => (buffer, offset as u64),
        };
        let mapped = match place {
            Place::Host(set) if program.is_mapped(buffer) => {
                let input = buffers.input(program, set, buffer);
                input.or(buffers.output(program, buffer))
            }
            _ => None,
        };
        let start = mapped.map_or_else(|| buffers.address(buffer), |memory| memory.address);
        (start + offset).to_ne_bytes().to_vec()
    }
}
