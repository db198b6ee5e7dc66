//! A test's name. Settings at their defaults are left out, so that a new field renames nothing.

use benchlab_record::words::{is_among, words};
use serde_json::Value;

use super::{Row, count};
use crate::readers::{text_of, with_settings};

/// Fields that are results, or describe the build, the machine or the model.
const NOT_SETTINGS: [&str; 35] = [
    "build_commit",
    "build_number",
    "cpu_info",
    "gpu_info",
    "model_filename",
    "model_type",
    "model_size",
    "model_n_params",
    "n_prompt",
    "n_gen",
    "n_depth",
    "test_time",
    "avg_ns",
    "stddev_ns",
    "avg_ts",
    "stddev_ts",
    "samples_ns",
    "samples_ts",
    "model",
    "size",
    "params",
    "test",
    "t/s",
    "cuda",
    "opencl",
    "vulkan",
    "kompute",
    "metal",
    "sycl",
    "rpc",
    "gpu_blas",
    "blas",
    "f16_kv",
    "mul_mat_q",
    "",
];
/// A setting's field, its heading in Markdown, and the value that is left out of names.
const SETTINGS: [(&str, &str, &str); 29] = [
    ("backends", "backend", ""),
    ("n_threads", "threads", ""),
    ("n_gpu_layers", "ngl", ""),
    ("flash_attn", "fa", "-1"),
    ("n_batch", "n_batch", "2048"),
    ("n_ubatch", "n_ubatch", "512"),
    ("cpu_mask", "cpu_mask", "0x0"),
    ("poll", "poll", "50"),
    ("type_k", "type_k", "f16"),
    ("type_v", "type_v", "f16"),
    ("split_mode", "sm", "layer"),
    ("defrag_thold", "defrag_thold", "-1"),
    ("use_mmap", "mmap", "1"),
    ("load_mode", "lm", "auto"),
    ("repack", "repack", "1"),
    ("no_kv_offload", "nkvo", "0"),
    ("embeddings", "embd", "0"),
    ("no_op_offload", "nopo", "0"),
    ("no_host", "noh", "0"),
    ("use_direct_io", "dio", "0"),
    ("cpu_strict", "cpu_strict", "0"),
    ("n_cpu_moe", "n_cpu_moe", "0"),
    ("main_gpu", "main_gpu", "0"),
    ("fit_target", "fitt", "0"),
    ("fit_min_ctx", "fitc", "0"),
    ("lazy_mode", "lazy_mode", "auto"),
    ("tensor_split", "ts", "0"),
    ("devices", "dev", "auto"),
    ("tensor_buft_overrides", "ot", "none"),
];

/// Settings that a later build spells differently, each with the spelling that names keep.
const RESPELT: [(&str, &str); 4] = [
    // Each was the default in its day, and means all layers.
    ("ngl=-1", "ngl=99"),
    ("lm=mmap", ""),
    ("lm=none", "mmap=0"),
    ("lm=dio", "dio=1"),
];
/// The values at which the setting of a newer build or a fork is taken to be at its default.
const SWITCHED_OFF: &str = "0 -1 auto default disabled false no none off";
/// Words in the name of a field that holds a result or a description, and no setting.
const DESCRIPTIVE: &str = "avg build comment commit date host hostname info ms note notes ns \
    remark samples stddev time timestamp ts version";

/// It follows from the row alone, whatever else the file holds.
pub(super) fn name(model: &str, test: &str, row: &Row) -> String {
    let written = row.iter().filter_map(|(field, value)| {
        let value = spelling(value);
        let (name, is_default) = match setting(field) {
            Some(&(_, short, default)) => (short, value == default),
            None if NOT_SETTINGS.contains(&field.as_str()) => return None,
            None if words(field).any(|word| is_among(word, DESCRIPTIVE)) => return None,
            None => (field.as_str(), is_among(&value, SWITCHED_OFF)),
        };
        (!value.is_empty() && !is_default).then(|| format!("{name}={value}"))
    });
    let respell = |setting: String| match RESPELT.iter().find(|(new, _)| *new == setting) {
        Some((_, kept)) => (*kept).to_owned(),
        None => setting,
    };
    let mut settings: Vec<_> = written.map(respell).collect();
    settings.retain(|setting| !setting.is_empty());
    settings.sort_unstable();
    with_settings(format!("{model}/{test}").trim_start_matches('/'), &settings)
}

fn setting(field: &str) -> Option<&'static (&'static str, &'static str, &'static str)> {
    SETTINGS
        .iter()
        .find(|(long, short, _)| field == *long || field == *short)
}

/// The same for every output format, which write `true` or `1`, and `-1.0` or `-1.000000`.
fn spelling(value: &Value) -> String {
    match value {
        Value::Bool(flag) => u8::from(*flag).to_string(),
        value => count(value).map_or_else(|| text_of(value), |number| number.to_string()),
    }
}
