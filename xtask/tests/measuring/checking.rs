//! "Checked" means checked: no wrong answer passes, and no right one is refused.

use benchlab_datasets::tensor_file;
use benchlab_engine::{DType, Tensor, TensorSpec};
use benchlab_graph::onnx::GraphBuilder;
use serde_json::{Value, json};

use crate::support::{BRIEFLY, Sandbox, assert_mentions, case, gate, text};

const LEN: usize = 16384;
const VERIFY: &str = "verify --iterations 2 --threads 1";

/// With the engines that run a kernel and its reference.
fn sandbox() -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    (sandbox.has("wgpu") && sandbox.has("ort-cpu")).then_some(sandbox)
}

/// `y = operator(x)`, or with constants `y = operator(x, constants)`, which repeat along `x`.
fn write_model(sandbox: &Sandbox, name: &str, operator: &str, constants: &[f32]) {
    let mut graph = GraphBuilder::new(name, 17);
    let x = graph.input("x", DType::F32, &[LEN]);
    let y = if constants.is_empty() {
        graph.node(operator, &[&x])
    } else {
        let constants = graph.floats(&[LEN], &constants.repeat(LEN / constants.len()));
        graph.node(operator, &[&x, &constants])
    };
    graph.output(&y, "y", DType::F32);
    sandbox.write(&format!("{name}.onnx"), graph.finish().to_bytes());
}

/// A kernel that writes `value`, an expression of the input `v` and its index `i`. `keys` are the
/// further keys of the workload, of its input and of its output.
fn write_kernel(sandbox: &Sandbox, name: &str, value: &str, [own, input, output]: [&str; 3]) {
    let shader = format!(
        "@group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) at: vec3u) {{ let i = at.x; let v = x[i]; y[i] = {value}; }}"
    );
    sandbox.write(&format!("{name}.wgsl"), shader);
    let buffer = format!("dtype = 'f32'\nlen = {LEN}");
    let workload = format!(
        "name = '{name}'\nkind = 'kernel'\nwgsl = '{name}.wgsl'\nentry = 'main'\nthreads = {LEN}\n{own}
        [[buffer]]\nname = 'x'\n{buffer}\n{input}\n[[buffer]]\nname = 'y'\noutput = true\n{buffer}\n{output}"
    );
    sandbox.write(&format!("{name}.toml"), workload);
}

#[track_caller]
fn assert_parity(result: &Value, id: &str, verdict: &str, words: &str) {
    let parity = gate(result, id, "parity");
    assert_eq!(parity["verdict"], verdict, "{parity}");
    assert_mentions(text(&parity["detail"]), &[words]);
}

