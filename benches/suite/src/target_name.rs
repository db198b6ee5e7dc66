//! The name of the workload for a model, shader or test folder that is given by its path.

use std::path::{Component, Path, PathBuf};

use benchlab_record::model_path::{Folder, naming_folders};
use benchlab_record::words::words;

use crate::Workload;
use crate::workload::LONGEST_NAME;

const PROJECT_FILE: &str = "benchlab.toml";
const MODEL: &str = "model";

impl Workload {
    /// `base` is the current folder, which is the project where no `benchlab.toml` says otherwise.
    pub fn name_for(path: &Path, base: &Path) -> std::io::Result<String> {
        let (path, base) = (normal(path)?, normal(&base.join("."))?);
        let (folder, stem) = match path.parent().filter(|_| !path.is_dir()) {
            Some(folder) => (folder, path.file_stem().unwrap_or_default()),
            None => (path.as_path(), MODEL.as_ref()),
        };
        let stem = stem.to_string_lossy();
        let declared = folder
            .ancestors()
            .find(|root| root.join(PROJECT_FILE).is_file());
        // The current folder is often a model's own, and then holds its name.
        let is_any_model = words(&stem).any(|word| word == MODEL);
        let project = declared.or((!is_any_model).then_some(&base));
        // A project's own name is left out, so that its clones agree.
        let (searched, wanted) = match project.and_then(|root| folder.strip_prefix(root).ok()) {
            Some(inside) => (inside, Folder::Always),
            None => (folder, Folder::IfVariant),
        };
        let searched = searched.to_string_lossy();
        let mut parts = naming_folders(&searched, &stem, wanted);
        let own_folder = folder.file_name().and_then(|name| name.to_str());
        match own_folder.filter(|_| stem == MODEL) {
            Some(own) if parts.last() == Some(&own) => {}
            own => parts.push(own.unwrap_or(&stem)),
        }
        let name = Self::name_from(&parts.join("-"));
        let excess = name.chars().count().saturating_sub(LONGEST_NAME);
        Ok(name.chars().skip(excess).collect())
    }
}

/// Absolute and without `..`. Links stay, since Hugging Face's cache links models to bare hashes.
fn normal(path: &Path) -> std::io::Result<PathBuf> {
    let mut normal = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        match component {
            Component::ParentDir => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    Ok(normal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn different_files_get_different_names_and_plain_ones_keep_their_stems() {
        let scratch = tempfile::tempdir().unwrap();
        let base = scratch.path().join("shop");
        std::fs::create_dir_all(base.join("alpha/onnx")).unwrap();
        let name = |path| Workload::name_for(&base.join(path), &base).unwrap();
        for (path, expected) in [
            ("ranker.onnx", "ranker"),
            ("models/encoder.onnx", "encoder"),
            ("../elsewhere/ranker.onnx", "ranker"),
            ("model.onnx", "shop"),
            ("alpha/model.onnx", "alpha"),
            ("alpha/onnx/model.onnx", "alpha-onnx"),
            ("alpha/onnx", "alpha-onnx"),
            ("alpha/onnx/model_fp16.onnx", "alpha-onnx-model_fp16"),
            ("../beta/onnx/encoder.onnx", "beta-onnx-encoder"),
            ("alpha/1/model.onnx", "alpha-1"),
            ("alpha/ranker.onnx", "alpha-ranker"),
            ("models/int8/ranker.gguf", "int8-ranker"),
            ("onnx/model.onnx", "shop-onnx"),
        ] {
            assert_eq!(name(path), expected, "{path}");
        }
        std::fs::write(base.join(PROJECT_FILE), "").unwrap();
        assert_eq!(name("onnx/model.onnx"), "onnx");
    }
}
