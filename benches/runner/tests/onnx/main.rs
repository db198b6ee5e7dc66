//! Workloads of kind `onnx`: what is planned for a model, and what the real runner makes of it.

mod planning;
mod planted;
mod running;

use std::fs;
use std::path::{Path, PathBuf};

use benchlab_datasets::tensor_file;
use benchlab_engine::{DType, Tensor, TensorSpec};
use benchlab_graph::onnx::{DimensionValue, GraphBuilder, ModelProto, StringEntry, ValueInfoProto};
use tempfile::TempDir;

const VOCABULARY: usize = 50;

/// A user's folder.
struct Folder(TempDir);

impl Folder {
    /// With `model.onnx` in it.
    fn new(model: &ModelProto) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("model.onnx", model.to_bytes());
        folder
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    fn npy(&self, name: &str, dtype: DType, shape: &[usize], values: &[f64]) {
        tensor_file::write_npy(&self.path().join(name), tensor(dtype, shape, values).view())
            .unwrap();
    }

    /// Writes a workload for `model.onnx` with these further lines, and gives its name.
    fn workload(&self, lines: &str) -> &'static str {
        self.write(
            "own.toml",
            format!("name = 'own'\nkind = 'onnx'\nmodel = 'model.onnx'\n{lines}"),
        );
        "own.toml"
    }
}

fn tensor(dtype: DType, shape: &[usize], values: &[f64]) -> Tensor {
    Tensor::from_values(TensorSpec::new("", dtype, shape), values.iter().copied())
}

/// `y = Relu(x)`, where a word in `shape` is an open dimension.
fn relu(dtype: DType, shape: &str) -> ModelProto {
    let mut graph = GraphBuilder::new("relu", 17);
    let y = graph.node("Relu", &["x"]);
    graph.output(&y, "y", dtype);
    let mut model = graph.finish();
    model.graph_mut().input = vec![declared("x", dtype, shape)];
    model
}

fn declared(name: &str, dtype: DType, shape: &str) -> ValueInfoProto {
    let size = |word: &str| {
        word.parse().map_or_else(
            |_| DimensionValue::Symbol(word.into()),
            DimensionValue::Size,
        )
    };
    ValueInfoProto::tensor(name, dtype, Some(shape.split(' ').map(size).collect()))
}

/// A text encoder in miniature, whose embedding table lies in `weights/table.bin`.
fn encoder() -> Folder {
    let mut graph = GraphBuilder::new("encoder", 17);
    let words = graph.floats(
        &[VOCABULARY, 4],
        &Vec::from_iter((0..VOCABULARY * 4).map(|place| (place as f32).sin())),
    );
    let types = graph.floats(&[2, 4], &[0.25; 8]);
    let narrow = graph.node_with("Cast", &["input_ids"], [("to", DType::I32.into())]);
    let (words, types) = (
        graph.node("Gather", &[&words, &narrow]),
        graph.node("Gather", &[&types, "token_type_ids"]),
    );
    let (mask, last) = (
        graph.node_with("Cast", &["attention_mask"], [("to", DType::F32.into())]),
        graph.integers(&[-1]),
    );
    let (sum, mask) = (
        graph.node("Add", &[&words, &types]),
        graph.node("Unsqueeze", &[&mask, &last]),
    );
    let masked = graph.node("Mul", &[&sum, &mask]);
    graph.output(&masked, "states", DType::F32);

    let mut model = graph.finish();
    let inputs = ["input_ids", "attention_mask", "token_type_ids"];
    model.graph_mut().input = inputs
        .map(|name| declared(name, DType::I64, "batch_size sequence_length"))
        .into();
    let table = &mut model.graph_mut().initializer[0];
    let bytes = table.raw_data.take().unwrap();
    table.data_location = 1;
    table.external_data = vec![StringEntry {
        key: "location".into(),
        value: "weights/table.bin".into(),
    }];
    let folder = Folder::new(&model);
    folder.write("weights/table.bin", bytes);
    folder
}
