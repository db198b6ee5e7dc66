//! What makes a host's timings vary, and what to do about each cause.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs};

use sysinfo::System;

use super::gpu::{self, Gpu};
use super::sharing;

/// Half a core of other work already shows in the tails.
const BUSY_LOAD: f64 = 0.5;

#[derive(Clone, Debug, PartialEq)]
pub enum Noise {
    Load(f64),
    Governor(String),
    Turbo,
    SiblingThreads,
    CpuQuota,
    SlowClock(String),
    VirtualMachine,
    Battery,
    GpuUsers { gpu: String, processes: usize },
    GpuThrottled { gpu: String, causes: String },
}

/// To be asked by a process that is on no GPU itself. Most causes can be seen on Linux only.
/// `gpus` has the name of each GPU that the engines may use, by its PCI address.
pub fn noise(gpus: &BTreeMap<String, String>) -> Vec<Noise> {
    let load = System::load_average().one;
    let mut found = Vec::from_iter((load > BUSY_LOAD).then_some(Noise::Load(load)));
    found.extend(of_linux(Path::new("/")));
    for (address, name) in gpus {
        found.extend(
            gpu::at(address, std::process::id())
                .iter()
                .flat_map(|gpu| of_gpu(name, gpu.as_ref())),
        );
    }
    found
}

fn of_linux(root: &Path) -> Vec<Noise> {
    let text = |path: &Path| Some(fs::read_to_string(path).ok()?.trim().to_owned());
    let read = |path: &str| text(&root.join(path));
    let cpu = |path: &str| read(&format!("sys/devices/system/cpu/{path}"));
    let is = |value: Option<String>, wanted: &str| value.as_deref() == Some(wanted);

    let governor = cpu("cpu0/cpufreq/scaling_governor").filter(|name| name != "performance");
    let has_turbo = is(cpu("intel_pstate/no_turbo"), "0") || is(cpu("cpufreq/boost"), "1");
    let has_quota = read("sys/fs/cgroup/cpu.max").is_some_and(|limit| !limit.starts_with("max"));
    let clock = read("sys/devices/system/clocksource/clocksource0/current_clocksource");
    let slow_clock = clock.filter(|name| ["hpet", "acpi_pm", "jiffies"].contains(&name.as_str()));
    let is_virtual = read("proc/cpuinfo").is_some_and(|info| info.contains(" hypervisor"));
    let mut supplies = fs::read_dir(root.join("sys/class/power_supply"))
        .into_iter()
        .flatten()
        .flatten();
    // A wireless mouse's battery is listed too, with the scope `Device`.
    let on_battery = supplies.any(|supply| {
        let field = |name| text(&supply.path().join(name));
        is(field("status"), "Discharging") && !is(field("scope"), "Device")
    });
    let found = [
        governor.map(Noise::Governor),
        has_turbo.then_some(Noise::Turbo),
        is(cpu("smt/active"), "1").then_some(Noise::SiblingThreads),
        has_quota.then_some(Noise::CpuQuota),
        slow_clock.map(Noise::SlowClock),
        is_virtual.then_some(Noise::VirtualMachine),
        on_battery.then_some(Noise::Battery),
    ];
    found.into_iter().flatten().collect()
}

fn of_gpu(name: &str, gpu: &dyn Gpu) -> Vec<Noise> {
    let processes = sharing::user_count(gpu).unwrap_or(0);
    let causes = gpu.throttling().unwrap_or_default().join(" and ");
    let found = [
        (processes > 0).then(|| Noise::GpuUsers {
            gpu: name.to_owned(),
            processes,
        }),
        (!causes.is_empty()).then(|| Noise::GpuThrottled {
            gpu: name.to_owned(),
            causes,
        }),
    ];
    found.into_iter().flatten().collect()
}

