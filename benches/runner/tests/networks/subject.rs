//! The engines under test, the reference, and a model with its inputs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use benchlab_datasets::fill::Fill;
use benchlab_datasets::{hash, runtimes};
use benchlab_engine::{
    DType, DeviceKind, Engine, Onnx, Precision, Result, Task, Tensor, TensorSpec, Work,
};
use benchlab_graph::onnx::{GraphBuilder, ModelProto, halve};
use benchlab_measure::check::{Expected, Tolerance, compare};
use benchlab_record::skip;
use tempfile::{NamedTempFile, TempPath};

/// ONNX Runtime is fetched first, because the engines look for their libraries when made.
static ENGINES: LazyLock<Vec<Box<dyn Engine>>> = LazyLock::new(|| {
    if let Err(error) = runtimes::prepare(&[runtimes::Runtime::OnnxRuntime]) {
        eprintln!("{error:#}");
    }
    benchlab_runner::engines()
});

/// An engine, with the options that pick one of its code paths.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Subject {
    pub(crate) engine: &'static str,
    options: &'static [(&'static str, &'static str)],
}

pub(crate) struct Example {
    pub(crate) task: Task,
    pub(crate) inputs: Vec<Tensor>,
    _file: Option<TempPath>,
}

impl Subject {
    /// As a user gets it.
    pub(crate) const WGPU: Self = Self::new("wgpu", &[]);
    /// A software adapter's tiles, even on a GPU.
    pub(crate) const WGPU_DIRECT: Self = Self::new(
        "wgpu",
        &[("tuned-for", "software"), ("runtime-checks", "true")],
    );
    /// A GPU's tiles, even on a software adapter.
    pub(crate) const WGPU_TILED: Self =
        Self::new("wgpu", &[("tuned-for", "gpu"), ("runtime-checks", "true")]);
    /// A GPU's tiles as a GPU runs them, with no bounds checks.
    pub(crate) const WGPU_UNCHECKED: Self = Self::new("wgpu", &[("tuned-for", "gpu")]);
    const CUDA: Self = Self::new("cuda", &[]);
    const REFERENCE: Self = Self::new("ort-cpu", &[]);

    /// These, and `cuda` where the host has a GPU. CI has none, so its absence is no skip.
    pub(crate) fn present(wanted: &[Self]) -> Vec<Self> {
        let has_wgpu = Self::WGPU.has_device();
        if !has_wgpu {
            skip::missing("a Vulkan driver, such as lavapipe");
        }
        let cuda = Self::CUDA.has_device().then_some(Self::CUDA);
        let wanted = wanted.iter().copied().filter(|_| has_wgpu);
        wanted.chain(cuda).collect()
    }

    /// Whether its default device is a real GPU.
    pub(crate) fn has_gpu(self) -> bool {
        let devices = self.find().devices();
        devices.is_ok_and(|devices| devices[0].kind == DeviceKind::Gpu)
    }

    /// One call, on poisoned buffers. Gives the outputs, and the engine's details.
    fn run(self, example: &Example) -> Result<(Vec<Tensor>, BTreeMap<String, String>)> {
        let engine = self.find();
        let cache = tempfile::tempdir().unwrap();
        let task = self.task(example);
        let mut instance = engine.load(&task, &engine.devices()?[0], cache.path())?;
        for (index, input) in example.inputs.iter().enumerate() {
            instance.input_mut(0, index).copy_from_slice(&input.bytes);
        }
        instance.poison()?;
        instance.run(0)?;
        let details = instance.facts().details;
        let outputs = instance.outputs()?;
        let outputs = outputs.iter().map(|output| output.to_tensor()).collect();
        Ok((outputs, details))
    }

    pub(crate) fn task(self, example: &Example) -> Task {
        let options = self.options.iter();
        Task {
            options: options
                .map(|&(name, value)| (name.into(), value.into()))
                .collect(),
            ..example.task.clone()
        }
    }

    const fn new(engine: &'static str, options: &'static [(&'static str, &'static str)]) -> Self {
        Self { engine, options }
    }

    pub(crate) fn find(self) -> &'static dyn Engine {
        let mut engines = ENGINES.iter().map(Box::as_ref);
        engines.find(|engine| engine.name() == self.engine).unwrap()
    }

    fn has_device(self) -> bool {
        self.find().devices().is_ok()
    }
}

impl Example {
    pub(crate) fn from_file(path: &Path, inputs: Vec<Tensor>) -> Self {
        let work = Work::Onnx(Onnx {
            model: hash::artifact(path).unwrap(),
            optimise: false,
        });
        let specs = inputs.iter().map(|input| input.spec.clone()).collect();
        let mut task = Task::new(work, specs);
        task.input_sets = 1;
        if inputs.iter().any(|input| input.spec.dtype == DType::F16) {
            task.precision = Precision::F16;
        }
        Self {
            task,
            inputs,
            _file: None,
        }
    }

