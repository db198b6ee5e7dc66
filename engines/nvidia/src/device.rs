//! The devices that the driver lists.

use std::ffi::{CStr, c_char, c_int};

use benchlab_engine::{Device, DeviceKind, Result};
use cudarc::driver::sys::CUdevice;
pub use cudarc::driver::sys::CUdevice_attribute as Attribute;
use nvml_wrapper::Nvml;

use crate::api::{Status, api};
use crate::{Driver, unavailable};

/// One device, which need not be open.
#[derive(Clone, Copy, Debug)]
pub struct Card(pub(crate) CUdevice);

impl Driver {
    /// Those that `CUDA_VISIBLE_DEVICES` allows, in the driver's order, which puts the fastest
    /// first unless `CUDA_DEVICE_ORDER` says otherwise.
    pub fn devices(self) -> Result<Vec<Device>> {
        let mut count = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { (api().cuDeviceGetCount)(&mut count) }.doing("count the devices")?;
        if count == 0 {
            return Err(unavailable("the NVIDIA driver lists no device"));
        }
        let name = self.name();
        let describe = |index| self.card(index)?.describe(index, &name);
        (0..count as usize).map(describe).collect()
    }

    pub fn card(self, index: usize) -> Result<Card> {
        let (mut handle, ordinal) = (0, i32::try_from(index).unwrap_or(i32::MAX));
        // SAFETY: the pointer is to a live integer.
        unsafe { (api().cuDeviceGet)(&mut handle, ordinal) }
            .doing(&format!("find CUDA device {index}"))?;
        Ok(Card(handle))
    }

    /// Many releases of the driver serve one version of CUDA, and only NVML tells which this is.
    fn name(self) -> String {
        let (major, minor) = self.version;
        match Nvml::init().and_then(|nvml| nvml.sys_driver_version()) {
            Ok(release) => format!("CUDA {major}.{minor}, NVIDIA {release}"),
            Err(_) => format!("CUDA {major}.{minor}"),
        }
    }
}

impl Card {
    pub fn attribute(self, attribute: Attribute) -> Result<usize> {
        let mut value = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { (api().cuDeviceGetAttribute)(&mut value, attribute, self.0) }
            .doing("read the device's properties")?;
        Ok(value as usize)
    }

    /// The compute capability without its dot: 90 for `sm_90`.
    pub fn architecture(self) -> Result<u32> {
        let major = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        Ok((major * 10 + minor) as u32)
    }

    fn describe(self, index: usize, driver: &str) -> Result<Device> {
        let pci_address = self.text(api().cuDeviceGetPCIBusId).ok();
        let is_integrated = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
        let mut memory = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { (api().cuDeviceTotalMem_v2)(&mut memory, self.0) }
            .doing("read the device's memory size")?;
        Ok(Device {
            index,
            name: self.text(api().cuDeviceGetName)?,
            // What is neither on a bus nor part of the processor is an emulation, and its times
            // must never pass for a GPU's.
            kind: match pci_address.is_some() || is_integrated {
                true => DeviceKind::Gpu,
                false => DeviceKind::Software,
            },
            driver: Some(driver.to_owned()),
            pci_address: pci_address.map(|address| address.to_lowercase()),
            memory_bytes: Some(memory as u64),
        })
    }

    fn text(
        self,
        read: unsafe extern "C" fn(*mut c_char, c_int, CUdevice) -> Status,
    ) -> Result<String> {
        let mut bytes = [0u8; 256];
        // SAFETY: the driver writes at most the length that it is given.
        unsafe { read(bytes.as_mut_ptr().cast(), bytes.len() as c_int - 1, self.0) }
            .doing("name the device")?;
        let text = CStr::from_bytes_until_nul(&bytes).expect("the last byte stays zero");
        Ok(text.to_string_lossy().into_owned())
    }
}
