//! Right answers, from the provider that was asked for.

use benchlab_datasets::linucb::{FEATURE_FILL, trained};
use benchlab_engine::{DType, DeviceKind, POISON, Precision, Tensor, TensorSpec, Work};
use benchlab_graph::onnx::{DimensionValue, GraphBuilder, ModelProto, ValueInfoProto};
use benchlab_record::skip;

use crate::bench::{Bench, answer, both, floats};

fn unary(operator: &str, from: DType, to: DType) -> ModelProto {
    let mut graph = GraphBuilder::new("test", 17);
    let x = graph.symbolic_input("x", from, "batch", &[]);
    let y = graph.node(operator, &[&x]);
    graph.output(&y, "y", to);
    graph.finish()
}

/// Squares `x`, of shape `[rows, 2]`, if its sum is positive, and otherwise negates it.
pub(crate) fn branching() -> ModelProto {
    let branch = |operator: &str, inputs: &[&str]| {
        let mut graph = GraphBuilder::new(operator, 17);
        let value = graph.node(operator, inputs);
        graph.output(&value, operator, DType::F32);
        graph.finish().graph().clone().into()
    };
    let mut graph = GraphBuilder::new("test", 17);
    let x = graph.symbolic_input("x", DType::F32, "rows", &[2]);
    let (sum, zero) = (graph.node("ReduceSum", &[&x]), graph.floats(&[], &[0.0]));
    let is_positive = graph.node("Greater", &[&sum, &zero]);
    let branches = [
        ("then_branch", branch("MatMul", &[&x, &x])),
        ("else_branch", branch("Neg", &[&x])),
    ];
    let y = graph.node_with("If", &[&is_positive], branches);
    graph.output(&y, "y", DType::F32);
    graph.finish()
}

#[test]
fn a_branch_that_is_not_taken_need_not_fit_the_sizes() {
    for bench in both() {
        let input = floats("x", &[1, 2], &[-1.0, -2.0]);
        let task = bench.task(&branching(), &input.spec);
        // The second time, the cache knows.
        for _ in 0..2 {
            let mut instance = bench.load(&task).unwrap();
            let expected = floats("y", &[1, 2], &[1.0, 2.0]);
            assert_eq!(answer(&mut *instance, 0, &input), [expected]);
            let notes = instance.facts().notes;
            assert!(notes.iter().any(|note| note.contains("left free")));
        }
        let fitting = bench.task(&branching(), &TensorSpec::new("x", DType::F32, [2, 2]));
        let notes = bench.load(&fitting).unwrap().facts().notes;
        assert!(!notes.iter().any(|note| note.contains("left free")));
    }
}

#[test]
fn linucb_follows_its_definition_on_each_set_of_inputs() {
    let dot = |row: &[f32], x: &[f64]| row.iter().zip(x).map(|(&w, x)| f64::from(w) * x).sum();
    for bench in both() {
        let agent = trained(67, 5);
        let mut instance = bench.load(&agent.clone().into_task()).unwrap();
        for (set, seed) in [(0, 1), (1, 2), (0, 3)] {
            let input = FEATURE_FILL.tensor(agent.input(), seed);
            let outputs = answer(&mut *instance, set, &input);
            assert_eq!(outputs[0].spec, agent.outputs()[0]);
            assert_eq!(outputs[1].spec, agent.outputs()[1]);
            let states: Vec<_> = input.view().values().collect();
            let found = outputs[0].view().values().zip(outputs[1].view().values());
            for (x, (action, score)) in states.chunks(8).zip(found) {
                let rewards: Vec<f64> = agent.weights.iter().map(|row| dot(row, x)).collect();
                let best = rewards.iter().copied().fold(f64::MIN, f64::max);
                let terms = agent
                    .inverse
                    .iter()
                    .zip(x)
                    .map(|(row, at)| at * dot(row, x));
                let bonus = f64::from(agent.alpha) * terms.sum::<f64>().sqrt();
                assert!(best - rewards[action as usize] < 1e-5);
                assert!((best + bonus - score).abs() < 1e-4);
            }
        }
        instance.poison().unwrap();
        let outputs = instance.outputs().unwrap();
        assert_eq!(outputs[1].bytes, [POISON; 67 * 4]);

        let provider = match bench.device.kind {
            DeviceKind::Cpu => "on CPUExecutionProvider (1 Add, 1 ArgMax",
            _ => "on WebGpuExecutionProvider (1 Add, 1 ArgMax",
        };
        let details = instance.facts().details;
        assert!(details["placement"].contains(provider), "{details:?}");
        assert!(details["onnxruntime"].starts_with("1."), "{details:?}");
    }
}