#[test]
fn a_check_that_could_not_fail_is_tightened_or_inconclusive() {
    let Some(sandbox) = sandbox() else { return };
    write_model(&sandbox, "relu", "Relu", &[]);
    write_model(&sandbox, "root", "Sqrt", &[]);
    write_model(&sandbox, "offset", "Add", &[1e4]);
    write_model(&sandbox, "drowned", "Add", &[1e7]);
    write_model(&sandbox, "mixed", "Mul", &[1e8, 1.0]);
    write_model(&sandbox, "zero", "Mul", &[0.0]);
    write_model(&sandbox, "floor", "Floor", &[]);
    let mut graph = GraphBuilder::new("silu", 17);
    let x = graph.input("x", DType::F32, &[LEN]);
    let sigmoid = graph.node("Sigmoid", &[&x]);
    let y = graph.node("Mul", &[&x, &sigmoid]);
    graph.output(&y, "y", DType::F32);
    sandbox.write("silu.onnx", graph.finish().to_bytes());
    let kernels = [
        ("relu", "max(v, 0.0)", "pass", ""),
        ("relu", "v", "fail", "on signed inputs"),
        ("root", "sqrt(v)", "pass", ""),
        ("offset", "v + 1e4", "pass", ""),
        ("offset", "1e4", "fail", "is 10000.0"),
        ("drowned", "1e7", "inconclusive", "ignores the input"),
        ("mixed", "select(v, v * 1e8, i % 2 == 0)", "pass", ""),
        (
            "mixed",
            "select(-v, v * 1e8, i % 2 == 0)",
            "fail",
            "at index",
        ),
        ("zero", "0.0", "inconclusive", "zeros would pass"),
    ];
    for (index, (model, value, ..)) in kernels.iter().enumerate() {
        let reference = format!("reference = '{model}.onnx'");
        write_kernel(&sandbox, &format!("k{index}"), value, [&reference, "", ""]);
    }
    let relu = "reference = 'relu.onnx'";
    write_kernel(&sandbox, "ranged", "v", [relu, "range = [0, 1]", ""]);
    // The reference is itself inexact far out in the tail, and a nudge crosses some steps.
    let tail = ["reference = 'silu.onnx'", "range = [-20, 20]", ""];
    write_kernel(&sandbox, "tail", "v / (1 + exp(-v))", tail);
    let steps = ["reference = 'floor.onnx'", "range = [0, 2000]", ""];
    write_kernel(&sandbox, "steps", "floor(v) + f32(i == 7)", steps);
    let lax = format!("{relu}\ntolerance.absolute = 5");
    write_kernel(&sandbox, "lax", "0.0", [&lax, "", ""]);
    write_model(&sandbox, "nan", "Mul", &[f32::NAN]);

    let result = sandbox.json(&format!("{VERIFY} *.toml nan.onnx --engine wgpu"), 1);

    for (index, (.., verdict, words)) in kernels.iter().enumerate() {
        assert_parity(&result, &format!("k{index}@"), verdict, words);
    }
    assert_parity(&result, "ranged@", "pass", "");
    assert_parity(&result, "tail@", "pass", "");
    assert_parity(&result, "steps@", "fail", "index 7");
    assert_parity(&result, "lax@", "inconclusive", "zeros would pass");
    assert_parity(&result, "nan", "inconclusive", "NaN");
    let timed = sandbox.json(&format!("bench k1.toml --quick {BRIEFLY}"), 1);
    assert_parity(&timed, "k1@", "fail", "on signed inputs");
}

#[test]
fn an_expected_file_is_tested_too() {
    let Some(sandbox) = sandbox() else { return };
    let save = |name: &str, value: fn(f64, usize) -> f64| {
        let values = (0..LEN).map(|index| value(index as f64 / LEN as f64, index));
        let tensor = Tensor::from_values(TensorSpec::new("", DType::F32, [LEN]), values);
        tensor_file::write_npy(&sandbox.project.join(name), tensor.view()).unwrap();
    };
    save("x.npy", |x, _| x);
    save("offset.npy", |x, _| x + 1e4);
    save("mixed.npy", |x, index| x * [1e5, 1.0][index % 2]);
    let kernels = [
        ("offset", "v + 1e4", "pass", ""),
        ("offset", "1e4", "fail", "is 10000.0"),
        ("mixed", "select(v, v * 1e5, i % 2 == 0)", "pass", ""),
        (
            "mixed",
            "select(0.0, v * 1e5, i % 2 == 0)",
            "inconclusive",
            "as zeros",
        ),
    ];
    for (index, (file, value, ..)) in kernels.iter().enumerate() {
        let keys = ["", "file = 'x.npy'", &format!("expect = '{file}.npy'")];
        write_kernel(&sandbox, &format!("k{index}"), value, keys);
    }
    let result = sandbox.json(&format!("{VERIFY} *.toml"), 1);
    for (index, (.., verdict, words)) in kernels.iter().enumerate() {
        assert_parity(&result, &format!("k{index}@"), verdict, words);
    }
}

