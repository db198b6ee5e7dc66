//! Device memory, and page-locked host memory that the device can address.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::rc::Rc;

use benchlab_engine::Result;
use cudarc::driver::sys;

use crate::Context;
use crate::api::api;

pub type Address = sys::CUdeviceptr;

pub struct DeviceMemory {
    context: Rc<Context>,
    pub address: Address,
    pub len: usize,
}

/// Its bytes may be borrowed only while no queued work uses them.
pub struct PinnedMemory {
    context: Rc<Context>,
    pub pointer: *mut u8,
    /// Where kernels find it.
    pub address: Address,
    pub len: usize,
}

impl DeviceMemory {
    pub fn new(context: &Rc<Context>, len: usize) -> Result<Self> {
        let mut address = 0;
        // SAFETY: the pointer is to a live integer. The driver refuses a size of zero.
        unsafe { (api().cuMemAlloc_v2)(&mut address, len.max(1)) }
            .doing(&format!("allocate {len} bytes on the device"))?;
        Ok(Self {
            context: context.clone(),
            address,
            len,
        })
    }
}

impl PinnedMemory {
    pub fn zeroed(context: &Rc<Context>, len: usize) -> Result<Self> {
        let mut pointer: *mut c_void = null_mut();
        // SAFETY: the first argument points to a live pointer.
        unsafe { (api().cuMemHostAlloc)(&mut pointer, len.max(1), sys::CU_MEMHOSTALLOC_DEVICEMAP) }
            .doing(&format!("pin {len} bytes of host memory"))?;
        let mut memory = Self {
            context: context.clone(),
            pointer: pointer.cast(),
            address: 0,
            len,
        };
        // SAFETY: `pointer` is the mapped allocation of at least `len` bytes just made.
        unsafe {
            memory.pointer.write_bytes(0, len);
            (api().cuMemHostGetDevicePointer_v2)(&mut memory.address, pointer, 0)
        }
        .doing("map host memory")?;
        Ok(memory)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the allocation holds `len` initialised bytes until `self` is dropped.
        unsafe { std::slice::from_raw_parts(self.pointer, self.len) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.pointer, self.len) }
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and is freed once.
        let free = || unsafe { (api().cuMemFree_v2)(self.address) };
        self.context.release(free);
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and is freed once.
        let free = || unsafe { (api().cuMemFreeHost)(self.pointer.cast()) };
        self.context.release(free);
    }
}
