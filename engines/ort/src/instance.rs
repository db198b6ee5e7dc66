//! One task, loaded into a session.

use std::fs;
use std::path::Path;

use anyhow::Context;
use benchlab_engine::{
    CacheState, DeviceKind, EngineError, Facts, Instance, Result, Step, Task, TensorView,
};
use ort::memory::Allocator;
use sha2::{Digest, Sha256};

use crate::call::{Call, Output};
use crate::error::Classify;
use crate::profile;
use crate::resident::{self, Resident};
use crate::session::{Blueprint, Built};

const NOT_RESIDENT: &str = "an output's shape is not fixed, or the host reads an input";
const CUDA_GRAPH: &str = "enable_cuda_graph";
const TENSORRT_GRAPH: &str = "trt_cuda_graph_enable";
const PROFILE_WARM_UP: usize = 2;
const PROFILE_CALLS: usize = 5;

/// Buffers come before the session, so that they are dropped before its allocators.
pub(crate) struct Loaded {
    resident: Option<Resident>,
    call: Call,
    built: Built,
    blueprint: Blueprint,
}

impl Loaded {
    pub(crate) fn new(blueprint: Blueprint, profile: Option<&Path>) -> Result<Self> {
        let mut built = blueprint.build(profile)?;
        let (session, task) = (&built.session, &blueprint.task);
        let device = blueprint.device.index;
        let host = match &built.stream {
            Some(_) => resident::pinned(session, device).or_failed()?,
            None => Allocator::default(),
        };
        let mut call = Call::new(session, task, &host).or_failed()?;
        let resident = match &built.stream {
            Some(stream) => Resident::new(session, &mut call, stream, device).or_failed()?,
            None => None,
        };
        if resident.is_none() && (is_on(task, CUDA_GRAPH) || is_on(task, TENSORRT_GRAPH)) {
            let reason = format!("a CUDA graph needs fixed buffers, but {NOT_RESIDENT}");
            return Err(EngineError::unsupported(reason));
        }

        let outputs = call.outputs.iter().zip(session.outputs());
        let opaque = outputs.filter(|(output, _)| matches!(output, Output::Opaque));
        let opaque: Vec<_> = opaque.map(|(_, outlet)| outlet.name()).collect();
        if opaque.len() == call.outputs.len() {
            let reason = "no output is a tensor of numbers, so nothing could be checked";
            return Err(EngineError::unsupported(reason));
        }
        for name in opaque {
            let note = format!("output `{name}` is not a tensor of numbers, and goes unchecked");
            built.facts.notes.push(note);
        }
        Ok(Self {
            resident,
            call,
            built,
            blueprint,
        })
    }

    fn call_once(&mut self, set: usize) -> Result<()> {
        let session = &mut self.built.session;
        match &self.resident {
            Some(resident) => resident.run(session, &mut self.call, set),
            None => self.call.run(session, set).or_rejected(),
        }
    }
}

impl Instance for Loaded {
    fn input_mut(&mut self, set: usize, index: usize) -> &mut [u8] {
        self.call.inputs[set][index].bytes_mut()
    }

    fn poison(&mut self) -> Result<()> {
        self.call.poison();
        self.resident.as_ref().map_or(Ok(()), Resident::poison)
    }

    fn run(&mut self, set: usize) -> Result<()> {
        match self.call_once(set) {
            // Exporters often declare the output shapes of the example that they traced. ONNX
            // Runtime tolerates that unless the output is bound, and only other data shows it.
            Err(EngineError::Invalid(_)) if self.call.unbind() => {
                self.resident = None;
                self.call_once(set)
            }
            outcome => outcome,
        }
    }

    fn outputs(&mut self) -> Result<Vec<TensorView<'_>>> {
        Ok(self.call.views())
    }

    fn device_times(&mut self, calls: usize, cache: CacheState) -> Result<Vec<f64>> {
        let reason = match (&self.resident, cache) {
            (Some(_), _) if is_on(&self.blueprint.task, TENSORRT_GRAPH) => {
                "the provider waits for each replay of its graph, so a reading would time the host too"
            }
            (Some(resident), CacheState::Hot) => {
                return resident.device_times(&mut self.built.session, calls);
            }
            (Some(_), CacheState::Flushed) => "this engine does not flush the device's cache",
            (None, _) if self.built.stream.is_some() => NOT_RESIDENT,
            (None, _) => "this provider offers no device clock",
        };
        Err(EngineError::unsupported(reason))
    }

    /// It gives no buffer size, because ONNX Runtime's arenas hold more than the lab can see.
    fn facts(&mut self) -> Facts {
        let mut facts = self.built.facts.clone();
        let is_sized = |output: &&Output| matches!(output, Output::Sized(_));
        let sized = self.call.outputs.iter().filter(is_sized).count();
        let details = &mut facts.details;
        details.insert("outputs-allocated-per-call".into(), sized.to_string());
        if let Some(hashes) = self.built.built_engines.as_deref().and_then(engine_hashes) {
            details.insert("tensorrt-engines".into(), hashes);
        }
        facts
    }

    /// In a second session, because profiling cannot be turned on later and slows every call.
    fn profile(&mut self) -> Result<Vec<Step>> {
        if self.blueprint.device.kind != DeviceKind::Cpu {
            let reason = "on a GPU, ONNX Runtime times only the launch of each node";
            return Err(EngineError::unsupported(reason));
        }
        let folder = tempfile::tempdir().context("cannot make a folder for the trace")?;
        let mut twin = Self::new(self.blueprint.clone(), Some(&folder.path().join("trace")))?;
        for (index, input) in self.call.inputs[0].iter().enumerate() {
            twin.input_mut(0, index).copy_from_slice(input.view().bytes);
        }
        for _ in 0..PROFILE_WARM_UP + PROFILE_CALLS {
            twin.run(0)?;
        }
        let path = twin.built.session.end_profiling().or_failed()?;
        let trace = fs::read(&path).with_context(|| format!("cannot read {path}"))?;
        Ok(profile::steps(&trace, PROFILE_WARM_UP)?)
    }
}

fn is_on(task: &Task, option: &str) -> bool {
    let value = task.options.get(option);
    value.is_some_and(|value| !matches!(value.as_str(), "0" | "false" | "False"))
}

/// Two builds of one model differ, so the record says which was measured.
fn engine_hashes(folder: &Path) -> Option<String> {
    let mut hashes = Vec::new();
    for file in fs::read_dir(folder).ok()? {
        let path = file.ok()?.path();
        if path.extension().is_some_and(|kind| kind == "engine") {
            hashes.push(hex::encode(&Sha256::digest(fs::read(path).ok()?)[..8]));
        }
    }
    hashes.sort();
    Some(hashes.join(" "))
}
