//! Budgets on percentiles, and the command that measures a failed case again.

use crate::support::{BRIEFLY, Sandbox, assert_mentions, case, gate, text};

fn with_budget(metric: &str, limit: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let budget = format!("[[gate]]\nmetric = '{metric}'\nmax = '{limit}'\n");
    let workload = format!("name = 'tail'\nkind = 'linucb'\n[axes]\nbatch = 64\n{budget}");
    sandbox.write("tail.toml", workload);
    sandbox
}

#[test]
fn a_clearly_broken_budget_fails_from_a_few_samples() {
    let sandbox = with_budget("latency.p99", "5 ms");
    let line = format!("bench tail.toml --engine scripted-slow {BRIEFLY}");
    for result in [sandbox.json(&line, 1), sandbox.json("gate", 1)] {
        let budget = gate(&result, "tail", "latency.p99");
        assert_eq!(budget["verdict"], "fail");
        assert_mentions(text(&budget["detail"]), &["at least", "at most 5"]);
        let metrics = &case(&result, "tail")["metrics"];
        assert!(metrics["latency"]["samples"].as_u64().unwrap() < 100);
        assert!(metrics["latency.p99"].is_null());
    }
}

#[test]
fn a_budget_gets_the_samples_that_its_percentile_needs() {
    for (metric, fewest) in [("latency.p95", 90), ("latency.p99.9", 4603)] {
        let sandbox = with_budget(metric, "1 h");
        let result = sandbox.json("bench tail.toml --engine cpu --quick --time-budget 1us", 0);
        assert_eq!(gate(&result, "tail", metric)["verdict"], "pass");
        assert_eq!(
            case(&result, "tail")["metrics"]["latency"]["samples"],
            fewest
        );
    }
}

#[test]
fn the_command_to_measure_again_keeps_the_options() {
    let sandbox = with_budget("latency", "1 ns");
    let options = [
        "--replicates=2",
        "--first-use=0",
        "--memory=0",
        "--timeout=90s",
        "--suite=nightly",
        "--store=elsewhere",
        "--profile",
        BRIEFLY,
    ];
    let first = format!(
        "bench tail.toml --engine cpu --details {}",
        options.join(" ")
    );
    for line in [&first, "gate --store elsewhere"] {
        let table = sandbox.run(line).expect(1).stdout;
        let (_, rest) = table.split_once("benchlab bench ").unwrap();
        let again = rest.lines().next().unwrap();
        assert_mentions(again, &options);
        assert!(!again.contains("--details"));
        sandbox.run(&format!("bench {again}")).expect(1);
    }
}
