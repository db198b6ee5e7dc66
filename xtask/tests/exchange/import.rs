//! Real files of other tools, and what the command promises about any file.

use std::collections::BTreeSet;

use benchlab_record::{skip, units};
use serde_json::{Value, json};

use crate::{Lab, items, nights, text};

#[test]
fn real_files_import_with_the_expected_counts_and_values() {
    let Some(folder) = skip::shared("formats") else {
        return;
    };
    let expected: Value =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let lab = Lab::new();
    let mut summaries = Vec::new();
    for file in items(&expected) {
        let name = text(&file["file"]);
        let path = folder.join(name);
        summaries.push(lab.json(&[
            "import",
            path.to_str().unwrap(),
            "--host",
            name,
            "--format",
            "json",
        ]));
    }
    let (points, samples) = (lab.query("select * from points"), lab.query(
        "select host, metric, count(*) as n, first(value) as head, max(value) as most from samples group by host, metric",
    ));
    for (file, summary) in items(&expected).iter().zip(summaries) {
        let name = text(&file["file"]);
        let of_file = |rows: &[Value]| -> Vec<Value> {
            rows.iter()
                .filter(|row| row["host"] == name)
                .cloned()
                .collect()
        };
        let (points, samples) = (of_file(&points), of_file(&samples));
        let benchmarks: BTreeSet<_> = points
            .iter()
            .map(|point| text(&point["benchmark"]))
            .collect();
        assert_eq!(json!(benchmarks.len()), file["benchmarks"], "{name}");
        assert!(
            file["points"].is_null() || file["points"] == points.len(),
            "{name}"
        );
        assert!(
            file["samples"].is_null() || samples.iter().all(|row| row["n"] == file["samples"]),
            "{name}"
        );
        let failures = items(&summary["files"][0]["failures"]);
        let failed: Vec<_> = failures
            .iter()
            .map(|failure| failure["benchmark"].clone())
            .collect();
        if benchmarks.is_empty() {
            assert_eq!(failed.len(), 1, "{name}");
        } else {
            assert_eq!(
                failed,
                [items(&file["errored"]), items(&file["nonzero_exit"])].concat(),
                "{name}"
            );
        }
        for spot in items(&file["spots"]) {
            assert!(holds(spot, &points, &samples), "{name} lacks {spot}");
        }
    }
}

fn holds(spot: &Value, points: &[Value], samples: &[Value]) -> bool {
    let scale = units::nanoseconds_in(text(&spot["unit"]).trim_end_matches("/iter"));
    let wanted = spot["value"].as_f64().unwrap() * scale.unwrap_or(1.0);
    let is_wanted = |value: &Value| (value.as_f64().unwrap() - wanted).abs() <= 1e-9 * wanted;
    let is_spot = |point: &Value| {
        is_wanted(&point["value"])
            && point["unit"] == scale.map_or(text(&spot["unit"]), |_| units::NANOSECONDS)
            && text(&point["benchmark"]).contains(text(&spot["name"]))
            && (spot["commit"].is_null() || point["commit"] == spot["commit"])
            && spot["date"].as_i64().is_none_or(|date| {
                text(&point["time"])
                    .parse::<jiff::Timestamp>()
                    .unwrap()
                    .as_millisecond()
                    == date
            })
            && (point["direction"] == "higher-is-better") == scale.is_none()
    };
    match text(&spot["statistic"]) {
        "first_sample" => samples.iter().any(|row| is_wanted(&row["head"])),
        "max" => samples.iter().any(|row| is_wanted(&row["most"])),
        _ => points.iter().any(is_spot),
    }
}

#[test]
fn a_folder_of_everything_imports_once() {
    let Some(folder) = skip::shared("formats") else {
        return;
    };
    let lab = Lab::new();
    let import = || lab.json(&["import", folder.to_str().unwrap(), "--format", "json"]);
    let (first, second) = (import(), import());
    assert!(items(&first["files"]).iter().all(|file| file["added"] != 0));
    assert!(
        items(&second["files"])
            .iter()
            .all(|file| file["added"] == 0)
    );
    assert_eq!(
        items(&first["files"])
            .iter()
            .filter(|file| file["format"] == "criterion")
            .count(),
        3
    );
    assert!(first["left"].to_string().contains("README.md"));
}

