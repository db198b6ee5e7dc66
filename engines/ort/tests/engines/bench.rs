//! Loads tasks on a named engine, fetching its libraries as the runner would.

use std::sync::{Mutex, MutexGuard, PoisonError};

use benchlab_datasets::{hash, runtimes};
use benchlab_engine::{
    DType, Device, Engine, Instance, Onnx, Result, Task, Tensor, TensorSpec, TensorView, Work,
};
use benchlab_graph::onnx::ModelProto;
use benchlab_record::skip;
use tempfile::TempDir;

pub(crate) struct Bench {
    pub device: Device,
    engine: Box<dyn Engine>,
    folder: TempDir,
    /// The engines expect to be alone in their process.
    _turn: MutexGuard<'static, ()>,
}

pub(crate) fn engine(name: &str) -> Box<dyn Engine> {
    let mut engines = benchlab_ort::engines(runtimes::library_folders()).into_iter();
    engines.find(|engine| engine.name() == name).unwrap()
}

/// Each of the two engines that need no GPU, where it is available.
pub(crate) fn both() -> impl Iterator<Item = Bench> {
    ["ort-cpu", "ort-webgpu"].into_iter().filter_map(Bench::new)
}

pub(crate) fn floats(name: &str, shape: &[usize], values: &[f64]) -> Tensor {
    let spec = TensorSpec::new(name, DType::F32, shape);
    Tensor::from_values(spec, values.iter().copied())
}

pub(crate) fn answer(instance: &mut dyn Instance, set: usize, input: &Tensor) -> Vec<Tensor> {
    instance.input_mut(set, 0).copy_from_slice(&input.bytes);
    instance.poison().unwrap();
    instance.run(set).unwrap();
    let outputs = instance.outputs().unwrap();
    outputs.into_iter().map(TensorView::to_tensor).collect()
}

impl Bench {
    pub(crate) fn new(name: &str) -> Option<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let found = engine(name)
            .prepare()
            .and_then(|()| Ok(engine(name).devices()?));
        let found = found.and_then(|devices| {
            // A test program has threads, so the engine cannot set what a real GPU needs.
            let task = benchlab_datasets::linucb::trained(1, 1).into_task();
            for (variable, value) in engine(name).environment(&task, &devices[0]) {
                let is_set = std::env::var(variable).is_ok_and(|current| current == value);
                anyhow::ensure!(is_set, "{variable}='{value}' in the environment");
            }
            Ok(devices)
        });
        match found {
            Ok(mut devices) => Some(Self {
                device: devices.remove(0),
                engine: engine(name),
                folder: tempfile::tempdir().unwrap(),
                _turn: turn,
            }),
            Err(error) => {
                skip::missing(&format!("{name}: {error:#}"));
                None
            }
        }
    }

    pub(crate) fn task(&self, model: &ModelProto, input: &TensorSpec) -> Task {
        self.task_from_bytes(&model.to_bytes(), input)
    }

    pub(crate) fn task_from_bytes(&self, model: &[u8], input: &TensorSpec) -> Task {
        let path = self.folder.path().join(hash::of_bytes(model) + ".onnx");
        std::fs::write(&path, model).unwrap();
        let onnx = Onnx {
            model: hash::artifact(&path).unwrap(),
            optimise: true,
        };
        Task::new(Work::Onnx(onnx), vec![input.clone()])
    }

    pub(crate) fn load(&self, task: &Task) -> Result<Box<dyn Instance>> {
        self.engine.load(task, &self.device, self.folder.path())
    }
}
