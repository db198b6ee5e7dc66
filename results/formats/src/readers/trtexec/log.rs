//! What trtexec prints, from TensorRT 7 on. One log may hold several runs.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use benchlab_record::{Direction, metric};
use jiff::Timestamp;

use super::name::Invocation;
use crate::findings::{Findings, Subject};
use crate::readers::Format;
use crate::reading::Reading;
use crate::source::Source;
use crate::spelling::date::{DateOrder, parse_time};
use crate::spelling::{excerpt, unit::Unit};

pub(in crate::readers) const FORMAT: Format = Format {
    name: "trtexec",
    recognises: |source| {
        let marks = [START, "[I] === Performance summary ===", "[I] GPU Compute"];
        marks.iter().any(|mark| source.text.contains(mark))
    },
    read,
};

const START: &str = "&&&& RUNNING TensorRT.trtexec";

#[derive(Default)]
struct Run<'a> {
    command: &'a str,
    /// As the first line gives it: `100300` for 10.3, and `8601` for 8.6.1.
    version: Option<u32>,
    /// What the lines of the form `key: value` said, the first time.
    facts: BTreeMap<&'a str, &'a str>,
    time: Option<Timestamp>,
    /// The heading under which TensorRT 7 lists one statistic a line.
    section: &'a str,
    readings: Vec<Reading>,
    first_error: Option<&'a str>,
    failed: bool,
    passed: bool,
}

fn read(source: &Source, findings: &mut Findings) -> Result<()> {
    let mut run = Run::default();
    for (index, line) in source.text.lines().enumerate() {
        if line.contains(START) && !(run.command.is_empty() && run.readings.is_empty()) {
            std::mem::take(&mut run).add(source, findings)?;
        }
        run.read_line(line)
            .with_context(|| format!("line {}", index + 1))?;
    }
    run.add(source, findings)
}

impl<'a> Run<'a> {
    fn read_line(&mut self, line: &'a str) -> Result<()> {
        if let Some((_, banner)) = line.split_once("&&&& ") {
            self.command = banner
                .split_once(" # ")
                .map_or(banner, |(_, command)| command);
            let version = banner.split_once("[TensorRT v");
            let version = version.and_then(|(_, rest)| rest.split(']').next()?.parse().ok());
            self.version = self.version.or(version);
            self.failed |= banner.starts_with("FAILED");
            self.passed |= banner.starts_with("PASSED");
        } else if let Some((_, error)) = line.split_once("[E] ") {
            self.first_error.get_or_insert(error.trim());
        } else if let Some((before, message)) = line.split_once("[I] ") {
            if self.time.is_none() {
                let stamp = before.rsplit('[').next().unwrap_or_default();
                self.time = parse_time(
                    stamp.trim_end_matches([']', ' ']),
                    Some(DateOrder::MonthFirst),
                )
                .ok();
            }
            match message.split_once(':') {
                Some((key, value)) => self.read_fact(key.trim(), value.trim())?,
                None => self.section = message.trim(),
            }
        }
        Ok(())
    }

    fn read_fact(&mut self, key: &'a str, value: &'a str) -> Result<()> {
        if key.eq_ignore_ascii_case("throughput") {
            let (rate, _) = quantity(value)?;
            let reading = Reading::new(metric::THROUGHPUT, &Unit::new("qps"), rate);
            // TensorRT 7 prints 0 for a model with an explicit batch.
            self.readings.extend((rate != 0.0).then_some(reading));
        } else if key == "median" {
            self.read_median(self.section, value)?;
        } else if let Some((_, median)) = value.split_once("median = ") {
            self.read_median(key, median)?;
        } else if !value.is_empty() {
            self.facts.entry(key).or_insert(value);
        }
        Ok(())
    }

    fn read_median(&mut self, heading: &str, text: &str) -> Result<()> {
        let (name, direction) = match heading.to_lowercase().as_str() {
            "latency" | "host latency" => (metric::LATENCY, Direction::LowerIsBetter),
            "gpu compute time" | "gpu compute" => (metric::DEVICE_TIME, Direction::LowerIsBetter),
            "enqueue time" => ("enqueue-time", Direction::Neither),
            "h2d latency" => ("upload-time", Direction::Neither),
            "d2h latency" => ("download-time", Direction::Neither),
            _ => return Ok(()),
        };
        let (value, unit) = quantity(text)?;
        self.readings
            .push(Reading::new(name, &unit.towards(direction), value));
        Ok(())
    }

    fn add(self, source: &Source, findings: &mut Findings) -> Result<()> {
        let fact = |key| self.facts.get(key).copied();
        let invocation = Invocation {
            command: self.command,
            version: self.version,
            facts: &self.facts,
        };
        let subject = Subject {
            time: self.time,
            device: fact("Selected Device").map(str::to_owned),
            ..Subject::named(&invocation.name(&source.path))
        };
        if self.failed || (self.readings.is_empty() && !self.passed) {
            let reason = self.first_error.unwrap_or("the log ends before any result");
            findings.add_failure(&subject, reason);
        } else if self.readings.is_empty() {
            findings.leave(
                "runs that built an engine and timed nothing",
                &subject.benchmark,
            );
        } else {
            for reading in self.readings {
                findings.add(&subject, reading)?;
            }
        }
        Ok(())
    }
}

fn quantity(text: &str) -> Result<(f64, Unit)> {
    let mut words = text.split([' ', ',']).filter(|word| !word.is_empty());
    let value = words.next().and_then(|word| word.parse().ok());
    let quantity = value.zip(words.next().map(Unit::new).filter(Unit::is_known));
    quantity.with_context(|| format!("`{}` is not a number with its unit", excerpt(text)))
}
