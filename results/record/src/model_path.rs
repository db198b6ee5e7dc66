//! Which parts of a model's path say what model it is.
//!
//! The file's name alone would give every `model.onnx` one history, and the whole path would start
//! a new history in each checkout. The answer depends on the path alone, never on other models.

use crate::words::{is_among, words};

/// Names that exporters and tutorials give to any model, or to any file of results.
const GENERIC: &str = "best checkpoint classifier ckpt compute decoder detector encoder end2end \
    engine export exported ggml gguf graph inference kernel last log main merged model net network \
    of onnx out output past plan result results shader tensorrt text time times timing timings trt \
    trtexec vision weights with";
/// Folders that hold all of a project's models, so that those above them add nothing.
const COLLECTIONS: &str = "app artifacts assets bench benches benchmarks build builds cache data \
    dist downloads engines examples fixtures jobs kernels logs mnt models nets networks opt out \
    output outputs results runs shaders snapshots src srv target tests var work workspace zoo";
/// Words for one form of a model.
const VARIANTS: &str = "base dynamic final half k l large latest m medium mini new old optimized \
    quant quantized s small static tiny xl xs";
/// The same, when a number follows: `v2`, `fp16`, `q4f16`.
const NUMBERED_VARIANTS: &str = "b batch bf bnb bs f fp int iq o opset q uint v";
/// With a number, these name a folder that is made anew for each run.
const SCRATCH: &str = "build builds job jobs night nightly run runner runs work";
/// The folder below one of these is a user's own, and names no model.
const HOMES: &str = "home users";

/// When a file whose own name says something still takes the name of its folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Folder {
    Always,
    /// Only a folder such as `fp16` or `v2`.
    IfVariant,
}

/// The folders that belong in the name of the file `stem` in `folder`, outermost first.
pub fn naming_folders<'a>(folder: &'a str, stem: &str, wanted: Folder) -> Vec<&'a str> {
    let is_generic = says_nothing(stem);
    let folders = folder.rsplit(['/', '\\']);
    let mut folders = folders.filter(|name| !["", "."].contains(name)).peekable();
    let mut kept = Vec::new();
    while let Some(name) = folders.next() {
        let above = folders.peek().copied().unwrap_or_default();
        if is_boundary(name, above) || (!is_generic && is_among(name, COLLECTIONS)) {
            break;
        }
        if is_scratch(name, above) {
            continue;
        }
        if !is_generic && !is_variant_name(name) && wanted == Folder::IfVariant {
            break;
        }
        let says_more = is_generic || !repeats(stem, name);
        kept.extend(says_more.then_some(name));
        if !says_nothing(name) && !is_among(name, COLLECTIONS) {
            break;
        }
    }
    let is_needless = |name: &mut &str| {
        is_among(name, COLLECTIONS) || (says_nothing(name) && !words(name).any(is_variant))
    };
    while kept.pop_if(is_needless).is_some() {}
    kept.reverse();
    kept
}

/// The end of `path` that names its file: `small/1/model.onnx`.
pub fn naming_tail(path: &str, wanted: Folder) -> String {
    let (folder, file) = path.rsplit_once(['/', '\\']).unwrap_or(("", path));
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let mut parts = naming_folders(folder, stem, wanted);
    parts.push(file);
    parts.join("/")
}

fn says_nothing(name: &str) -> bool {
    words(name).all(|word| is_among(word, GENERIC) || is_variant(word))
}

fn is_variant_name(name: &str) -> bool {
    words(name).all(is_variant)
}

fn is_variant(word: &str) -> bool {
    match word.find(|letter: char| letter.is_ascii_digit()) {
        // A size such as `7B` or `4bit`, or a bare version.
        Some(0) => word.len() <= 5,
        Some(digit) => is_among(&word[..digit], NUMBERED_VARIANTS),
        None => is_among(word, VARIANTS),
    }
}

/// A home folder, a drive, or a temporary or hidden folder.
fn is_boundary(name: &str, above: &str) -> bool {
    is_among(above, HOMES)
        || is_among(name, "root ~ temp")
        || name.starts_with('.')
        || name.starts_with("tmp")
        || name.ends_with(':')
}

/// A date, a commit, `build-12` or `builds/12`.
fn is_scratch(name: &str, above: &str) -> bool {
    let is_counter = |letter: char| !letter.is_alphabetic();
    let label = name.trim_end_matches(is_counter);
    let digits = name.matches(|letter: char| letter.is_ascii_digit()).count();
    let is_commit = name.len() >= 7 && name.chars().all(|letter| letter.is_ascii_hexdigit());
    match label {
        _ if is_commit => digits > 0,
        "" => digits >= 6 || is_among(above, SCRATCH),
        _ => digits > 0 && is_among(label, SCRATCH),
    }
}

/// As in `resnet50/resnet50_v2.onnx`.
fn repeats(stem: &str, folder: &str) -> bool {
    words(folder).all(|word| words(stem).any(|own| own.eq_ignore_ascii_case(word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_reaches_up_to_the_folder_that_says_what_the_model_is() {
        for (path, name) in [
            ("repository/ranker/1/model.onnx", "ranker/1/model.onnx"),
            ("models/small/1/model.onnx", "small/1/model.onnx"),
            (
                r"C:\m\bert\onnx\model_fp16.onnx",
                "bert/onnx/model_fp16.onnx",
            ),
            ("/srv/yolo/models/best.onnx", "yolo/models/best.onnx"),
            ("./out/model.onnx", "model.onnx"),
            ("/home/kim/model.onnx", "model.onnx"),
            ("search/ranker.onnx", "search/ranker.onnx"),
            ("search/onnx/ranker.onnx", "search/onnx/ranker.onnx"),
            ("engines/int8/ranker.plan", "int8/ranker.plan"),
        ] {
            assert_eq!(naming_tail(path, Folder::Always), name, "{path}");
        }
    }

    #[test]
    fn a_name_does_not_change_with_the_checkout() {
        for folder in [
            "/home/kim/shop/models",
            "/builds/4711",
            "/tmp/tmpa81bc",
            "out/2026-01-03",
            "nightly-17",
            "artifacts/4f2a9c1",
            "zoo/ranker",
        ] {
            let name = naming_tail(&format!("{folder}/ranker.onnx"), Folder::Always);
            assert_eq!(name, "ranker.onnx", "{folder}");
        }
    }

    #[test]
    fn a_file_that_names_its_model_may_take_only_a_variant() {
        for (path, name) in [
            ("/mine/Qwen3-8B-Q4_0.gguf", "Qwen3-8B-Q4_0.gguf"),
            ("/mine/Q4_0/Qwen3-8B-Q4_0.gguf", "Qwen3-8B-Q4_0.gguf"),
            ("/mine/Q4_0/Qwen3-8B.gguf", "Q4_0/Qwen3-8B.gguf"),
            ("models/7B/ggml-model-q4_0.gguf", "7B/ggml-model-q4_0.gguf"),
        ] {
            assert_eq!(naming_tail(path, Folder::IfVariant), name, "{path}");
        }
    }
}