#[test]
fn trained_mnist_gives_its_published_logits() {
    let Some(model) = skip::shared("models/mnist.onnx") else {
        return;
    };
    let vectors = std::fs::read(model.with_file_name("mnist-vectors.json")).unwrap();
    let vectors: serde_json::Value = serde_json::from_slice(&vectors).unwrap();
    let numbers = |list: &serde_json::Value| serde_json::from_value::<Vec<f64>>(list.clone());
    for bench in both() {
        let spec = TensorSpec::new("Input3", DType::F32, [1, 1, 28, 28]);
        let task = bench.task_from_bytes(&std::fs::read(&model).unwrap(), &spec);
        let mut instance = bench.load(&task).unwrap();
        for vector in vectors.as_array().unwrap() {
            let image = Tensor::from_values(spec.clone(), numbers(&vector["pixels"]).unwrap());
            let logits = answer(&mut *instance, 0, &image).remove(0);
            let expected = numbers(&vector["logits"]).unwrap();
            assert_eq!(logits.spec.elements(), expected.len());
            for (found, expected) in logits.view().values().zip(expected) {
                assert!((found - expected).abs() < 0.01, "{found} is not {expected}");
            }
        }
    }
}

#[test]
fn an_output_takes_the_shape_that_the_data_gives_it() {
    let Some(bench) = Bench::new("ort-cpu") else {
        return;
    };
    let input = floats("x", &[4], &[0.0, 7.0, 0.0, 1.0]);
    let mut model = unary("NonZero", DType::F32, DType::I64);
    let traced = |count| Some([1, count].map(DimensionValue::Size).to_vec());
    // The last fits the first input, and not the second.
    for declared in [None, traced(4), traced(2)] {
        model.graph_mut().output = vec![ValueInfoProto::tensor("y", DType::I64, declared)];
        let mut instance = bench.load(&bench.task(&model, &input.spec)).unwrap();
        let indices = answer(&mut *instance, 0, &input).remove(0);
        assert_eq!(indices.view().values().collect::<Vec<_>>(), [1.0, 3.0]);
        let none = answer(&mut *instance, 1, &floats("x", &[4], &[])).remove(0);
        assert_eq!(none.spec.shape, [1, 0]);
    }
}

#[test]
fn a_symbolic_batch_is_pinned_so_that_outputs_are_bound() {
    for bench in both() {
        let input = floats("x", &[3], &[1.0, -2.0, 3.0]);
        let model = unary("Neg", DType::F32, DType::F32);
        let mut instance = bench.load(&bench.task(&model, &input.spec)).unwrap();
        let expected = floats("y", &[3], &[-1.0, 2.0, -3.0]);
        assert_eq!(answer(&mut *instance, 0, &input), [expected]);
        assert_eq!(instance.facts().details["outputs-allocated-per-call"], "0");
    }
}

#[test]
fn casts_around_an_f16_node_are_noted() {
    let Some(bench) = Bench::new("ort-cpu") else {
        return;
    };
    let input = TensorSpec::new("x", DType::F16, [2]);
    for (operator, notes) in [("Acosh", 1), ("Identity", 0)] {
        let mut task = bench.task(&unary(operator, DType::F16, DType::F16), &input);
        task.precision = Precision::F16;
        assert_eq!(bench.load(&task).unwrap().facts().notes.len(), notes);
    }
}

#[test]
fn the_profile_shows_the_graph_as_it_ran() {
    let Some(bench) = Bench::new("ort-cpu") else {
        return;
    };
    let mut graph = GraphBuilder::new("test", 17);
    let x = graph.input("x", DType::F32, &[2]);
    let same = graph.node("Identity", &[&x]);
    let y = graph.node("Neg", &[&same]);
    graph.output(&y, "y", DType::F32);
    let mut task = bench.task(&graph.finish(), &TensorSpec::new("x", DType::F32, [2]));
    let operations = |task: &_| -> Vec<_> {
        let steps = bench.load(task).unwrap().profile().unwrap();
        steps.into_iter().map(|step| step.operation).collect()
    };
    assert_eq!(operations(&task), ["Neg"]);

    let mut by_option = task.clone();
    by_option.options = [("graph_optimization_level".into(), "disable".into())].into();
    assert_eq!(operations(&by_option), ["Identity", "Neg"]);
    if let Work::Onnx(onnx) = &mut task.work {
        onnx.optimise = false;
    }
    assert_eq!(operations(&task), ["Identity", "Neg"]);
}