#[test]
fn a_grown_file_adds_only_its_new_rows() {
    let lab = Lab::new();
    // As Windows tools save text: UTF-8 with a byte-order mark, and then UTF-16.
    lab.write("log.csv", "\u{feff}name,value\r\na,1\r\na,1\r\n");
    lab.succeed(&["import", "log.csv"]);
    let grown = "\u{feff}name,value\r\na,1\r\na,1\r\na,3\r\n".encode_utf16();
    lab.write(
        "log.csv",
        grown.flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    assert!(
        lab.succeed(&["import", "log.csv"])
            .contains("Added 1 result from 1 file; the store already had 2.")
    );
    let values: Vec<_> = lab
        .query("select value from points")
        .iter()
        .map(|row| row["value"].clone())
        .collect();
    assert_eq!(values, [1.0, 1.0, 3.0]);
}

#[test]
fn a_bad_file_stores_nothing_unless_it_is_skipped() {
    let lab = Lab::new();
    lab.write("in/good.csv", "name,value\na,1\n");
    lab.write("in/bad.csv", "name,value\nb,1\nb,slow\n");
    lab.write("in/picture.png", [0x89, 0xff, 0xfe]);
    lab.refuse(&["import", "in"], "bad.csv: read as csv: line 3");
    lab.refuse(&["import", "in/picture.png"], "not UTF-8");
    lab.refuse(&["import", "absent.csv"], "absent.csv");
    lab.refuse(&["import", "in/good.csv", "--time", "1/2/2024"], "--time");
    assert!(!lab.path("results").exists());
    let said = lab.succeed(&["import", "in", "--skip-bad"]);
    assert!(
        said.contains("refused") && said.contains("picture.png"),
        "{said}"
    );
    assert_eq!(
        lab.query("select benchmark from points"),
        [json!({"benchmark": "a"})]
    );
}

#[test]
fn criterion_takes_the_latest_measurement_under_its_real_name() {
    let lab = Lab::new();
    for (folder, median) in [("new", 2), ("base", 9)] {
        let estimate = json!({"point_estimate": median, "confidence_interval": {"lower_bound": 1, "upper_bound": 9}});
        for (file, content) in [
            (
                "benchmark",
                json!({"full_id": "a<b>/c", "directory_name": "a_b_/c", "throughput": {"Bytes": 8}}),
            ),
            ("estimates", json!({"median": estimate, "mean": estimate})),
            ("sample", json!({"iters": [10, 20], "times": [10, 60]})),
        ] {
            lab.write(
                &format!("target/criterion/a_b_/c/{folder}/{file}.json"),
                content.to_string(),
            );
        }
    }
    lab.succeed(&["import", "target"]);
    assert_eq!(
        lab.query("select benchmark, value, low from points where direction != 'neither'"),
        [
            json!({"benchmark": "a<b>/c", "value": 4e9, "low": null}),
            json!({"benchmark": "a<b>/c", "value": 2.0, "low": 1.0})
        ]
    );
    assert_eq!(
        lab.query("select value from samples"),
        [json!({"value": 1.0}), json!({"value": 3.0})]
    );
    lab.write("target/criterion/a_b_/c/new/sample.json", "{\"iters\": [10");
    lab.refuse(&["import", "target"], "sample.json");
    std::fs::remove_file(lab.path("target/criterion/a_b_/c/new/sample.json")).unwrap();
    assert!(lab.succeed(&["import", "target"]).contains("nothing new"));
}

#[test]
fn a_criterion_benchmark_that_did_not_run_does_not_pass_on_its_old_folder() {
    let lab = Lab::new();
    let night = |day: u32, names: &[&str]| {
        for name in names {
            let median = 100.0 + f64::from(day) / 77.0;
            let interval = json!({"lower_bound": 99, "upper_bound": 101});
            let estimate = json!({"point_estimate": median, "confidence_interval": interval});
            let estimates = json!({"median": estimate, "mean": estimate});
            let folder = format!("criterion/{name}/new");
            lab.write(&format!("{folder}/estimates.json"), estimates.to_string());
            let benchmark = json!({"full_id": name});
            lab.write(&format!("{folder}/benchmark.json"), benchmark.to_string());
        }
        lab.succeed(&["import", "criterion", "--time", &format!("2026-03-{day}")]);
    };
    let code = |name| lab.run(&["gate", "--strict", name]).code;
    (10..18).for_each(|day| night(day, &["a", "b"]));
    night(18, &["a"]);
    assert_eq!([code("a"), code("b")], [Some(0), Some(1)]);
    night(19, &["a", "b"]);
    assert_eq!(code("b"), Some(0));
}

#[test]
fn a_record_keeps_its_cases_and_a_failure_fails_the_gate() {
    let lab = nights::lab(1);
    assert!(lab.succeed(&["import", "records"]).contains("nothing new"));
    let rows = lab.query("select engine, batch from points where metric = 'latency' and workload = 'net' order by engine");
    assert_eq!(
        rows,
        [
            json!({"engine": "cpu", "batch": 8}),
            json!({"engine": "cuda", "batch": 8})
        ]
    );
    lab.run(&["gate"]).expect(1);
}

#[test]
fn what_a_file_says_cannot_command_the_terminal() {
    let lab = Lab::new();
    let row =
        json!({"name": "a\u{1b}[2J", "error_occurred": true, "error_message": "\u{1b}]0;x\u{7}"});
    lab.write(
        "run.json",
        json!({"context": {}, "benchmarks": [row]}).to_string(),
    );
    let said = lab.succeed(&["import", "run.json"]);
    assert!(
        said.contains("failed") && !said.contains(['\u{1b}', '\u{7}']),
        "{said:?}"
    );
}

#[test]
fn a_failed_row_keeps_its_place_as_the_file_grows() {
    let (ok, failed) = ("a,1,ok\n", "a,,failed\n");
    let gate = |lab: &Lab, rows: &[&str], code| {
        lab.write("log.csv", format!("name,value,status\n{}", rows.concat()));
        lab.succeed(&["import", "log.csv"]);
        lab.run(&["gate"]).expect(code);
    };
    gate(&Lab::new(), &[failed, ok], 0);
    let (lab, rows) = (Lab::new(), [ok, ok, failed, ok, failed, ok, failed]);
    for (length, code) in [(3, 1), (4, 0), (5, 1), (6, 0), (7, 1)] {
        gate(&lab, &rows[..length], code);
    }
    assert!(lab.succeed(&["import", "log.csv"]).contains("nothing new"));
}

#[test]
fn an_imported_failure_does_not_go_stale() {
    let lab = Lab::new();
    let rows = "name,value,status,date\na,,failed,2024-01-01\nb,1,ok,2024-03-01\n";
    lab.write("log.csv", rows);
    lab.succeed(&["import", "log.csv"]);
    lab.run(&["gate"]).expect(1);
    lab.write("log.csv", format!("{rows}a,1,ok,2024-01-02\n"));
    lab.succeed(&["import", "log.csv"]);
    lab.run(&["gate"]).expect(0);
}

#[test]
fn the_same_file_stamped_now_twice_counts_once() {
    let lab = Lab::new();
    for (value, commit, points) in [
        (5, "a", 2),
        (5, "a", 2),
        (7, "a", 4),
        (5, "a", 6),
        (5, "b", 8),
    ] {
        lab.write("run.csv", format!("name,value\ntime,{value}\nsize,1\n"));
        lab.succeed(&["import", "run.csv", "--commit", commit, "--time", "now"]);
        assert_eq!(lab.query("select value from points").len(), points);
    }
}

#[test]
fn many_files_in_one_command_count_each_point_once_and_keep_their_order() {
    let lab = Lab::new();
    for file in 1..=150 {
        let rows: String = (1..=file).map(|value| format!("a,{value}\n")).collect();
        lab.write(&format!("in/{file:03}.csv"), format!("name,value\n{rows}"));
    }
    assert!(lab.succeed(&["import", "in"]).contains("Added 150 results"));
    let expected: Vec<_> = (1..=150)
        .map(|value| json!({"value": f64::from(value)}))
        .collect();
    assert_eq!(lab.query("select value from points"), expected);
    assert!(lab.succeed(&["import", "in"]).contains("Added 0 results"));
}
