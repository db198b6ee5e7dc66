//! One table for each comparison.

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result};
use benchlab_peers::{Goal, Table, value};
use benchlab_record::metric;
use benchlab_record::statistics::median;
use benchlab_record::units::NANOSECONDS;

use crate::goals::{Case, Pair, Times, cases, faster_by, geometric_means, share_of_peak};
use crate::ours::{Lab, Measured};
use crate::scripts::{ColdTime, Scripts};

const NETWORKS: [&str; 3] = ["mnist", "squeezenet", "resnet18"];
const OTHER_NETWORKS: [&str; 2] = ["mobilenetv2", "resnet50"];
const PRECISIONS: [&str; 2] = ["f32", "f16"];
const PROCESSES: usize = 5;

pub(crate) fn linucb(lab: &Lab, scripts: &Scripts, peak: Option<f64>) -> Result<ExitCode> {
    let mut table = Table::start("Peer");
    for case in cases(&["linucb"], &[2048, 1 << 20, 1 << 24], &["f32"]) {
        let goals = match case.batch {
            2048 => [faster_by(5.0), faster_by(2.0)],
            _ => [Goal::None, faster_by(1.5)],
        };
        let theirs = scripts.torch(&[case])?[0];
        let goals = goals.map(|goal| if_compiled(scripts, goal));
        let [(_, [device, _]), _] = beside_torch(&mut table, lab, case, theirs, goals)?;
        if case.batch == 1 << 20 {
            let what = format!("{case}, device: wgpu beside our cuda");
            let wgpu = lab.measure(&case, "wgpu")?.times.device;
            table.row(&what, [wgpu, device], NANOSECONDS, Goal::AtMost(1.3));
        }
        if let (16_777_216, Some(peak)) = (case.batch, peak) {
            let (rates, goal) = share_of_peak(case.batch, device, peak);
            table.row(
                &format!("{case}: beside the data sheet"),
                rates,
                "operations/s",
                goal,
            );
        }
    }
    if peak.is_none() {
        println!("\nThe share of the data sheet's peak was not judged: give --peak.");
    }
    Ok(table.finish())
}

pub(crate) fn networks(lab: &Lab, scripts: &Scripts) -> Result<ExitCode> {
    let mut table = torch_table(scripts);
    let all = cases(&NETWORKS, &[1, 64], &PRECISIONS);
    let pairs = none_slower_than_torch(&mut table, lab, scripts, &all)?;
    let (device, call): (Vec<_>, Vec<_>) = pairs.into_iter().map(<(_, _)>::from).unzip();
    let goal = |factor| if_compiled(scripts, faster_by(factor));
    add_means(&mut table, "device", &device, [2.0, 1.6].map(goal));
    let means = geometric_means(&call, |case| case.batch == 1);
    let what = "geometric mean at batch 1, host to host";
    table.row(what, means, NANOSECONDS, goal(1.8));
    Ok(table.finish())
}

pub(crate) fn others(lab: &Lab, scripts: &Scripts) -> Result<ExitCode> {
    let mut table = torch_table(scripts);
    let mut all = cases(&OTHER_NETWORKS, &[1, 64], &PRECISIONS);
    all.extend(cases(&NETWORKS, &[3, 17], &PRECISIONS));
    none_slower_than_torch(&mut table, lab, scripts, &all)?;
    Ok(table.finish())
}

pub(crate) fn webgpu(lab: &Lab, scripts: &Scripts) -> Result<ExitCode> {
    let mut table = Table::start("ONNX Runtime WebGPU");
    let compare = |table: &mut Table, case: Case, factor| -> Result<Pair> {
        let ours = lab.measure(&case, "wgpu")?;
        let times = [ours.times.call, scripts.webgpu(&case)?];
        table.row(
            &label(&case, "host to host", &ours),
            times,
            NANOSECONDS,
            faster_by(factor),
        );
        Ok((case, times))
    };
    if lab.accepts_software {
        compare(&mut table, cases(&["mnist"], &[1], &["f32"])[0], 2.0)?;
        return Ok(table.finish());
    }
    let pairs = cases(&NETWORKS, &[1, 64], &["f32"]).into_iter();
    let pairs = pairs
        .map(|case| compare(&mut table, case, 2.0))
        .collect::<Result<Vec<_>>>()?;
    add_means(
        &mut table,
        "host to host",
        &pairs,
        [3.0, 2.5].map(faster_by),
    );
    if lab.is_quick {
        return Ok(table.finish());
    }
    let other_networks = cases(&OTHER_NETWORKS, &[1, 64], &["f32"]);
    for case in other_networks
        .into_iter()
        .chain(cases(&NETWORKS, &[3, 17], &["f32"]))
    {
        compare(&mut table, case, 1.0)?;
    }
    Ok(table.finish())
}

