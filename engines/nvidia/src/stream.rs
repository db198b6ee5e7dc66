//! The queue of an instance's work, and timestamps in it.

use std::ptr::null_mut;
use std::rc::Rc;

use benchlab_engine::Result;
use cudarc::driver::sys;

use crate::api::api;
use crate::{Address, Context};

pub struct Stream {
    pub context: Rc<Context>,
    pub handle: sys::CUstream,
}

pub struct Event {
    context: Rc<Context>,
    handle: sys::CUevent,
}

impl Stream {
    pub fn new(context: &Rc<Context>) -> Result<Self> {
        let (mut handle, flags) = (null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING);
        // SAFETY: the pointer is to a live handle.
        unsafe { (api().cuStreamCreate)(&mut handle, flags as u32) }.doing("create a stream")?;
        let context = context.clone();
        Ok(Self { context, handle })
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the stream lives as long as `self`.
        unsafe { (api().cuStreamSynchronize)(self.handle) }.doing("finish the device's work")
    }

    /// Queued, not awaited.
    pub fn fill(&self, address: Address, byte: u8, len: usize) -> Result<()> {
        if len == 0 {
            return Ok(());
        }
        // SAFETY: only device memory is written, and the driver checks the range.
        unsafe { (api().cuMemsetD8Async)(address, byte, len, self.handle) }.doing("fill a buffer")
    }

    pub fn write(&self, address: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: `bytes` stays borrowed until the copy has finished.
        unsafe { self.start_writing(address, bytes) }?;
        self.finish()
    }

    pub fn read(&self, address: Address, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: `bytes` stays borrowed until the copy has finished.
        unsafe { self.start_reading(address, bytes) }?;
        self.finish()
    }

    /// # Safety
    ///
    /// `bytes` must stay alive and unchanged until the stream has finished.
    pub unsafe fn start_writing(&self, address: Address, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (start, len) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: the caller answers for the host's memory, and the driver checks the device's.
        unsafe { (api().cuMemcpyHtoDAsync_v2)(address, start, len, self.handle) }
            .doing("copy to the device")
    }

    /// # Safety
    ///
    /// `bytes` must stay alive and unused until the stream has finished.
    pub unsafe fn start_reading(&self, address: Address, bytes: &mut [u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (start, len) = (bytes.as_mut_ptr().cast(), bytes.len());
        // SAFETY: the caller answers for the host's memory, and the driver checks the device's.
        unsafe { (api().cuMemcpyDtoHAsync_v2)(start, address, len, self.handle) }
            .doing("copy from the device")
    }

    pub fn record(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        unsafe { (api().cuEventRecord)(event.handle, self.handle) }.doing("record an event")
    }
}

impl Event {
    pub fn new(context: &Rc<Context>) -> Result<Self> {
        let (mut handle, timed) = (null_mut(), sys::CUevent_flags::CU_EVENT_DEFAULT);
        // SAFETY: the pointer is to a live handle.
        unsafe { (api().cuEventCreate)(&mut handle, timed as u32) }.doing("create an event")?;
        let context = context.clone();
        Ok(Self { context, handle })
    }

    pub fn nanoseconds_since(&self, earlier: &Self) -> Result<f64> {
        let mut milliseconds = 0.0;
        // SAFETY: both handles are alive; the driver refuses events that have not happened.
        unsafe { (api().cuEventElapsedTime)(&mut milliseconds, earlier.handle, self.handle) }
            .doing("read the device's clock")?;
        Ok(f64::from(milliseconds) * 1e6)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours. It drains first, as memory that it uses may be freed next.
        self.context.release(|| unsafe {
            let _ = (api().cuStreamSynchronize)(self.handle);
            (api().cuStreamDestroy_v2)(self.handle)
        });
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and is destroyed once.
        let destroy = || unsafe { (api().cuEventDestroy_v2)(self.handle) };
        self.context.release(destroy);
    }
}
