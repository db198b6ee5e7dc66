//! Whole networks: the generated ones, and trained files.

use benchlab_datasets::fill::Fill;
use benchlab_datasets::networks::{INPUT_FILL, network};
use benchlab_engine::{DType, Tensor, TensorSpec};
use benchlab_graph::onnx::ModelProto;
use benchlab_record::skip;
use serde_json::Value;

use crate::subject::{Example, Subject};

pub(crate) fn generated(name: &str, batch: usize) -> Example {
    let shape = match name {
        "mnist" => [batch, 1, 28, 28],
        _ => [batch, 3, 224, 224],
    };
    let input = INPUT_FILL.tensor(TensorSpec::new("input", DType::F32, shape), 7);
    Example::from_file(&network(name).unwrap().file().unwrap().path, vec![input])
}

#[test]
fn mnist_is_right_in_both_precisions_with_every_tuning() {
    let subjects = Subject::present(&[Subject::WGPU, Subject::WGPU_TILED]);
    let example = generated("mnist", 3);
    let Some(expected) = example.reference() else {
        return;
    };
    example.assert_gives("f32", &expected, &subjects);
    example.halved().assert_gives("f16", &expected, &subjects);
}

#[test]
fn squeezenet_and_resnet18_are_right() {
    let subjects = Subject::present(&[Subject::WGPU]);
    for name in ["squeezenet", "resnet18"] {
        generated(name, 1).assert_matches_reference(name, &subjects);
    }
}

/// A software adapter has the time and the room only for MNIST.
#[test]
fn networks_are_right_at_batch_64_in_both_precisions() {
    let mut subjects = Subject::present(&[Subject::WGPU_UNCHECKED]);
    // `cuda` has a test of its own for these, which also looks at its search.
    subjects.retain(|subject| subject.engine == "wgpu");
    let count = if Subject::WGPU.has_gpu() { 3 } else { 1 };
    for name in ["mnist", "squeezenet", "resnet18"].into_iter().take(count) {
        let example = generated(name, 64);
        let Some(expected) = example.reference() else {
            return;
        };
        for example in [&example, &example.halved()] {
            let ran = example.assert_gives(name, &expected, &subjects);
            ran.assert_reached(&["convolution tiled", "pool"]);
        }
    }
}

#[test]
fn trained_mnist_gives_the_recorded_logits() {
    let (Some(model), Some(vectors)) = (
        skip::shared("models/mnist.onnx"),
        skip::shared("models/mnist-vectors.json"),
    ) else {
        return;
    };
    let vectors: Vec<Value> = serde_json::from_slice(&std::fs::read(vectors).unwrap()).unwrap();
    let output = ModelProto::read(&model).unwrap().graph().output[0]
        .name
        .clone();
    let subjects = Subject::present(&[Subject::WGPU]);
    for vector in vectors {
        let tensor = |key: &str, name: &str, shape: &[usize]| {
            let values: Vec<f64> = serde_json::from_value(vector[key].clone()).unwrap();
            Tensor::from_values(TensorSpec::new(name, DType::F32, shape), values)
        };
        let example = Example::from_file(&model, vec![tensor("pixels", "Input3", &[1, 1, 28, 28])]);
        example.assert_gives("a digit", &[tensor("logits", &output, &[1, 10])], &subjects);
    }
}

#[test]
fn trained_squeezenet_is_right_in_both_files() {
    for dtype in [DType::F32, DType::F16] {
        let Some(path) = skip::shared(&format!("models/squeezenet-{dtype}.onnx")) else {
            return;
        };
        let name = ModelProto::read(&path).unwrap().graph().required_inputs()[0]
            .name
            .clone();
        let pixels = Fill::Uniform {
            low: 0.0,
            high: 255.0,
        };
        let input = pixels.tensor(TensorSpec::new(name, dtype, [1, 3, 224, 224]), 7);
        let example = Example::from_file(&path, vec![input]);
        example.assert_matches_reference(&dtype.to_string(), &Subject::present(&[Subject::WGPU]));
    }
}
