//! trtexec's `--exportTimes`: one object for each inference.

use std::collections::HashMap;

use anyhow::{Context, Result};
use benchlab_record::{Direction, metric};
use serde_json::Value;

use super::name;
use crate::findings::{Findings, Subject};
use crate::readers::{Format, number_of};
use crate::reading::Reading;
use crate::source::Source;
use crate::spelling::unit::Unit;

pub(in crate::readers) const FORMAT: Format = Format {
    name: "trtexec",
    recognises: |source| source.has_keys(&["computeMs", "latencyMs"]),
    read,
};

fn read(source: &Source, findings: &mut Findings) -> Result<()> {
    let inferences = source.objects::<HashMap<String, Value>>()?;
    let subject = Subject::named(&name::of_file(&source.path));
    for (keys, name, direction) in [
        (["latencyMs"; 2], metric::LATENCY, Direction::LowerIsBetter),
        (
            ["computeMs"; 2],
            metric::DEVICE_TIME,
            Direction::LowerIsBetter,
        ),
        (["h2dMs", "inMs"], "upload-time", Direction::Neither),
        (["d2hMs", "outMs"], "download-time", Direction::Neither),
    ] {
        let mut keys = keys.into_iter();
        let Some(key) = keys.find(|&key| inferences.iter().any(|one| one.contains_key(key))) else {
            continue;
        };
        let sample = |(index, inference): (usize, &HashMap<String, Value>)| {
            let sample = inference.get(key).and_then(number_of);
            sample.with_context(|| format!("inference {} has no number for `{key}`", index + 1))
        };
        let samples = inferences
            .iter()
            .enumerate()
            .map(sample)
            .collect::<Result<_>>()?;
        let unit = Unit::new("ms").towards(direction);
        if let Some(reading) = Reading::of_samples(name, &unit, samples) {
            findings.add(&subject, reading)?;
        }
    }
    Ok(())
}
