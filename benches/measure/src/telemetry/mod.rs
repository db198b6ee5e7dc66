//! What the process and the device did, read off the timed path.

mod activity;
mod gpu;
mod memory;
mod noise;
mod poller;
#[cfg(test)]
mod scripted;
mod sharing;
mod watch;

use std::sync::Arc;
use std::time::{Duration, Instant};

use benchlab_engine::{Device, Result};
use benchlab_record::{Evidence, Measurement, metric};

pub use benchlab_record::metric::{DEVICE_MEMORY, ENERGY, MEMORY_AFTER, MEMORY_BEFORE, POWER};
use gpu::{Gpu, Reading};
pub use memory::{PeakMemory, process_memory};
pub use noise::{Noise, noise};
use poller::Poller;
pub use watch::Watch;

/// The detail that tells which card a case ran on.
pub const PCI_ADDRESS: &str = "pci-address";

/// Some libraries allocate on their second call; slow ones are not made to prove it.
const MEMORY_CALLS: u32 = 3;
const MEMORY_CALLS_BUDGET: Duration = Duration::from_millis(50);

/// The state before a task is loaded, and the watch on memory that runs from then on.
pub struct Baseline(Option<Started>);

struct Started {
    pid: u32,
    process_bytes: Option<u64>,
    peak: PeakMemory,
    /// The GPU's memory in use by others.
    used_before: Option<u64>,
    gpu: Reading<(Arc<dyn Gpu>, HeldBytes)>,
}

type HeldBytes = Poller<Reading<u64>>;

/// To be called before the process `pid` loads a task. If not `active`, it does nothing at all.
pub fn memory_before(device: &Device, pid: u32, active: bool) -> Baseline {
    Baseline(active.then(|| Started::new(gpu::find(device, pid), pid)))
}

/// Makes at least one call, and on an NVIDIA GPU about a second of them. What cannot be measured
/// goes into `evidence` with the reason.
pub fn resources(
    baseline: Baseline,
    call: &mut dyn FnMut() -> Result<()>,
    evidence: &mut Evidence,
) -> Result<Vec<Measurement>> {
    let start = Instant::now();
    for _ in 0..MEMORY_CALLS {
        call()?;
        if start.elapsed() > MEMORY_CALLS_BUDGET {
            break;
        }
    }
    let Some(started) = baseline.0 else {
        return Ok(Vec::new());
    };
    let of_process = [
        (MEMORY_BEFORE, started.process_bytes),
        (MEMORY_AFTER, memory::memory_of(started.pid)),
        (metric::PEAK_MEMORY, started.peak.finish()),
    ];
    let mut readings = Vec::from(of_process.map(|(name, bytes)| {
        let bytes = bytes.ok_or_else(|| "this system does not report a process's memory".into());
        (name, bytes.map(|bytes| Measurement::bytes(name, bytes)))
    }));
    match started.gpu {
        Ok((gpu, held)) => {
            let most = most_held(held.finish());
            let most = most.map(|bytes| Measurement::bytes(DEVICE_MEMORY, bytes));
            readings.push((DEVICE_MEMORY, most));
            readings.extend(activity::measure(
                gpu,
                started.used_before,
                activity::WINDOW,
                call,
                evidence,
            )?);
        }
        Err(reason) => {
            let names = [DEVICE_MEMORY, POWER, ENERGY];
            readings.extend(names.map(|name| (name, Err(reason.clone()))));
        }
    }
    let mut measurements = Vec::new();
    for (name, reading) in readings {
        match reading {
            Ok(measurement) => measurements.push(measurement),
            Err(reason) => drop(evidence.absent.insert(name.to_owned(), reason)),
        }
    }
    Ok(measurements)
}

impl Started {
    fn new(gpu: Reading<Arc<dyn Gpu>>, pid: u32) -> Self {
        let used_before = gpu.clone().and_then(|gpu| gpu.used_bytes());
        let watched = |gpu: Arc<dyn Gpu>| {
            let (polled, used_before) = (Arc::clone(&gpu), used_before.clone());
            let held = move || sharing::held_bytes(polled.as_ref(), &used_before);
            (gpu, Poller::start(memory::INTERVAL, held))
        };
        // NVML comes first, so that its own memory is not put down to the engine.
        Self {
            gpu: gpu.map(watched),
            used_before: used_before.ok(),
            pid,
            process_bytes: memory::memory_of(pid),
            peak: PeakMemory::of(pid, memory::INTERVAL),
        }
    }
}

/// The last reading, taken with the task loaded, decides whether our share can be told at all.
fn most_held(mut readings: Vec<Reading<u64>>) -> Reading<u64> {
    let last = readings.pop().expect("a poller reads when it stops")?;
    Ok(readings.into_iter().flatten().fold(last, u64::max))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_processor_has_memory_and_a_reason_for_the_rest() {
        let baseline = memory_before(&Device::processor(), std::process::id(), true);
        let (mut evidence, mut calls) = (Evidence::default(), 0);
        let mut call = || {
            calls += 1;
            Ok(())
        };
        let found = resources(baseline, &mut call, &mut evidence).unwrap();
        let names: Vec<_> = found.iter().map(|one| one.metric.as_str()).collect();
        assert_eq!(names, [MEMORY_BEFORE, MEMORY_AFTER, metric::PEAK_MEMORY]);
        assert!(calls >= 1 && found.iter().all(|one| one.samples[0] > 0.0));
        assert!(evidence.absent[ENERGY].contains("NVIDIA"));
    }

    #[test]
    fn device_memory_is_the_most_seen_if_it_can_be_told_at_the_end() {
        let unknown = || Err("shared".to_owned());
        assert_eq!(most_held(vec![unknown(), Ok(9), Ok(4)]), Ok(9));
        assert_eq!(most_held(vec![Ok(0), unknown()]), unknown());
    }
}
