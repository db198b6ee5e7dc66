//! What `gate` makes of imported histories: units, broken values, repeated rows and branches.

use serde_json::{Value, json};

use crate::support::gate;
use crate::{Lab, items};

const NIGHTS: u32 = 20;

impl Lab {
    /// Imports a CSV whose rows for each night are `rows(night)`, each given that night's date.
    fn import_nights(header: &str, rows: impl Fn(u32) -> Vec<String>) -> Self {
        let dated = |night| (rows(night).into_iter()).map(move |row| (night, row));
        let line = |(night, row)| format!("{row},2024-01-{night:02}\n");
        let lines: String = (1..=NIGHTS + 3).flat_map(dated).map(line).collect();
        let lab = Self::new();
        lab.write("log.csv", format!("{header},date\n{lines}"));
        lab.succeed(&["import", "log.csv"]);
        lab
    }

    fn gate(&self, code: i32) -> Value {
        self.0.json("gate", code)
    }

    fn write_pytest(&self, file: &str, night: u32, checkout: Value, tests: &[(&str, f64)]) {
        let test = |(name, time): &(&str, f64)| json!({"fullname": name, "stats": {"median": time * wobble(night)}});
        let document = json!({
            "machine_info": {},
            "commit_info": checkout,
            "datetime": format!("2024-01-{night:02}T02:00:00"),
            "benchmarks": tests.iter().map(test).collect::<Vec<_>>(),
        });
        self.write(file, document.to_string());
    }
}

/// A factor within 2% of one, with no pattern that a gate could learn.
fn wobble(seed: u32) -> f64 {
    let mixed = seed.wrapping_mul(0x9e37_79b9);
    let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b);
    0.98 + 0.04 * f64::from(mixed >> 16) / 65536.0
}

#[test]
fn a_regression_fails_though_its_unit_moves_to_another_multiple() {
    let steps = [
        ("size", (900.0, "KB"), (1.8, "MB")),
        ("rate", (1.2, "GB/s"), (600.0, "MB/s")),
        ("work", (1.2, "Mops/s"), (600.0, "kops/s")),
        ("cost", (900.0, "us/token"), (1.8, "ms/token")),
    ];
    let lab = Lab::import_nights("name,value,unit", |night| {
        let row = |(name, before, after)| {
            let (value, unit): (f64, _) = if night > NIGHTS { after } else { before };
            format!("{name},{:.5},{unit}", value * wobble(night))
        };
        steps.map(row).into()
    });
    let result = lab.gate(1);
    let verdicts: Vec<_> = items(&result["gates"])
        .iter()
        .map(|row| &row["verdict"])
        .collect();
    assert_eq!(verdicts, ["fail"; 4]);
}

#[test]
fn last_nights_value_never_passes_for_a_broken_or_blank_one() {
    for (value, name, verdict) in [
        ("NaN", "status", "fail"),
        ("0", "status", "fail"),
        ("", "presence", "inconclusive"),
    ] {
        let lab = Lab::import_nights("name,value,unit", |night| {
            let time = if night == NIGHTS + 3 { value } else { "100" };
            // The later row, of another metric, does not make up for it.
            vec![format!("b,{time},ms"), "b,5,MB".to_owned()]
        });
        let result = lab.0.json("gate --strict", 1);
        assert_eq!(gate(&result, "b", name)["verdict"], verdict);
        assert!(
            !result.to_string().contains("history:latency"),
            "{result:#}"
        );
        lab.write("log.csv", "name,value,unit,date\nb,100,ms,2024-01-24\n");
        lab.succeed(&["import", "log.csv"]);
        lab.0.json("gate --strict", 0);
    }
}

#[test]
fn a_test_that_pytest_left_out_fails_until_it_is_back_or_retired() {
    let lab = Lab::new();
    for night in 1..=8 {
        let tests = [("a", 1.0), ("b", 1.0)];
        let kept = if night == 8 { 1 } else { 2 };
        lab.write_pytest(
            &format!("in/{night}.json"),
            night,
            json!({}),
            &tests[..kept],
        );
    }
    // Another file's tests are not expected in these.
    lab.write_pytest("in/other.json", 7, json!({}), &[("other", 1.0)]);
    lab.succeed(&["import", "in"]);
    assert_eq!(gate(&lab.gate(1), "", "presence")["case"], "b");
    lab.succeed(&["mark", "retire", "b", "--reason", "deleted"]);
    lab.gate(0);
}

