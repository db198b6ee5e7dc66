//! Makes engines on Vulkan and Direct3D keep to `CUDA_VISIBLE_DEVICES`, which those ignore.

use benchlab_engine::{Device, EngineError, Result};

use crate::Driver;

const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";

/// Drops the NVIDIA cards that the variable does not grant, and puts the rest first, in CUDA's
/// order. CUDA itself is asked, as the variable may hold UUIDs, or numbers in an order of its own.
pub fn granted(devices: Vec<Device>) -> Result<Vec<Device>> {
    if std::env::var_os(VARIABLE).is_none() || !devices.iter().any(is_nvidia) {
        return Ok(devices);
    }
    // CUDA does not start if the variable grants no card.
    let cards = Driver::load().and_then(Driver::devices).unwrap_or_default();
    let devices = keep(devices, &cards);
    if devices.is_empty() {
        return Err(EngineError::unavailable(
            format!("{VARIABLE} is set, and CUDA lists none of this engine's GPUs under it"),
            format!("name a GPU in {VARIABLE}, or unset it"),
        ));
    }
    Ok(devices)
}

fn keep(mut devices: Vec<Device>, cards: &[Device]) -> Vec<Device> {
    let place = |device: &Device| {
        let is_same = |card: &Device| match (&card.pci_address, &device.pci_address) {
            (Some(one), Some(other)) => one.eq_ignore_ascii_case(other),
            _ => card.name == device.name,
        };
        cards.iter().position(is_same)
    };
    devices.retain(|device| place(device).is_some() || !is_nvidia(device));
    devices.sort_by_key(|device| place(device).unwrap_or(usize::MAX));
    devices
}

/// Older cards do not have the maker in their names, and not every interface names the driver.
fn is_nvidia(device: &Device) -> bool {
    let brands = ["NVIDIA", "GeForce", "Quadro", "Tesla", "TITAN"];
    let mut texts = [&device.name].into_iter().chain(&device.driver);
    texts.any(|text| brands.iter().any(|brand| text.contains(brand)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(index: usize, name: &str, address: Option<&str>) -> Device {
        Device {
            index,
            name: name.to_owned(),
            pci_address: address.map(str::to_owned),
            ..Device::processor()
        }
    }

    #[test]
    fn only_granted_nvidia_cards_stay_and_they_come_first() {
        let devices = vec![
            device(0, "Tesla T4", Some("0000:1a:00.0")),
            device(1, "Radeon RX 7900", Some("0000:2a:00.0")),
            device(2, "NVIDIA H200", Some("0000:3B:00.0")),
            device(3, "NVIDIA H200", Some("0000:4c:00.0")),
            device(4, "NVIDIA L4", None),
            device(5, "llvmpipe", None),
        ];
        let kept = |cards: &[(&str, &str)]| {
            let cards = cards
                .iter()
                .map(|&(name, address)| device(0, name, Some(address)));
            let kept = keep(devices.clone(), &Vec::from_iter(cards));
            Vec::from_iter(kept.iter().map(|device| device.index))
        };
        let (first, second) = (
            ("NVIDIA H200", "0000:3b:00.0"),
            ("NVIDIA H200", "0000:4c:00.0"),
        );
        assert_eq!(kept(&[second]), [3, 1, 5]);
        assert_eq!(kept(&[second, first]), [3, 2, 1, 5]);
        assert_eq!(kept(&[("NVIDIA L4", "0000:5d:00.0")]), [4, 1, 5]);
        assert_eq!(kept(&[]), [1, 5]);
    }
}
