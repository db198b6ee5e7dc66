//! A CUDA file's own headers. They go into the plan, so they count in hashes and travel to hosts.

use std::path::{Path, PathBuf};

use anyhow::Result;
use benchlab_engine::kernel::{Header, Source};

use super::tokens::{Language, tokens};
use crate::file::read_text;

/// An include that names no file here is left to the compiler: it may be of a CUDA or C header,
/// or in a branch that the preprocessor does not take. `folders` are searched as by `nvcc -I`.
pub(super) fn read_with_headers(path: &Path, folders: &[PathBuf]) -> Result<Source> {
    let mut found = Vec::new();
    let text = renaming_includes(path, folders, &mut found)?;
    let mut headers = Vec::new();
    while let Some((path, _)) = found.get(headers.len()).cloned() {
        headers.push(Header {
            name: path.display().to_string(),
            text: renaming_includes(&path, folders, &mut found)?,
        });
    }
    Ok(Source {
        headers,
        ..Source::new(path.display().to_string(), text)
    })
}

/// One name may mean two files, from two folders, and a compiler in memory knows only names. So
/// each header is included by its place in `found`, which holds its path as written and as resolved.
fn renaming_includes(
    path: &Path,
    folders: &[PathBuf],
    found: &mut Vec<(PathBuf, PathBuf)>,
) -> Result<String> {
    let text = read_text(path)?;
    let (mut renamed, mut copied) = (String::new(), 0);
    for (start, token) in tokens(&text, Language::Cuda) {
        let Some((name, is_quoted)) = included(token) else {
            continue;
        };
        let beside = is_quoted.then(|| path.with_file_name(""));
        let mut places = (beside.iter().chain(folders)).map(|folder| folder.join(&name));
        let Some(header) = places.find(|place| place.is_file()) else {
            continue;
        };
        let real = header.canonicalize()?;
        let index = (found.iter().position(|(_, known)| *known == real)).unwrap_or(found.len());
        if index == found.len() {
            found.push((header, real));
        }
        renamed += &text[copied..start];
        renamed += &format!("#include \"{}\"", Header::included_as(index));
        copied = start + token.trim_end().len();
    }
    Ok(renamed + &text[copied..])
}

/// The file that a directive includes, and whether its name is in quotes.
fn included(token: &str) -> Option<(String, bool)> {
    let directive = token.strip_prefix('#')?.trim_start();
    let argument = directive.strip_prefix("include")?.trim_start();
    let (name, _) = argument.strip_prefix(['"', '<'])?.split_once(['"', '>'])?;
    Some((name.replace('\\', "/"), argument.starts_with('"')))
}
