//! The few things that we ask of a GPU, and NVML's answers to them.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use benchlab_engine::{Device, DeviceKind};
use nvml_wrapper::Nvml;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::error::NvmlError;

/// A value, or why there is none.
pub(super) type Reading<T> = Result<T, String>;

/// The processes on a GPU, by id.
pub(super) type Users = BTreeMap<u32, User>;

#[derive(Clone, Copy, Debug)]
pub(super) struct User {
    /// If the driver tells.
    pub(super) bytes: Option<u64>,
    pub(super) computes: bool,
}

pub(super) trait Gpu: Send + Sync {
    /// The process that runs the task. Every other user of the GPU is a neighbour.
    fn own_pid(&self) -> u32 {
        std::process::id()
    }

    fn gauge(&self, gauge: Gauge) -> Reading<f64>;

    /// Since the driver was loaded. It moves about ten times a second.
    fn joules(&self) -> Reading<f64>;

    /// By all processes together.
    fn used_bytes(&self) -> Reading<u64>;

    fn users(&self) -> Reading<Users>;

    /// What is holding the clocks down. Idleness and clocks set on purpose do not count.
    fn throttling(&self) -> Reading<Vec<&'static str>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Gauge {
    Watts,
    BusyPercent,
    CoreMegahertz,
    MemoryMegahertz,
    Celsius,
}

const THROTTLES: [(ThrottleReasons, &str); 5] = [
    (ThrottleReasons::SW_POWER_CAP, "power cap"),
    (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "power brake"),
    (
        ThrottleReasons::SW_THERMAL_SLOWDOWN.union(ThrottleReasons::HW_THERMAL_SLOWDOWN),
        "heat",
    ),
    (ThrottleReasons::HW_SLOWDOWN, "hardware slowdown"),
    (ThrottleReasons::SYNC_BOOST, "a slower GPU of its group"),
];

const PARTITIONED: &str =
    "the GPU is partitioned by MIG, and NVML tells this only of the whole card";

static NVML: LazyLock<Reading<Nvml>> = LazyLock::new(|| {
    Nvml::init().map_err(|error| format!("NVIDIA's management library did not load ({error})"))
});

/// By PCI address, because NVML numbers its cards otherwise than CUDA and Vulkan do.
pub(super) fn find(device: &Device, own_pid: u32) -> Reading<Arc<dyn Gpu>> {
    if device.kind != DeviceKind::Gpu {
        return Err("measured on NVIDIA GPUs only".into());
    }
    let address = device.pci_address.as_deref();
    at(
        address.ok_or("the engine does not tell the GPU's PCI address")?,
        own_pid,
    )
}

pub(super) fn at(address: &str, own_pid: u32) -> Reading<Arc<dyn Gpu>> {
    let device = NVML.as_ref()?.device_by_pci_bus_id(address);
    let device = device.map_err(|error| format!("NVML has no GPU at {address} ({error})"))?;
    let is_partitioned = device.mig_mode().is_ok_and(|mode| mode.current != 0);
    Ok(Arc::new(Card {
        device,
        own_pid,
        is_partitioned,
    }))
}

struct Card {
    device: nvml_wrapper::Device<'static>,
    own_pid: u32,
    /// Under MIG an address names the whole card, of which a case has one isolated part.
    is_partitioned: bool,
}

impl Card {
    /// For readings that add up everything on the card.
    fn whole(&self) -> Reading<&nvml_wrapper::Device<'static>> {
        match self.is_partitioned {
            true => Err(PARTITIONED.into()),
            false => Ok(&self.device),
        }
    }
}

impl Gpu for Card {
    fn own_pid(&self) -> u32 {
        self.own_pid
    }

    fn gauge(&self, gauge: Gauge) -> Reading<f64> {
        let (value, scale) = match gauge {
            Gauge::Watts => (self.whole()?.power_usage(), 1e-3),
            Gauge::BusyPercent => (
                self.whole()?.utilization_rates().map(|rates| rates.gpu),
                1.0,
            ),
            Gauge::CoreMegahertz => (self.device.clock_info(Clock::SM), 1.0),
            Gauge::MemoryMegahertz => (self.device.clock_info(Clock::Memory), 1.0),
            Gauge::Celsius => (self.device.temperature(TemperatureSensor::Gpu), 1.0),
        };
        Ok(f64::from(value.map_err(reason)?) * scale)
    }

    fn joules(&self) -> Reading<f64> {
        Ok(self.whole()?.total_energy_consumption().map_err(reason)? as f64 * 1e-3)
    }

    fn used_bytes(&self) -> Reading<u64> {
        Ok(self.whole()?.memory_info().map_err(reason)?.used)
    }

    fn users(&self) -> Reading<Users> {
        // Some drivers of the 535 series changed the layout of version 3, and others lack it.
        let lists = [
            (self.device.running_graphics_processes_v2(), false),
            (self.device.running_compute_processes_v2(), true),
        ];
        let mut processes = Vec::new();
        for (list, computes) in lists {
            let list = list.map_err(|error| self.whole().err().unwrap_or_else(|| reason(error)))?;
            processes.extend(list.into_iter().map(|process| (process, computes)));
        }
        if self.is_partitioned {
            let own = processes
                .iter()
                .find(|(process, _)| process.pid == self.own_pid);
            let part = own.ok_or(PARTITIONED)?.0.gpu_instance_id;
            processes.retain(|(process, _)| process.gpu_instance_id == part);
        }
        let users = processes.into_iter().map(|(process, computes)| {
            // In a container, some drivers say 0 for every process.
            let bytes = match process.used_gpu_memory {
                UsedGpuMemory::Used(0) | UsedGpuMemory::Unavailable => None,
                UsedGpuMemory::Used(bytes) => Some(bytes),
            };
            (process.pid, User { bytes, computes })
        });
        Ok(users.collect())
    }

    fn throttling(&self) -> Reading<Vec<&'static str>> {
        let now = self.device.current_throttle_reasons().map_err(reason)?;
        let active = THROTTLES.iter().filter(|(flags, _)| now.intersects(*flags));
        Ok(active.map(|&(_, name)| name).collect())
    }
}

fn reason(error: NvmlError) -> String {
    format!("NVML: {error}")
}
