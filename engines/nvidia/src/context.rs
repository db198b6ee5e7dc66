//! A device's primary context, which every other handle keeps alive.

use std::rc::Rc;

use benchlab_engine::{EngineError, Result};
use cudarc::driver::sys::CUcontext;

use crate::Card;
use crate::api::api;

pub struct Context {
    card: Card,
    pub(crate) handle: CUcontext,
}

impl Context {
    /// Also binds it.
    pub fn open(card: Card) -> Result<Rc<Self>> {
        let mut handle = std::ptr::null_mut();
        // SAFETY: the pointer is to a live handle.
        unsafe { (api().cuDevicePrimaryCtxRetain)(&mut handle, card.0) }
            .doing("open the device")
            .map_err(|error| {
                let remedy = "see in `nvidia-smi` whether another process holds the GPU";
                EngineError::unavailable(error.to_string(), remedy)
            })?;
        let context = Rc::new(Self { card, handle });
        context.bind()?;
        Ok(context)
    }

    /// The driver works on the thread's current context, which another instance may have changed.
    pub fn bind(&self) -> Result<()> {
        // SAFETY: the context is retained for as long as `self` lives.
        unsafe { (api().cuCtxSetCurrent)(self.handle) }.doing("select the device")
    }

    /// Frees a handle. After a kernel's fault every call fails, and that fault has been reported.
    pub(crate) fn release<T>(&self, free: impl FnOnce() -> T) {
        if self.bind().is_ok() {
            free();
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this pairs with the retain in `open`, and every handle held an `Rc` of `self`.
        let _ = unsafe { (api().cuDevicePrimaryCtxRelease_v2)(self.card.0) };
    }
}
