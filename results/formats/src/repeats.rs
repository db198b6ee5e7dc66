//! Results that share a name within one run of a tool.
//!
//! Numbering them would tie each series to a place in the file, which the next run may give to
//! another benchmark. So they are samples of one result, or else the name is at fault.

use std::collections::BTreeMap;

use anyhow::Result;

use super::findings::{Findings, Subject, fault};
use super::reading::Reading;

/// Repeats of one benchmark seldom differ by more than this factor.
const WIDEST_SPREAD: f64 = 2.0;

/// The readings of one run, by benchmark, device, metric and unit.
#[derive(Default)]
pub(crate) struct Run(BTreeMap<[String; 4], (Subject, Vec<Reading>)>);

impl Run {
    pub(crate) fn add(&mut self, subject: &Subject, reading: Reading) {
        let key = [
            subject.benchmark.clone(),
            subject.device.clone().unwrap_or_default(),
            reading.metric.clone(),
            reading.unit.name.clone(),
        ];
        let new = || (subject.clone(), Vec::new());
        self.0.entry(key).or_insert_with(new).1.push(reading);
    }

    pub(crate) fn finish(self, findings: &mut Findings) -> Result<()> {
        for (subject, mut readings) in self.0.into_values() {
            let reading = match readings.len() {
                1 => Ok(readings.remove(0)),
                _ => pool(&subject, &readings, findings),
            };
            match reading {
                Ok(reading) => findings.add(&subject, reading)?,
                Err(reason) => findings.add_failure(&subject, &reason),
            }
        }
        Ok(())
    }
}

fn pool(
    subject: &Subject,
    readings: &[Reading],
    findings: &mut Findings,
) -> Result<Reading, String> {
    let Reading { metric, unit, .. } = &readings[0];
    let in_first_unit = |reading: &Reading| reading.value * (reading.unit.scale / unit.scale);
    let values: Vec<_> = readings.iter().map(in_first_unit).collect();
    if let Some(reason) = values.iter().find_map(|value| fault(metric, unit, *value)) {
        return Err(reason);
    }
    let sizes = || values.iter().map(|value| value.abs());
    let (least, most) = (
        sizes().fold(f64::MAX, f64::min),
        sizes().fold(0.0, f64::max),
    );
    if unit.is_judged() && most > WIDEST_SPREAD * least {
        return Err(format!(
            "{} results of one run have this name, and their {metric} differs too much for them \
             to be repeats; give each benchmark its own name",
            values.len()
        ));
    }
    findings.guess(
        "results of one run that share a name are repeats",
        &subject.benchmark,
    );
    Ok(Reading::of_samples(metric, unit, values).expect("there are at least two"))
}
