//! The files of a plan, kept on a host by their hashes so that each is sent once.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, Read};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use benchlab_datasets::{cache, hash};
use benchlab_engine::Artifact;

use super::{Message, send};
use crate::plan::Plan;

const BLOBS: &str = "blobs";
const BLOB: &str = "content";

/// Every file that the plan names, by hash, with its path on this machine.
pub fn sources(plan: &mut Plan) -> BTreeMap<String, PathBuf> {
    let artifacts = plan.artifacts_mut();
    artifacts
        .flat_map(|artifact| {
            members(artifact)
                .map(|(name, hash)| (hash, artifact.path.with_file_name("").join(name)))
                .collect::<Vec<_>>()
        })
        .collect()
}

/// Asks for the files that are missing, and points the plan at this host's copies.
pub(super) fn receive(plan: &mut Plan, input: &mut impl BufRead) -> Result<()> {
    let blobs = cache::folder(BLOBS)?;
    let hashes: Vec<_> = sources(plan).into_keys().collect();
    ensure!(
        hashes
            .iter()
            .all(|hash| hash.bytes().all(|digit| digit.is_ascii_hexdigit())),
        "the plan has a malformed hash"
    );
    hashes
        .iter()
        .for_each(|hash| cache::hold(&blobs.join(hash)));
    let missing: Vec<_> = hashes
        .into_iter()
        .filter(|hash| !blobs.join(hash).exists())
        .collect();
    send(&Message::Missing(missing.clone()))?;
    for wanted in &missing {
        let mut size = String::new();
        input.read_line(&mut size)?;
        let mut content = input.take(
            size.trim()
                .parse()
                .context("the connection closed before a file")?,
        );
        cache::entry(BLOBS, wanted, |folder| {
            io::copy(&mut content, &mut File::create(folder.join(BLOB))?)?;
            ensure!(
                hash::of_file(&folder.join(BLOB))? == *wanted,
                "a file changed, or was cut short, while it was sent"
            );
            Ok(())
        })?;
        // Another run may have brought the same file meanwhile, which leaves ours unread.
        io::copy(&mut content, &mut io::sink())?;
    }
    for artifact in plan.artifacts_mut() {
        let members: Vec<_> = members(artifact).collect();
        let folder = cache::entry(
            "artifacts",
            &hash::of_bytes(serde_json::to_vec(&members)?),
            |folder| {
                members
                    .iter()
                    .try_for_each(|(name, hash)| place(&blobs.join(hash).join(BLOB), folder, name))
            },
        )?;
        artifact.path = folder.join(&members[0].0);
    }
    Ok(())
}

/// The file itself, then its companions, each by its name within their folder.
fn members(artifact: &Artifact) -> impl Iterator<Item = (PathBuf, String)> {
    let own = (
        artifact.path.file_name().unwrap_or_default().into(),
        artifact.sha256.clone(),
    );
    [own].into_iter().chain(
        artifact
            .companions
            .iter()
            .map(|file| (file.name.clone(), file.sha256.clone())),
    )
}

/// A copy and not a link, because ONNX Runtime refuses external weights that are links.
fn place(blob: &Path, folder: &Path, name: &Path) -> Result<()> {
    let stays_inside = name
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure!(
        stays_inside,
        "{} lies outside its model's folder",
        name.display()
    );
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap_or(folder))?;
    fs::copy(blob, path)?;
    Ok(())
}
