//! What the engines decline, and under which status.

use benchlab_datasets::linucb::trained;
use benchlab_engine::{DType, EngineError, Facts, Precision, Task, TensorSpec};
use benchlab_graph::onnx::GraphBuilder;

use crate::answers::branching;
use crate::bench::{Bench, answer, both, engine, floats};

#[track_caller]
fn assert_refused(bench: &Bench, task: &Task, status: &str, words: &str) {
    let outcome = bench.load(task).and_then(|mut instance| instance.run(0));
    let error = format!("{:?}", outcome.expect_err("the task is refused"));
    assert!(
        error.starts_with(status) && error.contains(words),
        "{error}"
    );
}

fn one_node(bench: &Bench, operator: &str, dtype: DType, shape: &[usize]) -> Task {
    let mut graph = GraphBuilder::new("test", 17);
    let x = graph.input("x", dtype, shape);
    let y = graph.node(operator, &[&x]);
    graph.output(&y, "y", dtype);
    bench.task(&graph.finish(), &TensorSpec::new("x", dtype, shape))
}

#[test]
fn a_matrix_product_or_all_of_the_work_on_the_cpu_is_refused() {
    let Some(bench) = Bench::new("ort-webgpu") else {
        return;
    };
    let mut task = trained(8, 1).into_task();
    task.options = [("forceCpuNodeNames".into(), "matmul_2".into())].into();
    assert_refused(&bench, &task, "Unsupported", "1 MatMul");
    let task = one_node(&bench, "Det", DType::F32, &[2, 2]);
    assert_refused(&bench, &task, "Unsupported", "1 Det");
}

#[test]
fn other_nodes_on_the_cpu_are_counted_and_named() {
    let Some(bench) = Bench::new("ort-webgpu") else {
        return;
    };
    let mut graph = GraphBuilder::new("test", 17);
    let x = graph.input("x", DType::F32, &[2, 2]);
    let square = graph.node("MatMul", &[&x, &x]);
    let determinant = graph.node("Det", &[&square]);
    let y = graph.node("Mul", &[&x, &determinant]);
    graph.output(&y, "y", DType::F32);
    let input = floats("x", &[2, 2], &[2.0, 0.0, 0.0, 1.0]);
    let mut instance = bench
        .load(&bench.task(&graph.finish(), &input.spec))
        .unwrap();
    let expected = floats("y", &[2, 2], &[8.0, 0.0, 0.0, 4.0]);
    assert_eq!(answer(&mut *instance, 0, &input), [expected]);
    let facts = instance.facts();
    assert_eq!(facts.details[Facts::NODES_ELSEWHERE], "1");
    assert_eq!(facts.notes, ["some nodes ran elsewhere: 1 Det"]);
}

#[test]
fn a_matrix_product_on_the_cpu_is_found_inside_a_branch() {
    let Some(bench) = Bench::new("ort-webgpu") else {
        return;
    };
    let mut task = bench.task(&branching(), &TensorSpec::new("x", DType::F32, [2, 2]));
    assert!(bench.load(&task).is_ok());
    task.options = [("forceCpuNodeNames".into(), "matmul_1".into())].into();
    assert_refused(&bench, &task, "Unsupported", "1 MatMul");
}

#[test]
fn arithmetic_on_shapes_may_stay_on_the_cpu() {
    let Some(bench) = Bench::new("ort-webgpu") else {
        return;
    };
    let mut graph = GraphBuilder::new("test", 17);
    let x = graph.symbolic_input("x", DType::F32, "batch", &[]);
    let shape = graph.node("Shape", &[&x]);
    let two = graph.integers(&[2]);
    let half = graph.node("Div", &[&shape, &two]);
    let tail = graph.node("Slice", &[&x, &half, &shape]);
    let y = graph.node("Neg", &[&tail]);
    graph.output(&y, "y", DType::F32);
    let input = floats("x", &[4], &[1.0, 2.0, 3.0, 4.0]);
    let mut task = bench.task(&graph.finish(), &input.spec);
    task.options = [("graph_optimization_level".into(), "disable".into())].into();
    let mut instance = bench.load(&task).unwrap();
    let expected = floats("y", &[2], &[-3.0, -4.0]);
    assert_eq!(answer(&mut *instance, 0, &input), [expected]);
    assert!(instance.facts().notes[0].contains("1 Div"));
    assert_eq!(instance.facts().details[Facts::NODES_ELSEWHERE], "0");
}

#[test]
fn options_and_precisions_are_never_ignored() {
    for bench in both() {
        let mut task = trained(8, 1).into_task();
        for (name, value, status) in [
            ("session.intra_op.allow_spining", "0", "Unsupported"),
            ("use_tf32", "1", "Unsupported"),
            ("execution_mode", "sideways", "Invalid"),
            ("session.set_denormal_as_zero", "on", "Invalid"),
        ] {
            task.options = [(name.into(), value.into())].into();
            assert_refused(&bench, &task, status, name);
        }
        task.options = [("session.intra_op.allow_spinning".into(), "false".into())].into();
        assert!(bench.load(&task).is_ok());
        task.precision = Precision::Tf32;
        assert_refused(&bench, &task, "Unsupported", "TF32");
    }
}

#[test]
fn a_faulty_model_is_invalid_and_a_missing_kernel_unsupported() {
    let Some(bench) = Bench::new("ort-cpu") else {
        return;
    };
    let task = bench.task_from_bytes(b"\x3a\x7fcut", &TensorSpec::new("x", DType::F32, [1]));
    assert_refused(&bench, &task, "Invalid", ".onnx");
    let task = one_node(&bench, "Add", DType::F32, &[2]);
    assert_refused(&bench, &task, "Invalid", "Add");
    let mut task = one_node(&bench, "Neg", DType::F32, &[2]);
    task.inputs[0].shape = vec![3];
    assert_refused(&bench, &task, "Invalid", "dimensions");
    let task = one_node(&bench, "Det", DType::F64, &[2, 2]);
    assert_refused(&bench, &task, "Unsupported", "Det");
}

#[test]
fn nvidia_engines_never_fall_back_to_the_cpu() {
    let Some(bench) = Bench::new("ort-cpu") else {
        return;
    };
    let task = trained(8, 1).into_task();
    for engine in ["ort-cuda", "tensorrt"].map(engine) {
        let cache = tempfile::tempdir().unwrap();
        match engine.devices() {
            Ok(devices) => {
                let mut instance = engine.load(&task, &devices[0], cache.path()).unwrap();
                let placement = &instance.facts().details["placement"];
                assert!(!placement.contains("CPUExecutionProvider"), "{placement}");
            }
            Err(_) => {
                let outcome = engine.load(&task, &bench.device, cache.path());
                assert!(matches!(outcome, Err(EngineError::Unavailable { .. })));
            }
        }
    }
}
