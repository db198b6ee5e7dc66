//! The `cache` command, shared by `benchlab` and the runner on a host.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use benchlab_datasets::cache::{self, SECTIONS, Section};
use benchlab_measure::cache_limit;
use benchlab_record::units::{BYTES, display};

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct CacheOptions {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Clone, Copy, Debug, clap::Subcommand)]
enum Action {
    /// Remove all that counts toward the limit, but for what a running command needs
    Clear {
        /// Also remove fetched libraries and models. Unfinished runs always stay
        #[arg(long)]
        all: bool,
    },
}

impl CacheOptions {
    /// Acts on this machine's cache, and returns the text to print.
    pub fn run(self) -> Result<String> {
        let root = cache::root()?;
        let Some(Action::Clear { all }) = self.action else {
            return overview(&root);
        };
        let fixed = if all { cache::clear_fixed(&root)? } else { 0 };
        let trimmed = cache::trim(&root, 0)?;
        let mut text = format!(
            "removed {} from {}",
            size(fixed + trimmed.removed),
            root.display()
        );
        if trimmed.left > 0 {
            write!(text, ", and kept {} that is in use", size(trimmed.left))?;
        }
        Ok(text)
    }

    /// The arguments that ask a runner for the same.
    pub fn words(self) -> &'static str {
        match self.action {
            None => "cache",
            Some(Action::Clear { all: false }) => "cache clear",
            Some(Action::Clear { all: true }) => "cache clear --all",
        }
    }
}

fn overview(root: &Path) -> Result<String> {
    let limit = format!("of the limit of {}", size(cache_limit::read()?));
    let mut text = root.display().to_string();
    for (is_limited, heading) in [(true, limit.as_str()), (false, "outside the limit")] {
        let sections = SECTIONS.iter().filter(|one| one.is_limited() == is_limited);
        let sizes: Vec<_> = sections.map(|one| (one, one.bytes(root))).collect();
        write!(
            text,
            "\n{} {heading}",
            size(sizes.iter().map(|(_, bytes)| bytes).sum())
        )?;
        for (Section { name, holds, .. }, bytes) in
            sizes.into_iter().filter(|(_, bytes)| *bytes > 0)
        {
            write!(text, "\n  {name:<12}{:>8}  {holds}", size(bytes))?;
        }
    }
    Ok(text)
}

fn size(bytes: u64) -> String {
    display(bytes as f64, BYTES)
}
