//! The models of a mix as the jobs of a plan, alike for `serve` and `load`.

use anyhow::{Context, Result, ensure};
use benchlab_engine::remote::{Address, Dialect};
use benchlab_measure::plan::{Deadlines, Job, Method, Plan};
use benchlab_record::{Project, Purpose, Run, Selection};

use super::mix::MixWorkload;
use crate::{Catalog, Choice, Workload};

pub(super) fn mix_of(workload: &Workload) -> &MixWorkload {
    workload.kind().expect("it was selected by its kind")
}

pub(super) fn model_jobs(
    workload: &Workload,
    server: Option<(&Address, Dialect)>,
    catalog: &Catalog,
) -> Result<Vec<Job>> {
    let job = |(place, model): (usize, &super::mix::Model)| {
        let mut job = model
            .job(place, workload, server, catalog)
            .with_context(|| format!("model `{}`", model.name(place)))?;
        if let Some(tolerances) = workload.tolerance {
            tolerances.apply(job.recipe.task.precision, &mut job);
        }
        if workload.deadlines != Deadlines::default() {
            job.deadlines = workload.deadlines;
        }
        Ok(job)
    };
    mix_of(workload)
        .models
        .iter()
        .enumerate()
        .map(job)
        .collect()
}

pub(super) fn selection(choice: &Choice) -> Result<Selection> {
    let device = choice.device.as_deref();
    ensure!(
        !device.is_some_and(|device| device.eq_ignore_ascii_case("all")),
        "a model is served on one device, so --device cannot be `all`"
    );
    Ok(choice.selection())
}

pub(super) fn plan(purpose: Purpose, selection: Selection, jobs: Vec<Job>) -> Plan {
    Plan::new(
        Run::now(purpose, Project::default(), selection),
        Method::default(),
        jobs,
    )
}
