//! Models through the runner's own binary, on ONNX Runtime.

use std::process::Command;

use benchlab_datasets::networks::{INPUT_FILL, NETWORKS};
use benchlab_datasets::runtimes;
use benchlab_engine::{DType, Onnx, Precision, Task, TensorSpec, Work};
use benchlab_graph::onnx::{GraphBuilder, ModelProto};
use benchlab_measure::check::Tolerance;
use benchlab_record::skip;
use serde_json::Value;

use crate::{Folder, declared, encoder};

pub(crate) fn has_runtime() -> bool {
    let prepared = runtimes::prepare(&[runtimes::Runtime::OnnxRuntime]);
    prepared
        .map_err(|error| skip::missing(&format!("ONNX Runtime ({error:#})")))
        .is_ok()
}

/// Whether it succeeded, and what it printed.
fn verify(folder: &Folder, arguments: &[&str]) -> (bool, String) {
    let mut runner = Command::new(env!("CARGO_BIN_EXE_benchlab-runner"));
    runner
        .current_dir(folder.path())
        .args(["verify", "--engine", "ort-cpu"])
        .args(arguments);
    let output = runner.output().unwrap();
    (
        output.status.success(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn a_bare_text_model_with_external_weights_is_verified_in_both_precisions() {
    if has_runtime() {
        let (passed, printed) = verify(&encoder(), &["model.onnx", "--set", "precision=f32,f16"]);
        assert!(
            passed && printed.matches("  verified").count() == 2,
            "{printed}"
        );
    }
}

#[test]
fn a_model_that_amplifies_rounding_passes_unless_its_own_tolerance_forbids() {
    if !has_runtime() {
        return;
    }
    // The optimiser folds the factor into the weight, which rounds differently.
    let mut graph = GraphBuilder::new("touchy", 17);
    let weight = graph.floats(&[1, 1, 1, 1], &[0.7]);
    let factor = graph.floats(&[], &[3.3e6]);
    let product = graph.node("Conv", &["x", &weight]);
    let phase = graph.node("Mul", &[&product, &factor]);
    let wave = graph.node("Sin", &[&phase]);
    graph.output(&wave, "y", DType::F32);
    let mut model = graph.finish();
    model.graph_mut().input = vec![declared("x", DType::F32, "1 1 16 16")];
    let folder = Folder::new(&model);

    let (passed, printed) = verify(&folder, &["model.onnx"]);
    assert!(passed, "{printed}");
    for (tables, passes) in [
        ("[tolerance]\nscale = 1e-4", false),
        (
            "[tolerance]\nscale = 1e-4\n[tolerance.f32]\nscale = 0.5",
            true,
        ),
        (
            "[tolerance]\nscale = 0.5\n[tolerance.f32]\nscale = 1e-4",
            false,
        ),
        ("[tolerance.f16]\nscale = 1e-4", true),
    ] {
        let (passed, printed) = verify(&folder, &[folder.workload(tables)]);
        assert_eq!(passed, passes, "{tables}: {printed}");
    }
}

#[test]
fn trained_mnist_gives_the_recorded_logits_and_no_others() {
    let (Some(model), Some(vectors), true) = (
        skip::shared("models/mnist.onnx"),
        skip::shared("models/mnist-vectors.json"),
        has_runtime(),
    ) else {
        return;
    };
    let folder = Folder::new(&ModelProto::read(&model).unwrap());
    let vectors: Vec<Value> = serde_json::from_slice(&std::fs::read(vectors).unwrap()).unwrap();
    let save = |key: &str, shape: &[usize]| {
        let file = |(digit, vector): (usize, &Value)| {
            let (name, values) = (
                format!("{key}{digit}.npy"),
                serde_json::from_value::<Vec<f64>>(vector[key].clone()),
            );
            folder.npy(&name, DType::F32, shape, &values.unwrap());
            name
        };
        Vec::from_iter(vectors.iter().enumerate().map(file))
    };
    let (pixels, mut logits) = (save("pixels", &[1, 1, 28, 28]), save("logits", &[1, 10]));
    for is_right in [true, false] {
        let tables = format!(
            "[[input]]\nname = 'Input3'\nfile = {pixels:?}\n[[output]]\nname = 'Plus214_Output_0'\nexpect = {logits:?}"
        );
        let (passed, printed) = verify(&folder, &[folder.workload(&tables)]);
        assert!(
            passed == is_right && printed.contains(if is_right { "verified" } else { "wrong" }),
            "{printed}"
        );
        logits.swap(3, 4);
    }
}

/// A check is worth little if the answer to another input would pass it.
#[test]
fn generated_networks_answer_two_inputs_very_differently() {
    if !has_runtime() {
        return;
    }
    let engines = benchlab_runner::engines();
    let engine = engines
        .iter()
        .find(|engine| engine.name() == "ort-cpu")
        .unwrap();
    for network in NETWORKS {
        let shape = if network.name == "mnist" {
            [2, 1, 28, 28]
        } else {
            [2, 3, 224, 224]
        };
        let work = Work::Onnx(Onnx {
            model: network.file().unwrap(),
            optimise: false,
        });
        let task = Task::new(work, vec![TensorSpec::new("input", DType::F32, shape)]);
        let cache = tempfile::tempdir().unwrap();
        let mut instance = engine
            .load(&task, &engine.devices().unwrap()[0], cache.path())
            .unwrap();
        INPUT_FILL.write(DType::F32, 1, instance.input_mut(0, 0));
        instance.run(0).unwrap();

        let scores: Vec<_> = instance.outputs().unwrap()[0].values().collect();
        let size =
            (scores.iter().map(|score| score * score).sum::<f64>() / scores.len() as f64).sqrt();
        let (first, second) = scores.split_at(scores.len() / 2);
        let allowed = |score| Tolerance::for_precision(Precision::F16).allowed(score, size);
        let far = first
            .iter()
            .zip(second)
            .filter(|&(&one, other)| (one - other).abs() > 5.0 * allowed(one))
            .count();
        assert!(
            2 * far > first.len() && (0.1..100.0).contains(&size),
            "{}: {far} differ, at a size of {size}",
            network.name
        );
    }
}