#[test]
fn a_reference_that_breaks_or_is_dropped_fails_the_run() {
    let Some(sandbox) = sandbox() else { return };
    let bench = |code| {
        let line = format!("bench k.toml --replicates 1 --first-use 0 --memory 0 {BRIEFLY}");
        sandbox.json(&line, code)
    };
    let points = || sandbox.json("query 'select count(*) from points'", 0);
    write_model(&sandbox, "double", "Mul", &[2.0]);
    write_kernel(
        &sandbox,
        "k",
        "2 * v",
        ["reference = 'double.onnx'", "", ""],
    );
    bench(0);
    let stored = points();

    write_model(&sandbox, "double", "NoSuchOperator", &[]);
    let broken = bench(1);
    let words = ["its reference failed", "NoSuchOperator"];
    assert_mentions(text(&case(&broken, "k@")["reason"]), &words);
    assert_eq!(points(), stored);

    write_kernel(&sandbox, "k", "3 * v", [""; 3]);
    for _ in 0..2 {
        assert_eq!(gate(&bench(1), "k@", "still-checked")["verdict"], "fail");
    }
    sandbox
        .run("mark retire k --reason 'it has no reference now'")
        .expect(0);
    let result = sandbox.run(&format!("bench k.toml --quick {BRIEFLY} --details"));
    assert!(
        !result.stdout.contains("still-checked"),
        "{}",
        result.stdout
    );
}

#[test]
fn answers_are_stored_once_and_not_for_a_refused_case() {
    let Some(sandbox) = sandbox() else { return };
    let entries = || {
        sandbox
            .beside("cache/answers")
            .read_dir()
            .map_or(0, Iterator::count)
    };
    write_model(&sandbox, "sine", "Sin", &[]);
    let refused = sandbox.json(&format!("{VERIFY} sine.onnx --engine wgpu"), 1);
    assert_eq!(case(&refused, "@wgpu")["status"], "unsupported");
    assert_eq!(entries(), 0);

    write_model(&sandbox, "double", "Mul", &[2.0]);
    for (value, more) in [("2 * v", ""), ("v + v", "tolerance.relative = 1e-6")] {
        let keys = format!("reference = 'double.onnx'\n{more}");
        write_kernel(&sandbox, "k", value, [&keys, "", ""]);
        sandbox.run(&format!("{VERIFY} k.toml")).expect(0);
        assert_eq!(entries(), 1);
    }
}

#[test]
fn an_index_is_right_if_its_score_is_within_tolerance_of_the_best() {
    let sandbox = Sandbox::new();
    if !sandbox.has("ort-cpu") {
        return;
    }
    // Among so many rows, some have two best scores that f16 cannot tell apart.
    let mut graph = GraphBuilder::new("classes", 17);
    let x = graph.input("x", DType::F32, &[1024, 100]);
    let y = graph.node_with("ArgMax", &[&x], [("axis", 1.into())]);
    graph.output(&y, "y", DType::I64);
    sandbox.write("classes.onnx", graph.finish().to_bytes());
    let line = format!("{VERIFY} classes.onnx --engine ort-cpu --set precision=f16 --strict");
    assert_parity(&sandbox.json(&line, 0), "classes", "pass", "");
}

#[test]
fn a_wrong_case_is_timed_on_request_and_joins_no_history() {
    let sandbox = Sandbox::new();
    let line = format!("bench linucb --engine cpu,scripted-zeros --replicates 1 {BRIEFLY}");
    let result = sandbox.json(&format!("{line} --time-wrong"), 1);
    let wrong = case(&result, "@scripted-zeros");
    assert_eq!(
        [&wrong["status"], &wrong["metrics"]],
        [&json!("wrong"), &json!({})]
    );
    assert!(wrong["latency_while_wrong"]["value"].is_number(), "{wrong}");
    let engines = sandbox.json("query 'select distinct engine from points'", 0);
    assert_eq!(engines, json!([{"engine": "cpu"}]));
    let unasked = sandbox.json(&line, 1);
    assert!(case(&unasked, "@scripted-zeros")["latency_while_wrong"].is_null());
}
