//! Loads a model on the device that the case names, and notes where its layers went.

use std::path::Path;

use benchlab_engine::generate::Generate;
use benchlab_engine::{
    DType, Device, Engine, EngineError, Facts, Instance, Result, Task, Work, WorkKind,
};
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::LlamaModelParams;
use llama_cpp_2::token::LlamaToken;

use crate::backend;
use crate::context::Context;
use crate::instance::Generator;

/// That of `llama-cpp-2` in this crate's manifest, which fixes the version of llama.cpp.
const BINDINGS_VERSION: &str = "0.1.161";

#[derive(Default)]
#[non_exhaustive]
pub struct Llama;

impl Llama {
    pub fn new() -> Self {
        Self
    }
}

impl Engine for Llama {
    fn name(&self) -> &str {
        "llama"
    }

    fn runs(&self, kind: WorkKind) -> bool {
        kind == WorkKind::Generate
    }

    fn devices(&self) -> Result<Vec<Device>> {
        benchlab_nvidia::granted(backend::devices().into_iter().map(|pair| pair.0).collect())
    }

    fn load(&self, task: &Task, device: &Device, _: &Path) -> Result<Box<dyn Instance>> {
        let Work::Generate(work) = &task.work else {
            return Err(EngineError::unsupported("this work is not generation"));
        };
        if let Some(name) = task.options.keys().next() {
            let reason = format!("`{name}` is no option of this engine; use its axes");
            return Err(EngineError::unsupported(reason));
        }
        let mut facts = Facts::default();
        let model = load_model(work, device, &mut facts)?;
        let prompts = prompts(task, work, &model)?;
        let length = work.context_needed(prompts[0].len(), model.n_ctx_train() as usize);
        let length = length.map_err(EngineError::Invalid)?;
        let threads = task.thread_count();
        let context = Context::new(model, work, length, threads)?;

        let [length, batch, micro_batch] = context.sizes();
        let details = [
            ("llama-cpp-2", BINDINGS_VERSION.to_owned()),
            ("built-in", backend::built_in()),
            ("threads", threads.to_string()),
            ("parameters", context.model().n_params().to_string()),
            ("context", length.to_string()),
            (
                "batch",
                format!("{batch}, computed {micro_batch} at a time"),
            ),
        ];
        let details = details.map(|(name, value)| (name.to_owned(), value));
        facts.details.extend(details);
        Ok(Box::new(Generator::new(context, work, prompts, facts)))
    }
}

fn load_model(work: &Generate, device: &Device, facts: &mut Facts) -> Result<LlamaModel> {
    let own_index = backend::devices().get(device.index).and_then(|pair| pair.1);
    let (gpu, layers) = match (own_index, work.gpu_layers) {
        (_, Some(0)) | (None, None) => (None, 0),
        (Some(gpu), layers) => (Some(gpu), layers.unwrap_or(u32::MAX)),
        (None, Some(_)) => {
            return Err(EngineError::unsupported(
                "`gpu-layers` needs a GPU, and a build for it: `benchlab setup llama --features`",
            ));
        }
    };
    // Only the case's device, or llama.cpp would spread the layers over every GPU, and send large
    // batches to one even with no layer on it.
    let parameters = LlamaModelParams::default()
        .with_n_gpu_layers(layers)
        .with_devices(gpu.as_slice())
        .map_err(anyhow::Error::from)?;
    let path = &work.model.path;
    let (model, log) =
        backend::logged(|| LlamaModel::load_from_file(backend::get(), path, &parameters));
    let model = model.map_err(|_| {
        let reason = log.first_error();
        let message = format!("llama.cpp cannot load {}: {reason}", path.display());
        match reason.contains("unknown model architecture") {
            true => EngineError::Unsupported(message),
            false => EngineError::Invalid(message),
        }
    })?;

    // The output layer counts as one more.
    let all = model.n_layer() + 1;
    let (offloaded, all) = gpu.and(log.offloaded_layers()).unwrap_or((0, all));
    if gpu.is_some() && offloaded == 0 {
        let reason = format!("llama.cpp put no layer on {}", device.name);
        return Err(EngineError::unsupported(reason));
    }
    let placement = format!("{offloaded} of {all}");
    if own_index.is_some() && offloaded < all {
        facts
            .notes
            .push(format!("{placement} layers are on the GPU"));
    }
    facts.details.insert("gpu-layers".into(), placement);
    Ok(model)
}

/// One for each set of inputs. Text is tokenised here, off the clock.
fn prompts(task: &Task, work: &Generate, model: &LlamaModel) -> Result<Vec<Vec<i32>>> {
    let prompt = match (&work.prompt, task.inputs.as_slice()) {
        (Some(text), []) => {
            let tokens = model.vocab().tokenize(text.as_bytes(), true, true);
            tokens.into_iter().map(|LlamaToken(id)| id).collect()
        }
        (None, [ids]) if ids.dtype == DType::I32 => vec![0; ids.elements()],
        _ => return Err(EngineError::invalid("give a text, or one input of i32 ids")),
    };
    match prompt.is_empty() {
        true => Err(EngineError::invalid("the prompt has no tokens")),
        false => Ok(vec![prompt; task.input_sets.max(1)]),
    }
}
