//! What the lab reads through NVML, against bounds that come from elsewhere.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use benchlab_measure::telemetry::{DEVICE_MEMORY, ENERGY, POWER};
use benchlab_peers::{Goal, Table, output, value};
use benchlab_record::metric;
use benchlab_record::units::BYTES;

use crate::ours::Lab;

pub(crate) fn section(lab: &Lab) -> Result<ExitCode> {
    let part = lab.run(&["probe-memory", "--engine", "cuda", "--replicates", "1"])?;
    let absent = part.summaries().remove(0).evidence.absent;
    let mut table = Table::start("Bound");
    // A reading that the host forbids, as MIG does energy, is rightly absent.
    let mut row = |name: &str, unit, (bound, limit): (&str, &dyn Fn() -> Result<f64>), goal| {
        match absent.get(name) {
            Some(reason) => println!("| {name} is absent: {reason} | | | | | |"),
            None => {
                let figures = [value(&part, name)?, limit()?];
                table.row(&format!("{name}, beside {bound}"), figures, unit, goal);
            }
        }
        anyhow::Ok(())
    };
    let buffers = || value(&part, metric::BUFFER_MEMORY);
    row(
        DEVICE_MEMORY,
        BYTES,
        ("its buffers", &buffers),
        Goal::AtLeast(1.0),
    )?;
    let limit = || of_card("power.limit");
    for goal in [Goal::AtLeast(0.05), Goal::AtMost(1.1)] {
        row(POWER, "W", ("the card's limit", &limit), goal)?;
    }
    let product = || Ok(value(&part, POWER)? * value(&part, metric::LATENCY)? * 1e-9);
    let near = Goal::Within {
        share: 0.25,
        absolute: 0.0,
    };
    row(ENERGY, "J", ("power times latency", &product), near)?;
    let highest = || of_card("clocks.max.sm");
    for goal in [Goal::AtLeast(0.25), Goal::AtMost(1.0)] {
        row("core-clock", "MHz", ("the card's highest", &highest), goal)?;
    }
    Ok(table.finish())
}

/// Of the first card that `nvidia-smi` lists.
fn of_card(field: &str) -> Result<f64> {
    let mut command = Command::new("nvidia-smi");
    command.args(["--id=0", "--format=csv,noheader,nounits"]);
    let text = output(command.arg(format!("--query-gpu={field}")))?;
    let figure = text.trim().parse();
    figure.with_context(|| format!("nvidia-smi gives {field} as {text}"))
}
