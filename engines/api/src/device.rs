//! What an engine computes on.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    /// The engine's own number for it. Users and records name a device by its place in the engine's
    /// list, which differs where `CUDA_VISIBLE_DEVICES` hides some. The first is the default.
    pub index: usize,
    /// The model, such as `NVIDIA H200`. It is part of a series' identity, so it holds no version.
    pub name: String,
    pub kind: DeviceKind,
    /// The programming interface and driver version, such as `Vulkan, NVIDIA 580.65`.
    pub driver: Option<String>,
    /// As `0000:3b:00.0`. Tells two cards of one model apart, and finds the card in NVML.
    pub pci_address: Option<String>,
    pub memory_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceKind {
    Cpu,
    Gpu,
    /// A GPU interface emulated on the CPU, such as lavapipe. It never counts as a GPU.
    Software,
    /// A server, whose hardware we cannot see.
    Remote,
}

impl Device {
    /// The host's processor, which every CPU engine must name alike.
    pub fn processor() -> Self {
        let cpus = sysinfo::RefreshKind::nothing().with_cpu(sysinfo::CpuRefreshKind::nothing());
        let system = sysinfo::System::new_with_specifics(cpus);
        let brand = system.cpus().first().map(|cpu| cpu.brand().trim());
        let name = brand.filter(|brand| !brand.is_empty());
        Self {
            index: 0,
            name: name.unwrap_or(std::env::consts::ARCH).to_owned(),
            kind: DeviceKind::Cpu,
            driver: None,
            pci_address: None,
            memory_bytes: None,
        }
    }

    /// A graphics adapter's name without the bracket in which Mesa and SwiftShader name the driver
    /// or its compiler, so that an update renames no series and all engines name a card alike.
    pub fn model_of(adapter: &str) -> &str {
        let brackets = [" (LLVM", " (RADV", " (NVK", " (Subzero"];
        let start = brackets.iter().filter_map(|text| adapter.find(text)).min();
        adapter[..start.unwrap_or(adapter.len())].trim()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_holds_no_version() {
        for (adapter, model) in [
            ("llvmpipe (LLVM 21.1.0, 256 bits)", "llvmpipe"),
            ("Radeon RX 7900 (RADV NAVI31)", "Radeon RX 7900"),
            ("Radeon RX 580 (RADV POLARIS10) (LLVM 9.0)", "Radeon RX 580"),
            ("Intel(R) Arc(tm) A770", "Intel(R) Arc(tm) A770"),
        ] {
            assert_eq!(Device::model_of(adapter), model);
        }
    }
}
