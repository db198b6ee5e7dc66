//! What each tool's file becomes.

use benchlab_record::Direction;

use super::*;

fn fixture(name: &str) -> &'static str {
    FIXTURES.iter().find(|(known, _)| *known == name).unwrap().1
}

fn check(name: &str, expected_origin: &str, expected: &[&str]) -> History {
    let options = Options::default();
    let (history, _) = stored(read(name, fixture(name), &options).unwrap());
    assert_eq!(lines(&history), expected, "{name}");
    assert_eq!(origin(&history), expected_origin, "{name}");
    history
}

#[test]
fn google_benchmark_folds_repetitions_and_keeps_errors() {
    check(
        "google_benchmark.json",
        "runner-17 2024-05-06T07:08:09Z -",
        &[
            "copy/8 | cpu-time | 2000 ns",
            "copy/8 | latency | 4000 ns",
            "copy/8 | latency.mean | 4000 ns",
            "fill | latency | 9 ns",
            "running_mean | latency | 7000000 ns",
            "running_mean | throughput | 50 items/s",
            "upload failed: no device",
        ],
    );
}

#[test]
fn pytest_benchmark_gives_medians_with_or_without_data() {
    check(
        "pytest_benchmark.json",
        "laptop 2024-05-06T07:08:09.25Z 0a1b2c3",
        &[
            "t.py::test_load | latency | 500000000 ns",
            "t.py::test_load | latency.mean | 750000000 ns",
            "t.py::test_sort | latency | 2000000 ns",
            "t.py::test_sort | latency.mean | 4000000 ns",
        ],
    );
}

#[test]
fn hyperfine_keeps_a_failed_command_out_of_latency() {
    check(
        "hyperfine_1.json",
        "imported - -",
        &[
            "false | time-to-failure | 500000000 ns",
            "make jobs=1 | latency | 2000000000 ns",
            "make jobs=1 | latency.mean | 2000000000 ns",
            "make jobs=4 | latency | 1000000000 ns",
            "false failed: 1 of 1 runs ended with a signal",
        ],
    );
    check(
        "hyperfine_2.json",
        "imported 2024-05-06T07:08:09Z -",
        &[
            "build | latency | 1500000000 ns",
            "build | peak-memory | 200 bytes",
        ],
    );
}

#[test]
fn nvbench_tells_an_exception_from_a_skip() {
    let history = check(
        "nvbench.json",
        "imported - -",
        &[
            "scan/Device=0 N=1 | device-time | 375000000 ns",
            "scan/Device=0 N=3 failed: Unexpected error: out of memory",
        ],
    );
    assert_eq!(history.series[0].key.device.as_deref(), Some("Test GPU"));
}

#[test]
fn nvbench_samples_are_found_beside_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("nvbench.json");
    let has_samples = || {
        let options = Options::default();
        let (history, _) =
            stored(read(path.to_str().unwrap(), fixture("nvbench.json"), &options).unwrap());
        history
            .sources
            .iter()
            .any(|source| source.samples.is_some())
    };
    assert!(!has_samples());
    std::fs::create_dir(folder.path().join("nvbench.json-bin")).unwrap();
    let bytes = [0.25_f32, 0.5].map(f32::to_le_bytes).concat();
    std::fs::write(folder.path().join("nvbench.json-bin/0.bin"), bytes).unwrap();
    assert!(has_samples());
}

#[test]
fn github_action_takes_direction_from_the_tool() {
    let history = check(
        "github_action.txt",
        "imported 2023-11-14T22:13:20Z aaa",
        &[
            "Hash | latency | 12500000 ns",
            "Scores/recall | value | 0.9 share",
            "Scores/precision failed: its value is null",
        ],
    );
    assert_eq!(history.series[1].key.direction, Direction::HigherIsBetter);
}

#[test]
fn divan_tells_counters_and_output_from_times() {
    check(
        "divan.txt",
        "imported - -",
        &[
            "suite/chatty | latency | 120000000000 ns",
            "suite/chatty | latency.mean | 120000000000 ns",
            "suite/read file/4 KiB | bandwidth | 2147483648 bytes/s",
            "suite/read file/4 KiB | latency | 2000 ns",
            "suite/read file/4 KiB | latency.mean | 3000 ns",
            "suite/read file/4 KiB | max-alloc.count | 1 ",
            "suite/read file/4 KiB | max-alloc.size | 4000 bytes",
            "suite/broken failed: it started and gave no times",
        ],
    );
}

#[test]
fn llama_bench_names_a_test_alike_in_csv_and_json() {
    for name in ["llama_bench.csv", "llama_bench.json"] {
        check(
            name,
            "imported 2024-05-06T07:08:09Z 1234abc",
            &["tiny/pp16+tg8 @ d32/backend=CUDA,fa=1,ngl=99 | tokens-per-second | 48 tokens/s"],
        );
    }
    check(
        "llama_bench.md",
        "imported - 1234abc",
        &[
            "tiny 1B Q4_0 0.60GiB/pp512/backend=CUDA,fa=1,ngl=99 | tokens-per-second | 1500.25 tokens/s",
            "tiny 1B Q4_0 0.60GiB/tg128/backend=CUDA,fa=1,ngl=99 | tokens-per-second | 80.5 tokens/s",
        ],
    );
}

#[test]
fn trtexec_reads_old_and_new_summaries_and_exported_times() {
    check(
        "trtexec.txt",
        "imported 2024-03-05T05:06:07Z -",
        &[
            "net.onnx | latency | 3000000 ns",
            "net.onnx | throughput | 400 qps",
            "net.plan/batch=4,fp16 | device-time | 2000000 ns",
            "net.plan/batch=4,fp16 | latency | 2500000 ns",
            "big.onnx failed: Out of memory",
        ],
    );
    check(
        "trtexec.timing.json",
        "imported - -",
        &[
            "trtexec | device-time | 1500000 ns",
            "trtexec | download-time | 250000 ns",
            "trtexec | latency | 2000000 ns",
            "trtexec | upload-time | 250000 ns",
        ],
    );
}

#[test]
fn options_supply_only_what_a_file_lacks() {
    let options = Options {
        commit: Some("fff".into()),
        host: Some("lab".into()),
        time: "2020-01-01T00:00:00Z".parse().ok(),
        ..Options::default()
    };
    let csv = "name,value,host\na,1,own\n";
    for (text, expected) in [
        (fixture("hyperfine_1.json"), "lab 2020-01-01T00:00:00Z fff"),
        (
            fixture("pytest_benchmark.json"),
            "lab 2024-05-06T07:08:09.25Z 0a1b2c3",
        ),
        (csv, "own 2020-01-01T00:00:00Z fff"),
    ] {
        assert_eq!(
            origin(&stored(read("file", text, &options).unwrap()).0),
            expected
        );
    }
}

#[test]
fn windows_line_ends_colours_and_fences_change_nothing() {
    let options = Options::default();
    for (name, text) in FIXTURES {
        let saved = format!("```\n\x1b[1m{text}\x1b[0m```\n").replace('\n', "\r\n");
        let [clean, saved] =
            [text, &saved].map(|text| lines(&stored(read(name, text, &options).unwrap()).0));
        assert_eq!(saved, clean, "{name}");
    }
}
