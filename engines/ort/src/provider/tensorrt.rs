//! The TensorRT provider, and the key of its engine cache.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use benchlab_engine::{Device, Precision, Result, Task};
use ort::ep::{CUDA, ExecutionProvider, TensorRT};
use ort::session::builder::SessionBuilder;
use sha2::{Digest, Sha256};

use super::{Provider, Registered, Request, nvidia};
use crate::environment::Variable;
use crate::library::Library;
use crate::options::{self, Options};

const REMEDY: &str = "run `benchlab setup tensorrt`";
/// The provider opens the last by name, and does without TensorRT's plugins if it is not found.
const LIBRARIES: [&str; 3] = if cfg!(windows) {
    [
        "nvinfer_10.dll",
        "nvonnxparser_10.dll",
        "nvinfer_plugin_10.dll",
    ]
} else {
    [
        "libnvinfer.so.10",
        "libnvonnxparser.so.10",
        "libnvinfer_plugin.so.10",
    ]
};

pub(super) struct TensorRt;

impl Provider for TensorRt {
    fn engine_name(&self) -> &'static str {
        "tensorrt"
    }

    fn name(&self) -> &'static str {
        TensorRT::NAME
    }

    fn environment(&self, precision: Precision, _: &Device) -> Vec<Variable> {
        nvidia::environment(precision)
    }

    fn open(&self, folders: &[PathBuf]) -> Result<&'static Library> {
        nvidia::open(folders, &LIBRARIES, TensorRT::default().build(), REMEDY)
    }

    fn devices(&self, folders: &[PathBuf]) -> Result<Vec<Device>> {
        let devices = nvidia::devices()?;
        self.open(folders)?;
        Ok(devices)
    }

    fn register(&self, session: SessionBuilder, mut request: Request<'_>) -> Result<Registered> {
        let precision = request.task.precision;
        if let Some(version) = nvidia::version::<i32>(LIBRARIES[0], "getInferLibVersion") {
            request.detail("tensorrt", version);
        }
        let switch = |on: bool| u8::from(on).to_string();
        let precisions = [
            ("trt_fp16_enable", switch(precision == Precision::F16)),
            ("trt_bf16_enable", switch(false)),
            ("trt_int8_enable", switch(precision == Precision::Quantised)),
        ];
        options::fix(&mut request.options, precisions)?;
        let stream = nvidia::prepare(&mut request)?;

        let (model, versions) = (&request.model.content_key, &request.facts.details);
        let key = cache_key(model, request.task, request.device, versions);
        let folder = request.cache.join(format!("tensorrt-{key}"));
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let caching = [
            ("trt_engine_cache_enable", switch(true)),
            ("trt_engine_cache_path", folder.display().to_string()),
        ];
        options::fix(&mut request.options, caching)?;

        let session = nvidia::append::<TensorRT>(session, request.options, &stream)?;
        // It takes the nodes that only arrange data, which would otherwise go to the CPU.
        let beneath = Options::from([("device_id".into(), request.device.index.to_string())]);
        Ok(Registered {
            session: nvidia::append::<CUDA>(session, beneath, &stream)?,
            stream: Some(stream),
            built_engines: Some(folder),
        })
    }
}

/// The provider's own key has let two models with different weights share an engine.
fn cache_key(
    model: &str,
    task: &Task,
    device: &Device,
    versions: &BTreeMap<String, String>,
) -> String {
    let work = (model, &task.inputs, task.precision, &task.options);
    let description = serde_json::json!([work, device.name, device.driver, versions]);
    hex::encode(&Sha256::digest(description.to_string())[..16])
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn whatever_could_change_an_engine_changes_its_key() {
        type Parts = (&'static str, Task, Device, BTreeMap<String, String>);
        let changes: [fn(&mut Parts); 8] = [
            |_| {},
            |parts| parts.0 = "other weights",
            |parts| parts.1.inputs[0].shape[0] = 2,
            |parts| parts.1.precision = Precision::Tf32,
            |parts| parts.1.options = [("trt_sparsity_enable".into(), "1".into())].into(),
            |parts| parts.2.name = "another card".into(),
            |parts| parts.2.driver = Some("a newer driver".into()),
            |parts| parts.3 = [("tensorrt".into(), "101601".into())].into(),
        ];
        let key = |change: fn(&mut Parts)| {
            let task = benchlab_datasets::linucb::trained(1, 1).into_task();
            let mut parts = ("weights", task, Device::processor(), BTreeMap::new());
            change(&mut parts);
            cache_key(parts.0, &parts.1, &parts.2, &parts.3)
        };
        assert_eq!(changes.map(key), changes.map(key));
        assert_eq!(BTreeSet::from(changes.map(key)).len(), changes.len());
    }
}
