//! Loaded machine code, and one kernel with its arguments.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::rc::Rc;

use anyhow::Context as _;
use benchlab_engine::Result;
use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};

use crate::Context;
use crate::api::api;

pub struct Module {
    context: Rc<Context>,
    handle: sys::CUmodule,
}

#[derive(Clone)]
pub struct Function {
    _module: Rc<Module>,
    pub(crate) handle: sys::CUfunction,
}

#[derive(Clone)]
pub struct KernelCall {
    pub function: Function,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// The bytes of each. The driver reads as many, and as much of each, as the kernel declares.
    pub arguments: Vec<Vec<u8>>,
}

impl Module {
    pub fn load(context: &Rc<Context>, cubin: &[u8]) -> Result<Rc<Self>> {
        // The driver reads the ELF headers in place.
        let image = benchlab_engine::AlignedBytes::from(cubin);
        let mut handle = null_mut();
        // SAFETY: the image is a whole cubin, which states its own length.
        unsafe { (api().cuModuleLoadData)(&mut handle, image.as_ptr().cast()) }
            .doing("load a kernel")?;
        let context = context.clone();
        Ok(Rc::new(Self { context, handle }))
    }

    pub fn function(self: &Rc<Self>, symbol: &str) -> Result<Function> {
        let name = CString::new(symbol).context("a kernel's name holds a zero byte")?;
        let mut handle = null_mut();
        // SAFETY: the module is loaded for as long as `self` lives.
        unsafe { (api().cuModuleGetFunction)(&mut handle, self.handle, name.as_ptr()) }
            .doing(&format!("find the kernel {symbol}"))?;
        Ok(Function {
            _module: self.clone(),
            handle,
        })
    }
}

impl Function {
    /// The largest block that the kernel's registers and launch bounds allow.
    pub fn most_threads(&self) -> Result<u64> {
        let attribute = Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
        let mut threads = 0;
        // SAFETY: the function's module is kept loaded.
        unsafe { (api().cuFuncGetAttribute)(&mut threads, attribute, self.handle) }
            .doing("read a kernel's limits")?;
        Ok(threads as u64)
    }

    /// A kernel gets at most 48 KiB unless it asks.
    pub fn allow_shared_bytes(&self, bytes: u32) -> Result<()> {
        let attribute = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function's module is kept loaded.
        unsafe { (api().cuFuncSetAttribute)(self.handle, attribute, bytes as i32) }
            .doing(&format!("give a kernel {bytes} bytes of shared memory"))
    }
}

impl KernelCall {
    /// They stay valid while `arguments` is left alone, even if `self` moves.
    pub(crate) fn argument_pointers(&self) -> Vec<*mut c_void> {
        let pointer = |bytes: &Vec<u8>| bytes.as_ptr().cast_mut().cast();
        self.arguments.iter().map(pointer).collect()
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: every function of the module held an `Rc` of it.
        let unload = || unsafe { (api().cuModuleUnload)(self.handle) };
        self.context.release(unload);
    }
}