    pub(crate) fn from_model(model: &ModelProto, inputs: Vec<Tensor>) -> Self {
        let path = NamedTempFile::with_suffix(".onnx")
            .unwrap()
            .into_temp_path();
        std::fs::write(&path, model.to_bytes()).unwrap();
        let example = Self::from_file(&path, inputs);
        Self {
            _file: Some(path),
            ..example
        }
    }

    /// The same network and inputs, converted to f16.
    pub(crate) fn halved(&self) -> Self {
        let Work::Onnx(onnx) = &self.task.work else {
            unreachable!("examples are networks");
        };
        let mut model = ModelProto::read(&onnx.model.path).unwrap();
        halve(&mut model, Path::new("")).unwrap();
        let inputs = self.inputs.iter();
        let inputs = inputs.map(|input| input.view().cast(DType::F16));
        Self::from_model(&model, inputs.collect())
    }

    /// What ONNX Runtime gives, with its optimisations off.
    pub(crate) fn reference(&self) -> Option<Vec<Tensor>> {
        if !Subject::REFERENCE.has_device() {
            skip::missing("ONNX Runtime; run `benchlab setup`");
            return None;
        }
        Some(Subject::REFERENCE.run(self).unwrap().0)
    }

    /// At the tolerance that a user's case gets.
    pub(crate) fn judge(&self, expected: &[Tensor], found: &[Tensor]) -> Result<(), String> {
        let expected: Vec<_> = expected.iter().cloned().map(Expected::Close).collect();
        let found: Vec<_> = found.iter().map(Tensor::view).collect();
        let tolerance = Tolerance::for_precision(self.task.precision);
        compare(&expected, &found, tolerance).map(drop)
    }

    /// Gives the shaders that `wgpu` ran.
    pub(crate) fn assert_gives(
        &self,
        label: &str,
        expected: &[Tensor],
        subjects: &[Subject],
    ) -> Shaders {
        let mut shaders = Shaders::default();
        for subject in subjects {
            let run = subject.run(self);
            let (found, details) =
                run.unwrap_or_else(|error| panic!("{label} on {subject:?}: {error}"));
            if let Err(error) = self.judge(expected, &found) {
                panic!("{label} on {subject:?}: {error}");
            }
            let kernels = &details["kernels"];
            println!("{label} on {subject:?}: ran {kernels}");
            if subject.engine == "wgpu" {
                shaders.names.extend(kernels.split(", ").map(str::to_owned));
                shaders.has_subgroups = details["features"].contains("subgroup");
            }
        }
        shaders
    }

    pub(crate) fn assert_matches_reference(&self, label: &str, subjects: &[Subject]) -> Shaders {
        match self.reference() {
            Some(expected) => self.assert_gives(label, &expected, subjects),
            None => Shaders::default(),
        }
    }
}

/// Those that ran. There are none if the test was skipped.
#[derive(Debug, Default)]
pub(crate) struct Shaders {
    names: BTreeSet<String>,
    pub(crate) has_subgroups: bool,
}

impl Shaders {
    /// Each of `parts` is in the name of a shader that ran.
    #[track_caller]
    pub(crate) fn assert_reached(&self, parts: &[&str]) {
        for part in parts {
            let ran = self.names.iter().any(|name| name.contains(part));
            assert!(
                ran || self.names.is_empty(),
                "`{part}` is not among {self:?}"
            );
        }
    }
}

/// A graph under construction, with seeded values for its inputs and weights.
pub(crate) struct Sketch {
    pub(crate) graph: GraphBuilder,
    inputs: Vec<Tensor>,
    outputs: usize,
    seed: u64,
}

impl Sketch {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            graph: GraphBuilder::new("test", 19),
            inputs: Vec::new(),
            outputs: 0,
            seed: seed << 16,
        }
    }

    pub(crate) fn input(&mut self, shape: &[usize]) -> String {
        let name = format!("input{}", self.inputs.len());
        let tensor = self.draw(&name, shape, -1.0, 1.0);
        self.inputs.push(tensor);
        self.graph.input(&name, DType::F32, shape)
    }

    pub(crate) fn constant(&mut self, shape: &[usize], low: f64, high: f64) -> String {
        let tensor = self.draw("", shape, low, high);
        self.graph.constant(&tensor)
    }

    /// Scaled so that a sum of `depth` products stays near 1.
    pub(crate) fn weights(&mut self, shape: &[usize], depth: usize) -> String {
        let bound = (3.0 / depth as f64).sqrt();
        self.constant(shape, -bound, bound)
    }

    /// Gives the value's new name.
    pub(crate) fn output(&mut self, value: &str) -> String {
        self.outputs += 1;
        let name = format!("output{}", self.outputs);
        self.graph.output(value, &name, DType::F32)
    }

    pub(crate) fn finish(self) -> Example {
        Example::from_model(&self.graph.finish(), self.inputs)
    }

    fn draw(&mut self, name: &str, shape: &[usize], low: f64, high: f64) -> Tensor {
        self.seed += 1;
        Fill::Uniform { low, high }.tensor(TensorSpec::new(name, DType::F32, shape), self.seed)
    }
}