/// We are allowed a tenth of the time that nvbench took, and must still read the same.
pub(crate) fn stopwatch(lab: &Lab, scripts: &Scripts) -> Result<ExitCode> {
    let processes = (0..if lab.is_quick { 1 } else { PROCESSES })
        .map(|_| scripts.nvbench())
        .collect::<Result<Vec<_>>>()?;
    let folder = tempfile::tempdir()?;
    let workload = folder.path().join("scale.toml");
    fs::write(&workload, include_str!("scale.toml"))?;
    fs::write(folder.path().join("scale.cu"), scripts.timed_kernel()?)?;
    fs::write(folder.path().join("scale.wgsl"), include_str!("scale.wgsl"))?;

    let mut table = Table::start("nvbench");
    for (size, first) in processes[0].iter().enumerate() {
        let typical = |figure: fn(&ColdTime) -> f64| {
            let figures: Vec<_> = processes.iter().map(|times| figure(&times[size])).collect();
            median(&figures).context("nvbench did not run")
        };
        let budget = format!("{:.0} ms", (typical(|time| time.spent)? / 1e7).floor());
        let floats = format!("floats={}", first.floats);
        let path = workload.to_string_lossy();
        let mut row = |engine, goal| -> Result<()> {
            let settings = ["--set", &floats, "--time-budget", &budget];
            let part = lab.bench(&[&[&path, "--engine", engine], &settings[..]].concat())?;
            let ours = value(&part, metric::DEVICE_TIME)?;
            let what = format!("{engine}, {floats}, sampling for at most {budget}");
            let times = [ours, typical(|time| time.reading)?];
            table.row(&what, times, NANOSECONDS, goal);
            Ok(())
        };
        let within = |share| Goal::Within {
            share,
            absolute: 500.0,
        };
        row("cuda", within(0.03))?;
        // Another compiler and launch path agree with CUDA's only where memory sets the time.
        if size + 1 == processes[0].len()
            && let Err(error) = row("wgpu", within(0.15))
        {
            println!("\nwgpu's clock was left out: {error:#}");
        }
    }
    Ok(table.finish())
}

pub(crate) fn start(lab: &Lab, scripts: &Scripts) -> Result<ExitCode> {
    let contexts = (0..PROCESSES)
        .map(|_| scripts.bare_context())
        .collect::<Result<Vec<_>>>()?;
    let context = median(&contexts).context("no context was made")?;
    let mut table = Table::start("Bare context + 0.2 s");
    for case in cases(&["squeezenet"], &[1], &PRECISIONS) {
        let cold = value(&lab.case(&case, "cuda")?, metric::LATENCY_COLD)?;
        let what = format!("{case}, first answer with filled caches");
        table.row(
            &what,
            [cold, context + 0.2e9],
            NANOSECONDS,
            Goal::AtMost(1.0),
        );
    }
    Ok(table.finish())
}

fn torch_table(scripts: &Scripts) -> Table {
    Table::start(match scripts.compiles {
        true => "PyTorch",
        false => "PyTorch, not compiled",
    })
}

/// The goals are set against PyTorch at its best, so a weaker peer judges none.
fn if_compiled(scripts: &Scripts, goal: Goal) -> Goal {
    if scripts.compiles { goal } else { Goal::None }
}

/// One network at a time, so that a run that is cut short still has rows.
fn none_slower_than_torch(
    table: &mut Table,
    lab: &Lab,
    scripts: &Scripts,
    cases: &[Case],
) -> Result<Vec<[Pair; 2]>> {
    let goals = [if_compiled(scripts, faster_by(1.0)); 2];
    let mut pairs = Vec::new();
    for cases in cases.chunk_by(|a, b| a.workload == b.workload) {
        for (&case, theirs) in cases.iter().zip(scripts.torch(cases)?) {
            pairs.push(beside_torch(table, lab, case, theirs, goals)?);
        }
    }
    Ok(pairs)
}

/// Adds the rows for device time and for host to host, and returns both.
fn beside_torch(
    table: &mut Table,
    lab: &Lab,
    case: Case,
    theirs: Times,
    goals: [Goal; 2],
) -> Result<[Pair; 2]> {
    let ours = lab.measure(&case, "cuda")?;
    let (device, call) = (
        [ours.times.device, theirs.device],
        [ours.times.call, theirs.call],
    );
    table.row(
        &label(&case, "device", &ours),
        device,
        NANOSECONDS,
        goals[0],
    );
    table.row(
        &format!("{case}, host to host"),
        call,
        NANOSECONDS,
        goals[1],
    );
    Ok([(case, device), (case, call)])
}

fn label(case: &Case, clock: &str, ours: &Measured) -> String {
    match &ours.roofline {
        Some(share) => format!("{case}, {clock} (device at {share})"),
        None => format!("{case}, {clock}"),
    }
}

fn add_means(table: &mut Table, clock: &str, pairs: &[Pair], [of_all, without_mnist]: [Goal; 2]) {
    let what = format!("geometric mean, {clock}");
    table.row(&what, geometric_means(pairs, |_| true), NANOSECONDS, of_all);
    let means = geometric_means(pairs, |case| case.workload != "mnist");
    table.row(
        &format!("{what}, without MNIST"),
        means,
        NANOSECONDS,
        without_mnist,
    );
}
