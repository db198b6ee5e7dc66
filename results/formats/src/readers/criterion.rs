//! criterion's `target/criterion`, in which each benchmark is a folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use benchlab_record::metric;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::findings::{Findings, Subject};
use crate::reading::Reading;
use crate::source::Source;
use crate::spelling::unit::Unit;

pub(crate) const NAME: &str = "criterion";
/// The folder of a benchmark's latest measurement. `base` and named baselines lie beside it.
pub(crate) const LATEST: &str = "new";

#[derive(Deserialize)]
struct Benchmark {
    /// Folder names are sanitised and cut short, so the name comes from here.
    full_id: String,
    directory_name: Option<String>,
    #[serde(default)]
    throughput: Value,
}

#[derive(Deserialize)]
struct Estimates {
    #[serde(alias = "Median")]
    median: Estimate,
    #[serde(alias = "Mean")]
    mean: Estimate,
}

#[derive(Deserialize)]
struct Estimate {
    point_estimate: f64,
    confidence_interval: Bounds,
}

#[derive(Deserialize)]
struct Bounds {
    lower_bound: f64,
    upper_bound: f64,
}

/// Old versions write the two lists as an array.
#[derive(Default, Deserialize)]
struct Sample {
    iters: Vec<f64>,
    times: Vec<f64>,
}

/// Whether the folder holds one measurement of one benchmark. `change` has estimates alone.
pub(crate) fn is_measurement(folder: &Path) -> bool {
    let files = ["benchmark.json", "estimates.json", "sample.json"];
    files
        .iter()
        .filter(|name| folder.join(name).is_file())
        .count()
        >= 2
}

/// The `target/criterion` that a measurement belongs to.
pub(crate) fn root(measurement: &Path) -> PathBuf {
    let name = parse::<Benchmark>(&measurement.join("benchmark.json")).ok();
    let name = name.and_then(|benchmark| benchmark.directory_name);
    let levels = name.map_or(1, |name| name.split('/').count());
    let above = measurement.ancestors().nth(levels + 1);
    above.unwrap_or(measurement).to_owned()
}

pub(crate) fn read(measurement: &Path, findings: &mut Findings) -> Result<()> {
    let benchmark: Benchmark = parse(&measurement.join("benchmark.json"))?;
    let Estimates { median, mean } = parse(&measurement.join("estimates.json"))?;
    let sample_path = measurement.join("sample.json");
    // People who commit their results often leave the samples out.
    let sample = sample_path.exists().then(|| parse(&sample_path));
    let Sample { iters, times } = sample.transpose()?.unwrap_or_default();
    ensure!(
        iters.len() == times.len() && iters.iter().all(|&count| count > 0.0),
        "{}: its times and iteration counts do not match",
        sample_path.display()
    );
    let each_call = times.iter().zip(iters).map(|(time, count)| time / count);
    let Bounds {
        lower_bound,
        upper_bound,
    } = median.confidence_interval;
    findings.points.may_be_stale = true;
    let subject = Subject::named(&benchmark.full_id);
    let reading = Reading::new(metric::LATENCY, &Unit::new("ns"), median.point_estimate)
        .with_interval(lower_bound, upper_bound)
        .with_samples(each_call.collect())
        .with_mean(Some(mean.point_estimate));
    findings.add(&subject, reading)?;
    let both = &benchmark.throughput["ElementsAndBytes"];
    for (amount, name, unit) in [
        (
            &benchmark.throughput["Elements"],
            metric::THROUGHPUT,
            "items/s",
        ),
        (&both["elements"], metric::THROUGHPUT, "items/s"),
        (&benchmark.throughput["Bytes"], "bandwidth", "bytes/s"),
        (
            &benchmark.throughput["BytesDecimal"],
            "bandwidth",
            "bytes/s",
        ),
        (&both["bytes"], "bandwidth", "bytes/s"),
        (&benchmark.throughput["Bits"], "bandwidth", "bits/s"),
    ] {
        if let Some(amount) = amount.as_f64().filter(|_| median.point_estimate > 0.0) {
            findings.add(
                &subject,
                Reading::new(name, &Unit::new(unit), amount * 1e9 / median.point_estimate),
            )?;
        }
    }
    Ok(())
}

fn parse<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || anyhow::Ok(serde_json::from_str(&Source::read(path)?.text)?);
    read().with_context(|| path.display().to_string())
}
