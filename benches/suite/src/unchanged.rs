//! Whether the files behind an unfinished run are still those that it began with.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use benchlab_datasets::cache;
use benchlab_engine::Work;
use benchlab_measure::plan::{Job, Method, Plan};
use benchlab_record::{Command, Selection};
use clap::ValueEnum;

use crate::kinds::load::LoadOptions;
use crate::{Catalog, Choice, PlanOptions, Suite};

/// Plans the run again, because only planning knows every file that a case depends on: some are
/// copied into the plan, and some are only the sources of files in the cache. `folder` is where
/// the run's targets were typed.
pub fn ensure_unchanged(then: &Plan, catalog: &Catalog, folder: &Path) -> Result<()> {
    let id = &then.run.id;
    let mut choice = choice(&then.run.selection)?;
    let now = match (&then.run.selection.command, &then.method) {
        (Command::Load { engines, .. }, Method::Load { typed_address, .. }) => {
            choice.engines.clone_from(engines);
            let options = LoadOptions {
                choice,
                address: typed_address.clone(),
                ..LoadOptions::default()
            };
            options.plan(catalog, folder)
        }
        _ => {
            let options = PlanOptions {
                choice,
                ..PlanOptions::default()
            };
            options.plan(catalog, folder, then.run.purpose, then.method.clone(), None)
        }
    };
    let now =
        now.with_context(|| format!("a file has changed since run {id} began; start a new run"))?;
    // Two models of a mix can differ in their engines alone.
    let key = |job: &Job| (job.point(), job.engines.clone());
    let now: HashMap<_, _> = now.jobs.iter().map(|job| (key(job), job)).collect();
    for job in then.jobs.iter().filter(|job| job.recipe.declined.is_none()) {
        if let Some(what) = difference(job, now.get(&key(job)).copied()) {
            bail!("{what} has changed since run {id} began; start a new run");
        }
    }
    Ok(())
}

fn choice(selection: &Selection) -> Result<Choice> {
    let settings = selection.settings.iter().map(|setting| setting.parse());
    Ok(Choice {
        targets: selection.targets.clone(),
        suite: Suite::from_str(&selection.suite, false).map_err(anyhow::Error::msg)?,
        settings: settings
            .collect::<Result<_, String>>()
            .map_err(anyhow::Error::msg)?,
        ..Choice::default()
    })
}

fn difference(then: &Job, now: Option<&Job>) -> Option<String> {
    let workload = format!("the workload `{}`", then.workload);
    let Some(now) = now else {
        return Some(workload);
    };
    let (before, after) = (files(then), files(now));
    let mut pairs = before.iter().zip(&after);
    match pairs.find(|((_, old), (_, new))| old != new) {
        Some(((name, _), _)) => Some(name.clone()),
        None => (then.hashes != now.hashes || before.len() != after.len()).then_some(workload),
    }
}

/// The name of each file, with its text or its hash.
fn files(job: &Job) -> Vec<(String, String)> {
    let mut files = Vec::new();
    if let Work::Kernel(kernel) = &job.recipe.task.work {
        for source in kernel.wgsl.iter().chain(&kernel.cuda).cloned() {
            files.push((source.name, source.text));
            files.extend(
                source
                    .headers
                    .into_iter()
                    .map(|header| (header.name, header.text)),
            );
        }
    }
    for artifact in job.recipe.clone().artifacts_mut() {
        let name = match cache::root() {
            Ok(cache) if artifact.path.starts_with(&cache) => {
                format!("a file of the workload `{}`", job.workload)
            }
            _ => artifact.path.display().to_string(),
        };
        files.push((name, artifact.content_key()));
    }
    files
}
