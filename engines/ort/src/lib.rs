//! The engines on ONNX Runtime: `ort-cpu`, `ort-cuda`, `tensorrt` and `ort-webgpu`.

mod buffer;
mod call;
mod engine;
mod environment;
mod error;
mod instance;
mod library;
mod linucb;
mod model;
mod options;
mod outline;
mod placement;
mod profile;
mod provider;
mod resident;
mod session;

use std::path::PathBuf;

use benchlab_engine::Engine;

/// Nothing is loaded until an engine is used. Libraries are then looked for in `library_folders`,
/// in order; `ORT_DYLIB_PATH` names another ONNX Runtime. Call this before starting any thread,
/// because it sets the two variables that ONNX Runtime reads as it loads.
pub fn engines(library_folders: Vec<PathBuf>) -> Vec<Box<dyn Engine>> {
    environment::set_defaults();
    let engine = |provider| -> Box<dyn Engine> {
        Box::new(engine::OnnxRuntime {
            provider,
            library_folders: library_folders.clone(),
        })
    };
    provider::ALL.map(engine).into()
}
