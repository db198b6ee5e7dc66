//! Our own side: one case at a time, on a real GPU, with its share of the roofline.

use std::cell::OnceCell;

use anyhow::{Context, Result, ensure};
use benchlab_peers::{Runner, value};
use benchlab_record::roofline::Roofline;
use benchlab_record::{Device, DeviceKind, Part, metric};

use crate::goals::{Case, Times};

pub(crate) struct Lab {
    runner: Runner,
    roofline: Roofline,
    /// That of the first case. Every later case must run on it too.
    device: OnceCell<String>,
    pub(crate) is_quick: bool,
    pub(crate) accepts_software: bool,
}

pub(crate) struct Measured {
    pub(crate) times: Times,
    /// Of the device time. The probes know only the f32 peak, so other precisions have none.
    pub(crate) roofline: Option<String>,
}

impl Lab {
    /// Probes the card, unless it is to be quick.
    pub(crate) fn open(is_quick: bool, accepts_software: bool) -> Result<Self> {
        let mut lab = Self {
            runner: Runner::find()?,
            roofline: Roofline::new(&[]),
            device: OnceCell::new(),
            is_quick,
            accepts_software,
        };
        if !is_quick {
            let part = lab.bench(&["probe-*", "--suite", "nightly", "--engine", "cuda"])?;
            lab.roofline = Roofline::new(&part.summaries());
        }
        Ok(lab)
    }

    pub(crate) fn measure(&self, case: &Case, engine: &str) -> Result<Measured> {
        let part = self.case(case, engine)?;
        let times = Times {
            device: value(&part, metric::DEVICE_TIME)?,
            call: value(&part, metric::LATENCY)?,
        };
        let share = self
            .roofline
            .share(&part.summaries()[0], metric::DEVICE_TIME);
        Ok(Measured {
            times,
            roofline: share.map(|share| share.to_string()),
        })
    }

    pub(crate) fn case(&self, case: &Case, engine: &str) -> Result<Part> {
        let batch = format!("batch={}", case.batch);
        let precision = format!("precision={}", case.precision);
        let mut arguments = vec![case.workload, "--engine", engine, "--set", &batch];
        if case.workload != "linucb" {
            arguments.extend(["--set", &precision]);
        }
        self.bench(&arguments)
    }

    /// Times only, with no process for memory and power.
    pub(crate) fn bench(&self, arguments: &[&str]) -> Result<Part> {
        let replicates = if self.is_quick { "1" } else { "5" };
        self.run(&[arguments, &["--memory", "0", "--replicates", replicates]].concat())
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Result<Part> {
        let part = self.runner.measure(arguments)?;
        let device = part.cases.first().and_then(|case| case.device.as_ref());
        let Device { name, kind, .. } = device.context("no device was found")?;
        ensure!(
            *kind == DeviceKind::Gpu || self.accepts_software,
            "{name} is not a GPU"
        );
        let first = self.device.get_or_init(|| name.clone());
        ensure!(name == first, "{arguments:?} ran on {name}, not {first}");
        Ok(part)
    }

    pub(crate) fn device(&self) -> Option<&String> {
        self.device.get()
    }
}
