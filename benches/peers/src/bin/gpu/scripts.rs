//! The peers' side: running their scripts, and reading what they print.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use benchlab_datasets::networks::network;
use benchlab_datasets::runtimes::Runtime;
use benchlab_peers::output;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::goals::{Case, Times};

pub(crate) struct Scripts {
    pub(crate) python: PathBuf,
    pub(crate) folder: PathBuf,
    /// Whether PyTorch also tries its compiler, which takes up to a minute a case.
    pub(crate) compiles: bool,
}

/// What one nvbench process says of one size, in nanoseconds.
#[derive(Debug, PartialEq)]
pub(crate) struct ColdTime {
    pub(crate) floats: u64,
    pub(crate) reading: f64,
    pub(crate) spent: f64,
}

impl Scripts {
    /// In one process, since importing PyTorch takes longer than timing a case.
    pub(crate) fn torch(&self, cases: &[Case]) -> Result<Vec<Times>> {
        let name = |case: &Case| format!("{}:{}:{}", case.workload, case.batch, case.precision);
        let mut command = Command::new(&self.python);
        command.args(["-c", include_str!("torch_with_more_models.py")]);
        command.arg(&self.folder).args(cases.iter().map(name));
        let text = output(command.args(self.compiles.then_some("--compile")))?;
        let times = |case| fastest_mode(&text, &name(case));
        cases.iter().map(times).collect()
    }

    /// Host to host, on the very file that we run.
    pub(crate) fn webgpu(&self, case: &Case) -> Result<f64> {
        #[derive(Deserialize)]
        struct Row {
            providers: Vec<String>,
            call_us: f64,
        }
        let model = network(case.workload).context("no such network")?.file()?;
        let name = format!("{}:{}", model.path.display(), case.batch);
        let folder = Runtime::WebGpu.packages()[0].folder();
        let provider = folder
            .context("the WebGPU provider is not installed; run `benchlab setup`")?
            .join(format!(
                "{DLL_PREFIX}onnxruntime_providers_webgpu{DLL_SUFFIX}"
            ));
        let mut command = self.script("ort_webgpu.py");
        command.env("WEBGPU_PROVIDER", provider);
        // Else the provider offers no device where the system shows no GPU, as in a container.
        command.env("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1");
        let row = rows::<Row>(&output(command.arg(name))?)?.remove(0);
        let providers = row.providers.join(", ");
        ensure!(providers.contains("WebGpu"), "the peer ran on {providers}");
        Ok(row.call_us * 1e3)
    }

    pub(crate) fn nvbench(&self) -> Result<Vec<ColdTime>> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("nvbench.json");
        let mut command = self.script("timers_gpu.py");
        output(
            command
                .args(["nvbench", "--devices", "0", "--json"])
                .arg(&file),
        )?;
        cold_times(&serde_json::from_slice(&fs::read(file)?)?).context("nvbench gave no cold times")
    }

    /// The source that nvbench times, so that both stopwatches time the same.
    pub(crate) fn timed_kernel(&self) -> Result<String> {
        let script = fs::read_to_string(self.folder.join("timers_gpu.py"))?;
        let text = script.split_once("KERNEL = r\"\"\"").map(|parts| parts.1);
        let text = text.and_then(|rest| rest.split_once("\"\"\""));
        Ok(text.context("timers_gpu.py has no KERNEL")?.0.to_owned())
    }

    /// In a new process.
    pub(crate) fn bare_context(&self) -> Result<f64> {
        let mut command = Command::new(&self.python);
        Ok(
            output(command.args(["-c", include_str!("bare_context.py")]))?
                .trim()
                .parse()?,
        )
    }

    fn script(&self, name: &str) -> Command {
        let mut command = Command::new(&self.python);
        command.arg(self.folder.join(name));
        command
    }
}

/// Never empty. Libraries print lines of their own between them.
fn rows<Row: DeserializeOwned>(text: &str) -> Result<Vec<Row>> {
    let lines = text.lines().filter(|line| line.starts_with('{'));
    let rows = lines
        .map(serde_json::from_str)
        .collect::<Result<Vec<_>, _>>()?;
    ensure!(!rows.is_empty(), "the peer printed no result:\n{text}");
    Ok(rows)
}

/// Each figure from whichever mode is best at it.
fn fastest_mode(text: &str, case: &str) -> Result<Times> {
    #[derive(Deserialize)]
    struct Row {
        case: String,
        device_us: f64,
        call_us: f64,
    }
    let mut rows = rows::<Row>(text)?;
    rows.retain(|row| row.case == case);
    ensure!(!rows.is_empty(), "the peer printed no result for {case}");
    let least =
        |figure: fn(&Row) -> f64| rows.iter().map(figure).fold(f64::INFINITY, f64::min) * 1e3;
    Ok(Times {
        device: least(|row| row.device_us),
        call: least(|row| row.call_us),
    })
}

/// nvbench writes its numbers as strings, and times in seconds.
fn cold_times(report: &Value) -> Option<Vec<ColdTime>> {
    let number = |entries: &Value| entries[0]["value"].as_str()?.parse::<f64>().ok();
    let states = report["benchmarks"][0]["states"].as_array()?.iter();
    let times = states.map(|state| {
        let nanoseconds = |tag: &str| {
            let mut summaries = state["summaries"].as_array()?.iter();
            Some(number(&summaries.find(|summary| summary["tag"] == tag)?["data"])? * 1e9)
        };
        Some(ColdTime {
            floats: number(&state["axis_values"])? as u64,
            reading: nanoseconds("nv/cold/time/gpu/mean")?,
            spent: nanoseconds("nv/cold/walltime")?,
        })
    });
    times.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_peer_gets_its_best_mode_for_each_figure() {
        let row = |case, device, call| json!({"case": case, "device_us": device, "call_us": call});
        let rows = [row("a", 30, 41), row("a", 20, 45), row("b", 1, 1)];
        let text = format!("a warning\n{}", rows.map(|row| row.to_string()).join("\n"));
        let times = fastest_mode(&text, "a").unwrap();
        assert_eq!((times.device, times.call), (20e3, 41e3));
        assert!(fastest_mode(&text, "c").is_err());
    }

    #[test]
    fn only_cold_rows_of_nvbench_are_read() {
        let summary = |tag, value| json!({"tag": tag, "data": [{"name": "value", "value": value}]});
        let report = |summaries| {
            let state = json!({"axis_values": [{"value": "4096"}], "summaries": summaries});
            cold_times(&json!({"benchmarks": [{"states": [state]}]}))
        };
        let all = [
            summary("nv/batch/time/gpu/mean", "9"),
            summary("nv/cold/time/gpu/mean", "0.25"),
            summary("nv/cold/walltime", "2"),
        ];
        let expected = ColdTime {
            floats: 4096,
            reading: 0.25e9,
            spent: 2e9,
        };
        assert_eq!(report(&all[..]), Some(vec![expected]));
        assert_eq!(report(&all[..1]), None);
    }
}