#[test]
fn rows_with_one_date_and_commit_are_samples_of_one_run() {
    for has_commits in [true, false] {
        let history = |samples: &[f64]| {
            let lab = Lab::import_nights("name,value,unit,commit", |night| {
                let commit = if has_commits {
                    format!("c{night}")
                } else {
                    String::new()
                };
                let row = |sample| format!("a,{:.5},ms,{commit}", sample * wobble(night));
                samples.iter().map(row).collect()
            });
            assert!(lab.succeed(&["import", "log.csv"]).contains("nothing new"));
            gate(&lab.gate(0), "a", "history:latency").clone()
        };
        assert_eq!(
            history(&[100.1, 99.9, 100.0, 99.8, 100.2]),
            history(&[100.0])
        );
    }
}

#[test]
fn other_branches_and_dirty_trees_are_judged_and_move_no_baseline() {
    for (checkout, option) in [
        (json!({"branch": "faster"}), None),
        (json!({"branch": "main", "dirty": true}), None),
        (json!({"branch": "(detached head)"}), None),
        (json!({"branch": "(unknown)"}), Some("--branch=faster")),
    ] {
        let lab = Lab::new();
        let import = |nights: std::ops::RangeInclusive<u32>, checkout: &Value, time, option| {
            let folder = format!("from-{}", nights.start());
            for night in nights {
                let file = format!("{folder}/{night}.json");
                lab.write_pytest(&file, night, checkout.clone(), &[("a", time)]);
            }
            let arguments = ["import", &folder].into_iter().chain(option);
            lab.succeed(&arguments.collect::<Vec<_>>());
        };
        import(1..=12, &json!({}), 1.0, None);
        import(13..=22, &checkout, 0.5, option);
        assert_eq!(
            gate(&lab.gate(0), "a", "history:latency")["verdict"],
            "improved"
        );
        import(23..=25, &json!({}), 1.0, None);
        assert_eq!(
            gate(&lab.gate(0), "a", "history:latency")["verdict"],
            "pass"
        );
        import(26..=26, &checkout, 20.0, option);
        lab.gate(1);
    }
}

#[test]
fn a_csv_keeps_its_branches_and_dirty_flags() {
    let lab = Lab::new();
    let rows = "name,value,date,branch,dirty\na,1,2024-01-01,,\nb,1,2024-01-01,next,true\n";
    lab.write("log.csv", rows);
    lab.succeed(&["import", "log.csv", "--branch", "main"]);
    assert_eq!(
        lab.query("select branch, dirty from points order by benchmark"),
        [
            json!({"branch": "main", "dirty": false}),
            json!({"branch": "next", "dirty": true})
        ]
    );
}

#[test]
fn one_mark_joins_all_names_that_gained_a_prefix() {
    let lab = Lab::import_nights("name,value,unit", |night| {
        let prefix = if night > NIGHTS { "suite/" } else { "" };
        ["a", "b"].map(|name| format!("{prefix}{name},1,ms")).into()
    });
    lab.succeed(&["mark", "join", "*", "suite/*", "--reason", "renamed"]);
    let result = lab.0.json("gate --strict", 0);
    assert_eq!(items(&result["gates"]).len(), 2);
}

#[test]
fn a_query_reads_exponents_in_numbers_and_not_in_text() {
    let lab = Lab::new();
    lab.write("log.csv", "name,value,unit\n1e6,2,ms\nb,1,us\n");
    lab.succeed(&["import", "log.csv"]);
    let sql = "select value / 1e6 as ms, 5E-1 as half from points where value > 1e+4 and benchmark = '1e6'";
    assert_eq!(lab.query(sql), [json!({"ms": 2.0, "half": 0.5})]);
}
