//! The WebGPU provider: a plug-in built on Dawn.

use std::path::PathBuf;
use std::sync::OnceLock;

use benchlab_datasets::runtimes::Runtime;
use benchlab_engine::{DType, Device, DeviceKind, EngineError, Precision, Result};
use benchlab_graph::onnx::GraphBuilder;
use ort::session::Session;
use ort::session::builder::SessionBuilder;
use wgpu::{AdapterInfo, Backends, DeviceType, Instance, InstanceDescriptor, InstanceFlags};

use super::{Provider, Registered, Request};
use crate::environment::Variable;
use crate::error::Classify;
use crate::library::{self, Library};
use crate::options::{self, Options};

const NAME: &str = "WebGpuExecutionProvider";
const DRIVER_REMEDY: &str = "install a current Vulkan, Metal or Direct3D 12 driver, such as the \
    latest lavapipe (conda-forge's mesa-lavapipe) to run in software";

/// Graph capture is left out: a replay would not read the inputs of the call.
const OPTIONS: [&str; 10] = [
    "defaultBufferCacheMode",
    "enableInt64",
    "enableMatmulFp32Accumulation",
    "enableRobustness",
    "forceCpuNodeNames",
    "maxNumPendingDispatches",
    "preferredLayout",
    "storageBufferCacheMode",
    "uniformBufferCacheMode",
    "validationMode",
];

/// The one interface that Dawn uses on each system.
const BACKEND: Backends = if cfg!(windows) {
    Backends::DX12
} else if cfg!(target_os = "macos") {
    Backends::METAL
} else {
    Backends::VULKAN
};

pub(super) struct WebGpu;

impl Provider for WebGpu {
    fn engine_name(&self) -> &'static str {
        "ort-webgpu"
    }

    fn name(&self) -> &'static str {
        NAME
    }

    fn small_runtimes(&self) -> &'static [Runtime] {
        &[Runtime::OnnxRuntime, Runtime::WebGpu]
    }

    /// If Dawn turned the GPU down, its index would otherwise pass to a software adapter.
    fn environment(&self, _: Precision, device: &Device) -> Vec<Variable> {
        const HIDDEN_DRIVERS: &str = "VK_LOADER_DRIVERS_DISABLE";
        const SOFTWARE: &str = "*lvp*,*swiftshader*";
        if device.kind != DeviceKind::Gpu || BACKEND != Backends::VULKAN {
            return Vec::new();
        }
        let hidden = match std::env::var(HIDDEN_DRIVERS) {
            Ok(own) if own.ends_with(SOFTWARE) => own,
            Ok(own) => format!("{own},{SOFTWARE}"),
            Err(_) => SOFTWARE.to_owned(),
        };
        vec![(HIDDEN_DRIVERS, hidden)]
    }

    fn open(&self, folders: &[PathBuf]) -> Result<&'static Library> {
        static REGISTERED: OnceLock<Result<(), String>> = OnceLock::new();
        let unavailable = |reason: &str| EngineError::unavailable(reason, "run `benchlab setup`");
        let library = Library::get(folders)?;
        let plugin = library::find(folders, "onnxruntime_providers_webgpu")
            .ok_or_else(|| unavailable("the WebGPU provider is not installed"))?;
        let register = || library.environment.register_ep_library("webgpu", plugin);
        match REGISTERED.get_or_init(|| register().map_err(|error| error.to_string())) {
            Ok(()) => Ok(library),
            Err(reason) => Err(unavailable(reason)),
        }
    }

    /// The provider takes an adapter by index and names none, so they are listed through wgpu
    /// and put in Dawn's order.
    fn devices(&self, folders: &[PathBuf]) -> Result<Vec<Device>> {
        let instance = Instance::new(InstanceDescriptor {
            backends: BACKEND,
            flags: InstanceFlags::empty(),
            ..InstanceDescriptor::new_without_display_handle()
        });
        let adapters = pollster::block_on(instance.enumerate_adapters(BACKEND));
        let mut adapters: Vec<_> = adapters.iter().map(wgpu::Adapter::get_info).collect();
        if adapters.is_empty() {
            return Err(EngineError::unavailable("no adapter", DRIVER_REMEDY));
        }
        let accepted = accepted_adapters(self.open(folders)?)?;
        adapters.sort_by_key(|adapter| match adapter.device_type {
            DeviceType::DiscreteGpu => 0,
            DeviceType::IntegratedGpu => 1,
            DeviceType::Cpu => 2,
            DeviceType::VirtualGpu | DeviceType::Other => 3,
        });
        if accepted == 0 {
            let Device { name, driver, .. } = describe((0, adapters.remove(0)));
            return Err(refusal(&format!("{name} ({})", driver.unwrap_or_default())));
        }
        adapters.truncate(accepted);
        benchlab_nvidia::granted(adapters.into_iter().enumerate().map(describe).collect())
    }

    fn register(&self, session: SessionBuilder, mut request: Request<'_>) -> Result<Registered> {
        request.refuse_tf32()?;
        options::require_known(&request.options, &OPTIONS)?;
        let fixed = [
            ("adapterIndex", request.device.index.to_string()),
            ("powerPreference", "high-performance".to_owned()),
        ];
        options::fix(&mut request.options, fixed)?;
        request.record_options();
        if let Some(version) = request.library.version_of(NAME) {
            request.detail("webgpu-provider", version);
        }
        attach(session, request.library, request.options).map(Registered::from)
    }
}