impl Noise {
    pub fn cause(&self) -> String {
        match self {
            Self::Load(load) => format!("the load over the last minute was {load:.1}"),
            Self::Governor(name) => format!("the `{name}` governor changes the processor's clock"),
            Self::Turbo => "turbo makes the clock follow temperature".into(),
            Self::SiblingThreads => "two hardware threads share each core".into(),
            Self::CpuQuota => "a CPU quota pauses this container when it is used up".into(),
            Self::SlowClock(name) => format!("the `{name}` clock source is slow or coarse"),
            Self::VirtualMachine => {
                "this is a virtual machine, whose neighbours share its caches".into()
            }
            Self::Battery => "the machine is on its battery".into(),
            Self::GpuUsers { gpu, processes } => format!("{gpu} has other processes ({processes})"),
            Self::GpuThrottled { gpu, causes } => format!("{gpu} is throttled by {causes}"),
        }
    }

    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Load(_) => "stop other work, or wait for it",
            Self::Governor(_) => "run `sudo cpupower frequency-set -g performance`",
            Self::Turbo => {
                "under /sys/devices/system/cpu, set intel_pstate/no_turbo to 1 or cpufreq/boost to 0"
            }
            Self::SiblingThreads => "write `off` to /sys/devices/system/cpu/smt/control",
            Self::CpuQuota => "give it whole cores (`--cpuset-cpus`) in place of a quota",
            Self::SlowClock(_) => "see in `dmesg` why the kernel gave up `tsc`",
            Self::VirtualMachine => {
                "judge small changes with `compare`, which alternates the two sides"
            }
            Self::Battery => "plug it in",
            Self::GpuUsers { .. } => "find them with `nvidia-smi`, or choose another `--device`",
            Self::GpuThrottled { .. } => {
                "check its cooling and power, or lock a lower clock with `nvidia-smi -lgc`"
            }
        }
    }
}

impl fmt::Display for Noise {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}; {}", self.cause(), self.remedy())
    }
}

#[cfg(test)]
mod tests {
    use super::super::scripted::{Scripted, users};
    use super::*;

    #[test]
    fn each_setting_is_noise_at_one_value_and_not_at_the_other() {
        let cpu = |path| format!("sys/devices/system/cpu/{path}");
        let clock = "sys/devices/system/clocksource/clocksource0/current_clocksource";
        for (path, quiet, noisy, expected) in [
            (
                cpu("cpu0/cpufreq/scaling_governor"),
                "performance",
                "ondemand",
                Noise::Governor("ondemand".into()),
            ),
            (cpu("intel_pstate/no_turbo"), "1", "0", Noise::Turbo),
            (cpu("cpufreq/boost"), "0", "1", Noise::Turbo),
            (cpu("smt/active"), "0", "1", Noise::SiblingThreads),
            (
                "sys/fs/cgroup/cpu.max".into(),
                "max 100000",
                "50000 100000",
                Noise::CpuQuota,
            ),
            (clock.into(), "tsc", "hpet", Noise::SlowClock("hpet".into())),
            (
                "proc/cpuinfo".into(),
                "flags : avx2",
                "flags : hypervisor avx2",
                Noise::VirtualMachine,
            ),
            (
                "sys/class/power_supply/BAT0/status".into(),
                "Full",
                "Discharging",
                Noise::Battery,
            ),
        ] {
            let root = tempfile::tempdir().unwrap();
            let file = root.path().join(path);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            for (value, found) in [(quiet, vec![]), (noisy, vec![expected])] {
                fs::write(&file, format!("{value}\n")).unwrap();
                assert_eq!(of_linux(root.path()), found);
            }
        }
    }

    #[test]
    fn any_process_on_an_unused_gpu_is_another_user() {
        let gpu = Scripted::default();
        assert_eq!(of_gpu("GPU 0", &gpu), []);
        gpu.state().users = users([(7, None)]);
        assert!(of_gpu("GPU 0", &gpu)[0].to_string().contains("nvidia-smi"));
    }
}
