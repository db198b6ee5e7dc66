//! The three lifecycles, the passes that visit them, and the metrics that each gives.

use std::fmt;
use std::time::Duration;

use benchlab_engine::Device;
use benchlab_record::{Measurement, Pass, metric};

use crate::plan::Method;

/// `verify` spreads its iterations over this many, since some results depend on the process.
pub(crate) const VERIFY_PROCESSES: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifecycle {
    /// Empty caches.
    FirstUse,
    /// Created anew, with filled caches.
    Cold,
    Warm,
}

/// One process of a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Visit {
    pub pass: Pass,
    pub index: u32,
    /// Whether a success is recorded. A failure always is.
    pub is_reported: bool,
}

impl Lifecycle {
    /// As `latency.cold`. A warm metric has the plain name.
    pub fn metric(self, name: &str) -> String {
        match self {
            Self::Warm => name.to_owned(),
            _ => format!("{name}.{self}"),
        }
    }

    /// From loading to the first answer, and its two parts.
    pub fn start_up(self, creation: Duration, first_call: Duration) -> [Measurement; 3] {
        [
            (metric::LATENCY, creation + first_call),
            (metric::CREATION_TIME, creation),
            (metric::RUN_TIME, first_call),
        ]
        .map(|(name, time)| {
            Measurement::nanoseconds(&self.metric(name), vec![time.as_nanos() as f64])
        })
    }
}

/// Why a process with emptied caches may still not be a first use of `device`.
pub(crate) fn why_no_first_use(device: &Device) -> Option<&'static str> {
    // As wgpu and llama.cpp name Metal and Direct3D.
    let interfaces = ["Metal", "MTL", "Dx12"];
    let driver = device.driver.as_deref()?;
    let has_own_cache = interfaces.iter().any(|name| driver.starts_with(name));
    has_own_cache
        .then_some("the system keeps compiled shaders in a cache that the lab cannot empty")
}

/// The processes of one case, in order.
pub fn visits(method: &Method) -> Vec<Visit> {
    let passes = |pass, count, is_reported| {
        (0..count).map(move |index| Visit {
            pass,
            index,
            is_reported,
        })
    };
    let method = match method {
        Method::Time(timing) => timing,
        Method::Verify(_) => return passes(Pass::Verify, VERIFY_PROCESSES, true).collect(),
        Method::Load { replicates, .. } => {
            return passes(Pass::Timing, *replicates, true).collect();
        }
    };
    let must_fill_caches = method.cold && method.first_use == 0;
    passes(Pass::FirstUse, must_fill_caches.into(), false)
        .chain(passes(Pass::FirstUse, method.first_use, true))
        .chain(passes(Pass::Timing, method.replicates, true))
        .chain(passes(
            Pass::Resources,
            method.resources.max(method.profile.into()),
            true,
        ))
        .collect()
}

impl fmt::Display for Lifecycle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::FirstUse => "first-use",
            Self::Cold => "cold",
            Self::Warm => "warm",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_use_needs_caches_that_the_lab_can_empty() {
        for (driver, has_first_use) in [
            (None, true),
            (Some("Vulkan, NVIDIA 580.65"), true),
            (Some("CUDA 13.0, NVIDIA 580.65"), true),
            (Some("Metal"), false),
            (Some("Dx12, 32.0.15.8097"), false),
        ] {
            let device = Device {
                driver: driver.map(str::to_owned),
                ..Device::processor()
            };
            assert_eq!(
                why_no_first_use(&device).is_none(),
                has_first_use,
                "{driver:?}"
            );
        }
    }
}
