//! The CPU provider, which every session has.

use std::path::PathBuf;

use benchlab_datasets::runtimes::Runtime;
use benchlab_engine::{Device, Result};
use ort::ep::{CPU, ExecutionProvider};
use ort::session::builder::SessionBuilder;

use super::{Provider, Registered, Request};
use crate::library::Library;
use crate::options;

pub(super) struct Cpu;

impl Provider for Cpu {
    fn engine_name(&self) -> &'static str {
        "ort-cpu"
    }

    fn name(&self) -> &'static str {
        CPU::NAME
    }

    fn small_runtimes(&self) -> &'static [Runtime] {
        &[Runtime::OnnxRuntime]
    }

    fn open(&self, folders: &[PathBuf]) -> Result<&'static Library> {
        Library::get(folders)
    }

    fn devices(&self, folders: &[PathBuf]) -> Result<Vec<Device>> {
        self.open(folders)?;
        Ok(vec![Device::processor()])
    }

    fn register(&self, session: SessionBuilder, request: Request<'_>) -> Result<Registered> {
        request.refuse_tf32()?;
        options::require_known(&request.options, &[])?;
        Ok(session.into())
    }
}
