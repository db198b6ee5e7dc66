//! A result's name follows from that result alone, and stays when its tool changes.

use serde_json::{Value, json};

use super::*;

fn name(file: &str, text: &str) -> String {
    let first = results(file, text).remove(0);
    first.split(" | ").next().unwrap().to_owned()
}

fn trtexec(version: &str, options: &str, facts: &str) -> String {
    let start = format!("&&&& RUNNING TensorRT.trtexec [TensorRT v{version}] # trtexec {options}");
    name("log", &format!("{start}\n{facts}\n[I] Throughput: 5 qps\n"))
}

fn llama_bench(fields: Value) -> String {
    let mut row = json!({"model_filename": "m1.gguf", "n_prompt": 8, "n_gen": 0, "avg_ts": 5});
    (row.as_object_mut().unwrap()).extend(fields.as_object().unwrap().clone());
    name("file", &row.to_string())
}

/// Each result is stored alike alone, before the other and after it, and apart from it.
fn assert_independent(rows: [&str; 2], file: impl Fn(&[&str]) -> String) {
    let alone = rows.map(|row| results("file", &file(&[row])));
    assert_ne!(
        name("file", &file(&rows[..1])),
        name("file", &file(&rows[1..]))
    );
    let mut expected = alone.concat();
    expected.sort();
    for order in [rows, [rows[1], rows[0]]] {
        let mut together = results("file", &file(&order));
        together.sort();
        assert_eq!(together, expected);
    }
}

#[test]
fn no_name_depends_on_its_place_or_its_neighbours() {
    assert_independent(
        [
            r#"{"command": "make", "times": [1], "parameters": {"jobs": "1"}}"#,
            r#"{"command": "make", "times": [2], "parameters": {"jobs": "4"}}"#,
        ],
        |rows| format!(r#"{{"results": [{}]}}"#, rows.join(",")),
    );
    assert_independent(["m,8,0,0,ok,5", "m,8,0,1,late,6"], |rows| {
        let header = "model_type,n_prompt,n_gen,fused,remark,avg_ts";
        format!("{header}\n{}\n", rows.join("\n"))
    });
    assert_independent(
        [
            "| llama 7B Q4_0 | 3.56 GiB | 6.74 B | pp512 | 9.0 ± 1 |",
            "| llama 7B Q4_0 | 3.83 GiB | 7.24 B | pp512 | 8.0 ± 1 |",
        ],
        |rows| {
            format!(
                "| model | size | params | test | t/s |\n{}",
                rows.join("\n")
            )
        },
    );
    assert_independent(["reader", "writer"], |programs| {
        let heading = "fastest │ slowest │ median │ mean │ samples │ iters";
        let row = "╰─ parse  1 µs │ 1 µs │ 1 µs │ 1 µs │ 9 │ 9";
        let tree = |program| format!("{program}    {heading}\n{row}\n");
        programs.iter().map(tree).collect()
    });
}

#[test]
fn unlike_results_of_one_name_fail_instead_of_sharing_a_series() {
    let text = r#"{"results": [{"command": "a", "times": [1]}, {"command": "a", "times": [9]}]}"#;
    let [only] = &results("file", text)[..] else {
        panic!("a value was stored");
    };
    assert!(only.starts_with("a failed: 2 results"), "{only}");
}

#[test]
fn models_with_one_file_name_are_told_apart_by_their_folders() {
    for (options, expected) in [
        ("--onnx=models/small/1/model.onnx", "small/1/model.onnx"),
        (
            "--onnx=my nets/model.onnx --fp16",
            "my nets/model.onnx/fp16",
        ),
        ("--onnx=a.onnx --loadEngine=int8/a.plan", "int8/a.plan"),
    ] {
        assert_eq!(trtexec("100300", options, ""), expected);
    }
    let file = json!({"model_filename": "/models/qwen/model.gguf"});
    assert_eq!(llama_bench(file), "qwen/model/pp8");
    let times = r#"[{"computeMs": 1, "latencyMs": 2}]"#;
    assert_eq!(name("ranker/night-3/times.json", times), "ranker/times");
}

#[test]
fn trtexec_names_what_ran_whichever_defaults_its_version_has() {
    for (old, new, expected) in [
        ("", "--includeDataTransfers --noCudaGraph", "a.onnx"),
        (
            "--useCudaGraph",
            "--includeDataTransfers",
            "a.onnx/useCudaGraph",
        ),
        (
            "--noDataTransfers",
            "--noCudaGraph",
            "a.onnx/noDataTransfers",
        ),
        (
            "--useCudaGraph --noDataTransfers --streams=2",
            "--infStreams=2",
            "a.onnx/infStreams=2,noDataTransfers,useCudaGraph",
        ),
    ] {
        assert_eq!(
            trtexec("8601", &format!("--onnx=a.onnx {old}"), ""),
            expected
        );
        assert_eq!(
            trtexec("110300", &format!("--onnx=a.onnx {new}"), ""),
            expected
        );
    }
    let facts = "[I] Data transfers: Enabled\n[I] CUDA Graph: Enabled";
    assert_eq!(trtexec("", "--onnx=a.onnx", facts), "a.onnx/useCudaGraph");
}

#[test]
fn llama_bench_keeps_a_name_when_a_build_respells_a_setting() {
    for (old, new) in [
        (json!({"use_mmap": true}), json!({"load_mode": "auto"})),
        (json!({"use_mmap": true}), json!({"load_mode": "mmap"})),
        (json!({"use_mmap": false}), json!({"load_mode": "none"})),
        (json!({"n_gpu_layers": 99}), json!({"n_gpu_layers": -1})),
        (json!({}), json!({"novelty": "off", "avg_warm_ts": 7.5})),
    ] {
        assert_eq!(llama_bench(old), llama_bench(new));
    }
    assert_eq!(
        llama_bench(json!({"load_mode": "mlock"})),
        "m1/pp8/lm=mlock"
    );
}
