//! Budgets on percentiles, and the command that measures a failed case again.

use crate::support::{BRIEFLY, Sandbox, assert_mentions};

fn with_budget(metric: &str, limit: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let budget = format!("[[gate]]\nmetric = '{metric}'\nmax = '{limit}'\n");
    let workload = format!("name = 'tail'\nkind = 'linucb'\n[axes]\nbatch = 64\n{budget}");
    sandbox.write("tail.toml", workload);
    sandbox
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
