//! The resident memory of a process, mapped files included.

use std::fs;
use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::poller::Poller;

pub(super) const INTERVAL: Duration = Duration::from_millis(10);

/// The most memory held from `start` to `finish`. Linux keeps a true high-water mark; elsewhere a
/// peak shorter than the interval can be missed.
pub struct PeakMemory {
    samples: Poller<Option<u64>>,
    pid: u32,
    has_mark: bool,
}

/// This process's memory in bytes, or `None` where the system does not tell.
pub fn process_memory() -> Option<u64> {
    memory_of(std::process::id())
}

pub(super) fn memory_of(pid: u32) -> Option<u64> {
    let pid = sysinfo::Pid::from_u32(pid);
    let mut system = System::new();
    let memory_only = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory_only);
    Some(system.process(pid)?.memory()).filter(|&bytes| bytes > 0)
}

impl PeakMemory {
    /// Watches this process.
    pub fn start(interval: Duration) -> Self {
        Self::of(std::process::id(), interval)
    }

    pub(super) fn of(pid: u32, interval: Duration) -> Self {
        // Writing 5 lowers the mark to the present size. One that cannot be lowered may be older.
        let has_mark =
            cfg!(target_os = "linux") && fs::write(format!("/proc/{pid}/clear_refs"), "5").is_ok();
        Self {
            samples: Poller::start(interval, move || memory_of(pid)),
            pid,
            has_mark,
        }
    }

    pub fn finish(self) -> Option<u64> {
        let samples = self.samples.finish().into_iter().flatten();
        samples
            .chain(self.has_mark.then(|| high_water_mark(self.pid)).flatten())
            .max()
    }
}

fn high_water_mark(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kibibytes: u64 = line.trim().strip_suffix(" kB")?.parse().ok()?;
    Some(kibibytes * 1024)
}
