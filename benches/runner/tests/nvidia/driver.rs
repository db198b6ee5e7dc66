//! Finding the driver, and the cards that a job was granted.

use benchlab_cuda::Cuda;
use benchlab_engine::{Device, DeviceKind, Engine};

use crate::has_stand_ins;

pub(crate) fn card(bus: usize) -> Device {
    Device {
        index: bus,
        name: "NVIDIA H200".into(),
        kind: DeviceKind::Gpu,
        driver: None,
        pci_address: Some(format!("0000:{bus:02x}:00.0")),
        memory_bytes: None,
    }
}

#[test]
fn a_toolkits_stub_does_not_hide_the_driver_whose_release_is_named() {
    if has_stand_ins(&[None]) {
        let devices = Cuda::new(Vec::new()).devices().unwrap();
        assert_eq!(devices.len(), 3);
        assert_eq!(devices[2].pci_address, card(2).pci_address);
        assert_eq!(
            devices[2].driver.as_deref(),
            Some("CUDA 12.2, NVIDIA 535.98")
        );
    }
}

#[test]
fn a_status_from_a_future_driver_is_reported_by_its_number() {
    if has_stand_ins(&[Some("new")]) {
        let error = Cuda::new(Vec::new()).devices().unwrap_err().to_string();
        assert!(error.contains("CUDA error 1000"), "{error}");
    }
}

#[test]
fn vulkan_gets_only_the_cards_that_cuda_does() {
    if has_stand_ins(&[None, Some("2"), Some("2,0"), Some("")]) {
        let granted = benchlab_nvidia::granted([0, 1, 2].map(card).into());
        let buses = granted.map(|cards| Vec::from_iter(cards.iter().map(|card| card.index)));
        match std::env::var("CUDA_VISIBLE_DEVICES").ok().as_deref() {
            None => assert_eq!(buses.unwrap(), [0, 1, 2]),
            Some("2") => assert_eq!(buses.unwrap(), [2]),
            Some("2,0") => assert_eq!(buses.unwrap(), [2, 0]),
            Some(_) => assert!(
                buses
                    .unwrap_err()
                    .to_string()
                    .contains("CUDA_VISIBLE_DEVICES")
            ),
        }
    }
}
