//! A run's name: its model, and the options that make a different benchmark of that model.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use benchlab_record::model_path::{Folder, naming_tail};
use benchlab_record::words::is_among;

use crate::readers::with_settings;

const SETTINGS: &str = "allowGPUFallback batch best bf16 builderOptimizationLevel device directIO \
    exposeDMA fp16 fp8 hardwareCompatibilityLevel idleTime infStreams inputIOFormats int4 int8 \
    layerDeviceTypes layerOutputTypes layerPrecisions maxAuxStreams maxShapes memPoolSize minShapes \
    noTF32 optShapes outputIOFormats precisionConstraints shapes sparsity stronglyTyped \
    tacticSources threads useDLACore useManagedMemory useProfile versionCompatible \
    weightStreamingBudget";
/// Options that later versions renamed.
const RENAMED: [(&str, &str); 2] = [
    ("streams=", "infStreams="),
    ("workspace=", "memPoolSize=workspace:"),
];
/// Settings that only spell out the default.
const DEFAULTS: &str = "device=0 infStreams=1 sparsity=disable useProfile=0";
/// TensorRT 11 turned two defaults round. For each: the option that names it in every version,
/// the option that undoes it from 11 on, and the line of the log that shows it.
const REVERSED: [(&str, &str, (&str, &str)); 2] = [
    ("useCudaGraph", "noCudaGraph", ("CUDA Graph", "Enabled")),
    (
        "noDataTransfers",
        "includeDataTransfers",
        ("Data transfers", "Disabled"),
    ),
];
const VERSION_11: u32 = 110_000;

pub(super) struct Invocation<'a> {
    pub command: &'a str,
    pub version: Option<u32>,
    /// The lines of the form `key: value`.
    pub facts: &'a BTreeMap<&'a str, &'a str>,
}

impl Invocation<'_> {
    /// The name of the `log` stands in for a model that it does not name.
    pub(super) fn name(&self, log: &Path) -> String {
        let file = |fact, option| {
            let given = || self.options().find_map(|own| own.strip_prefix(option));
            self.facts.get(fact).copied().or_else(given)
        };
        // An engine that is loaded is what runs, even beside a model.
        let path = file("Load engine", "loadEngine=").or(file("Model", "onnx="));
        let model = path.map(|path| naming_tail(path.trim_matches(['"', '\'']), Folder::Always));
        let model = model.unwrap_or_else(|| of_file(log));
        with_settings(&model, &Vec::from_iter(self.settings()))
    }

    fn settings(&self) -> BTreeSet<String> {
        let renamed = |option: &str| {
            let rename = |(old, new)| Some(format!("{new}{}", option.strip_prefix(old)?));
            (RENAMED.into_iter().find_map(rename)).unwrap_or_else(|| option.to_owned())
        };
        let is_setting = |option: &String| {
            let name = option.split('=').next().unwrap_or_default();
            is_among(name, SETTINGS) && !is_among(option, DEFAULTS)
        };
        let mut settings: BTreeSet<_> = self.words().map(renamed).filter(is_setting).collect();
        let has = |option| self.words().any(|own| own == option);
        for (setting, opposite, (fact, shown)) in REVERSED {
            let by_options = has(setting) || (self.version >= Some(VERSION_11) && !has(opposite));
            let by_log = self.facts.get(fact).map(|value| *value == shown);
            settings.extend(by_log.unwrap_or(by_options).then(|| setting.to_owned()));
        }
        settings
    }

    /// trtexec repeats its command without quotes, so a path may hold spaces.
    fn options(&self) -> impl Iterator<Item = &str> {
        self.command.split(" --").skip(1).map(str::trim)
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.options().filter_map(|option| option.split(' ').next())
    }
}

/// For a file that names no model, its own name stands for one.
pub(super) fn of_file(path: &Path) -> String {
    let name = naming_tail(&path.to_string_lossy(), Folder::IfVariant);
    let stem = match path.extension() {
        Some(extension) => &name[..name.len() - extension.to_string_lossy().len() - 1],
        None => &name,
    };
    let stem = stem.trim_end_matches(".timing").trim_end_matches(".times");
    stem.to_owned()
}
