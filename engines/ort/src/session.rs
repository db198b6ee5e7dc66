//! Builds the session of a case, and refuses one that would not run where the case says.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use benchlab_engine::{Device, DeviceKind, EngineError, Facts, Precision, Result, Task};
use benchlab_nvidia::Stream;
use ort::ep::{CPU, ExecutionProvider};
use ort::logging::LogLevel;
use ort::session::Session;
use ort::session::builder::{GraphOptimizationLevel, SessionBuilder};
use sha2::{Digest, Sha256};

use crate::error::Classify;
use crate::library::Library;
use crate::model::{Model, Source};
use crate::options;
use crate::placement::{self, Placement};
use crate::provider::{Provider, Request};

/// How the log says that f16 nodes were wrapped in casts, which happens after placement.
const CASTS_INSERTED: &str = "CastFloat16Transformer modified: 1";

/// All that a session is made from, kept so that a second can be made for a profile.
#[derive(Clone)]
pub(crate) struct Blueprint {
    pub provider: &'static dyn Provider,
    pub library: &'static Library,
    pub task: Task,
    pub device: Device,
    pub cache: PathBuf,
}

pub(crate) struct Built {
    pub session: Session,
    /// After the session, so that it is dropped after it.
    pub stream: Option<Rc<Stream>>,
    pub built_engines: Option<PathBuf>,
    pub facts: Facts,
}

impl Blueprint {
    /// With `profile`, the session writes a trace whose name starts with that path.
    pub(crate) fn build(&self, profile: Option<&Path>) -> Result<Built> {
        let mut model = Model::of(&self.task)?;
        // With sizes fixed, ONNX Runtime checks every branch at those sizes, even one that they
        // would never take, as in a decoder merged from a first step and later ones. The cache
        // remembers such a model, so that only its first use pays for the attempt.
        let key = Sha256::digest(format!("{} {:?}", model.content_key, model.dimensions));
        let marker = self
            .cache
            .join(format!("free-sizes-{}", hex::encode(&key[..16])));
        if !marker.exists() {
            match self.build_from(&model, profile) {
                Err(EngineError::Invalid(_)) if model.has_branches => {}
                built => return built,
            }
        }
        model.dimensions.clear();
        let mut built = self.build_from(&model, profile)?;
        fs::write(&marker, []).with_context(|| format!("cannot write {}", marker.display()))?;
        let note = "symbolic sizes were left free, as a branch of the model does not fit them";
        built.facts.notes.push(note.into());
        Ok(built)
    }

    fn build_from(&self, model: &Model, profile: Option<&Path>) -> Result<Built> {
        let threads = self.task.thread_count();
        let mut facts = self.library_facts(threads);
        let has_casts = Arc::new(AtomicBool::new(false));
        let session = self.configure(model, threads, profile, &has_casts);
        let (session, options) = options::apply(session.or_failed()?, &self.task.options)?;
        let request = Request {
            library: self.library,
            task: &self.task,
            model,
            device: &self.device,
            cache: &self.cache,
            options,
            facts: &mut facts,
        };
        let mut registered = self.provider.register(session, request)?;
        let session = match &model.source {
            Source::File(path) => registered.session.commit_from_file(path),
            Source::Memory(bytes) => registered.session.commit_from_memory(bytes),
        };
        let session = session.or_rejected()?;

        let placement = Placement::of(&session).or_failed()?;
        placement.require(self.provider.name(), model)?;
        placement.describe(self.provider.name(), model, &mut facts);
        if has_casts.load(Ordering::Relaxed) {
            let note = "ONNX Runtime casts to f32 where it has no f16 kernel for this CPU";
            facts.notes.push(note.into());
        }
        Ok(Built {
            session,
            stream: registered.stream,
            built_engines: registered.built_engines,
            facts,
        })
    }

    fn configure(
        &self,
        model: &Model,
        threads: usize,
        profile: Option<&Path>,
        has_casts: &Arc<AtomicBool>,
    ) -> ort::Result<SessionBuilder> {
        let level = match model.optimise {
            true => GraphOptimizationLevel::All,
            false => GraphOptimizationLevel::Disable,
        };
        let mut session = Session::builder(&self.library.environment)?
            .with_optimization_level(level)?
            .with_intra_threads(threads)?
            .with_config_entry(placement::SETTING, "1")?;
        // With every size known, shape arithmetic folds away and TensorRT builds only once.
        for (symbol, &size) in &model.dimensions {
            session = session.with_dimension_override(symbol, size as i64)?;
        }
        if let Some(path) = profile {
            session = session.with_profiling(path)?;
        }
        if self.task.precision == Precision::F16 && self.device.kind == DeviceKind::Cpu {
            let has_casts = Arc::clone(has_casts);
            let watch = move |_: LogLevel, _: &str, _: &str, _: &str, message: &str| {
                has_casts.fetch_or(message.contains(CASTS_INSERTED), Ordering::Relaxed);
            };
            session = session.with_logger(Arc::new(watch))?;
            session = session.with_log_level(LogLevel::Info)?;
        }
        Ok(session)
    }

    fn library_facts(&self, threads: usize) -> Facts {
        let version = self.library.version_of(CPU::NAME);
        let details = [
            ("onnxruntime", version.unwrap_or_else(|| ort::info().into())),
            ("library", self.library.path.display().to_string()),
            ("threads", threads.to_string()),
        ];
        Facts {
            details: details.map(|(name, value)| (name.into(), value)).into(),
            ..Facts::default()
        }
    }
}