/// From the error with which the provider refuses an adapter's index, how many adapters it has.
pub(crate) fn adapters_enumerated(error: &str) -> Option<usize> {
    let (_, rest) = error.split_once("Dawn enumerated ")?;
    rest.split(' ').next()?.parse().ok()
}

/// Dawn passes over an adapter whose driver lacks a feature that WebGPU requires.
pub(crate) fn refusal(adapter: &str) -> EngineError {
    let reason = format!("ONNX Runtime's WebGPU provider does not accept {adapter}");
    EngineError::unavailable(reason, DRIVER_REMEDY)
}

/// The provider counts its adapters only when it refuses an index. Asking so opens no device.
fn accepted_adapters(library: &Library) -> Result<usize> {
    let mut graph = GraphBuilder::new("probe", 17);
    let input = graph.input("x", DType::F32, &[1]);
    let output = graph.node("Relu", &[&input]);
    graph.output(&output, "y", DType::F32);
    let options = [("adapterIndex".to_owned(), u16::MAX.to_string())];
    let session = Session::builder(&library.environment).or_failed()?;
    let mut session = attach(session, library, options.into())?;
    match session.commit_from_memory(&graph.finish().to_bytes()) {
        Ok(_) => Ok(usize::MAX),
        Err(error) => adapters_enumerated(error.message()).ok_or_else(|| {
            let cause = error.message().lines().next().unwrap_or_default();
            let reason = format!("the WebGPU provider does not start: {cause}");
            EngineError::unavailable(reason, DRIVER_REMEDY)
        }),
    }
}

fn attach(session: SessionBuilder, library: &Library, options: Options) -> Result<SessionBuilder> {
    // An empty list of devices would be accepted, and everything would run on the CPU.
    let device = library.device_of(NAME).ok_or_else(|| {
        EngineError::unavailable("the WebGPU provider offers no device", DRIVER_REMEDY)
    })?;
    let options: Vec<_> = (options.into_iter())
        .map(|(name, to)| (format!("{NAME}.{name}"), to))
        .collect();
    session.with_devices([device], Some(&options)).or_rejected()
}

fn describe((index, adapter): (usize, AdapterInfo)) -> Device {
    let is_software = adapter.device_type == DeviceType::Cpu;
    let version = format!("{} {}", adapter.driver, adapter.driver_info);
    let driver = match version.trim() {
        "" => format!("{:?}", adapter.backend),
        version => format!("{:?}, {version}", adapter.backend),
    };
    Device {
        index,
        name: Device::model_of(&adapter.name).to_owned(),
        kind: if is_software {
            DeviceKind::Software
        } else {
            DeviceKind::Gpu
        },
        driver: Some(driver),
        pci_address: Some(adapter.device_pci_bus_id).filter(|address| !address.is_empty()),
        memory_bytes: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metal_names_no_driver() {
        let adapter = AdapterInfo::new(DeviceType::IntegratedGpu, wgpu::Backend::Metal);
        assert_eq!(describe((0, adapter)).driver.unwrap(), "Metal");
    }
}
