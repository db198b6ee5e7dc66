//! Workloads of kind `load`, and the job of each of their models.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use benchlab_engine::remote::{Address, Dialect, Remote};
use benchlab_engine::{DType, Precision, Work};
use benchlab_measure::plan::{Deadlines, Job, Recipe, Reference};
use benchlab_record::{Axes, AxisValue, Selection};
use serde::Deserialize;

use super::remote::{RemoteWorkload, relative_to};
use crate::file::Keys;
use crate::kinds::Kind;
use crate::point::Point;
use crate::workload::OneOrMany;
use crate::{Catalog, Choice, Request, Setting, Suite, Workload, spelling};

pub(super) const CLIENT_ENGINE: &str = "kapsl";
const MOST_MODELS: usize = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MixWorkload {
    /// Without one, the models are put on a private server.
    pub address: Option<Address>,
    #[serde(default)]
    pub dialect: Dialect,
    #[serde(default, deserialize_with = "crate::workload::duration")]
    pub duration: Option<Duration>,
    #[serde(rename = "model")]
    pub models: Vec<Model>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Model {
    name: Option<String>,
    id: Option<u32>,
    workload: Option<String>,
    pub engine: Option<String>,
    #[serde(default)]
    set: BTreeMap<String, OneOrMany<AxisValue>>,
    shape: Option<Vec<usize>>,
    dtype: Option<DType>,
    prompt: Option<String>,
    max_tokens: Option<u32>,
    connections: Option<AxisValue>,
    rate: Option<AxisValue>,
    p99: Option<AxisValue>,
}

pub(crate) fn read(keys: Keys<'_>) -> Result<Box<dyn Kind>> {
    let file = keys.file;
    let mut mix: MixWorkload = keys.read()?;
    mix.address = mix.address.map(|address| relative_to(file, address));
    ensure!(
        (1..=MOST_MODELS).contains(&mix.models.len()),
        "a mix has from 1 to {MOST_MODELS} [[model]] tables"
    );
    let (mut ids, mut names) = (BTreeSet::new(), BTreeSet::new());
    for (index, model) in mix.models.iter().enumerate() {
        let (id, name) = (model.id(index), model.name(index));
        ensure!(
            ids.insert(id),
            "two models have the id {id}; one without `id` has its place in the file, from 0"
        );
        ensure!(
            !name.is_empty() && Workload::name_from(&name) == name,
            "`{name}` cannot name a model; leave out / @ , = * ?"
        );
        if let Some((axis, _)) = model.set.iter().find(|(_, values)| values.0.len() != 1) {
            bail!(
                "model `{name}`: `set` takes one value of `{axis}`; to sweep several, list them under [axes] as `\"{name}.{axis}\"`"
            );
        }
        let is_new = names.insert((name.clone(), model.engine.clone()));
        ensure!(
            is_new,
            "two models on one engine are named `{name}`; give each its own `name`"
        );
    }
    Ok(Box::new(mix))
}

pub(super) fn mix_of(workload: &Workload) -> &MixWorkload {
    workload.kind().expect("it was selected by its kind")
}

pub(super) fn selection(choice: &Choice) -> Result<Selection> {
    let device = choice.device.as_deref();
    ensure!(
        !device.is_some_and(|device| device.eq_ignore_ascii_case("all")),
        "a model is served on one device, so --device cannot be `all`"
    );
    Ok(choice.selection())
}

impl Kind for MixWorkload {
    fn recipe(&self, _point: &Point) -> Result<Recipe> {
        bail!("a workload of kind `load` runs with `benchlab load`")
    }
}

impl Model {
    pub(super) fn id(&self, index: usize) -> u32 {
        self.id.unwrap_or(index as u32)
    }

    pub(super) fn name(&self, index: usize) -> String {
        let stem = self
            .workload
            .as_deref()
            .map(Path::new)
            .and_then(Path::file_stem);
        let fallback = || {
            stem.map_or_else(
                || self.id(index).to_string(),
                |stem| Workload::name_from(&stem.to_string_lossy()),
            )
        };
        self.name.clone().unwrap_or_else(fallback)
    }

    /// Its own values for the axes of traffic, which the mix's axes override.
    pub(super) fn traffic_axes(&self) -> Axes {
        let given = [
            ("connections", &self.connections),
            ("rate", &self.rate),
            ("p99", &self.p99),
        ];
        given
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value.clone()?)))
            .collect()
    }

    /// With an address, the job is that of a client, and its workload gives only inputs and answers.
    /// `swept` overrides `set` where the workload has the axis. Its axes are added to `known`.
    pub(super) fn job(
        &self,
        index: usize,
        mix: &Workload,
        server: Option<(&Address, Dialect)>,
        swept: &Axes,
        catalog: &Catalog,
        known: &mut BTreeSet<String>,
    ) -> Result<Job> {
        let with_limits = |mut job: Job, engine: &str| {
            job.engines = vec![engine.into()];
            if let Some(tolerances) = mix.tolerance {
                tolerances.apply(job.recipe.task.precision, &mut job);
            }
            if mix.deadlines != Deadlines::default() {
                job.deadlines = mix.deadlines;
            }
            job
        };
        let remote = server.map(|(address, dialect)| Remote {
            address: address.clone(),
            dialect,
            model_id: self.id(index),
            streams: false,
            prompt: self.prompt.clone(),
            max_tokens: self.max_tokens,
        });
        let Some(target) = &self.workload else {
            let remote =
                remote.context("it needs a `workload` to serve, or the mix needs an `address`")?;
            ensure!(
                self.shape.is_some() != self.prompt.is_some(),
                "say what to send with exactly one of `workload`, `shape` and `prompt`"
            );
            ensure!(self.set.is_empty(), "`set` needs a `workload`");
            let recipe = RemoteWorkload::new(remote, self.shape.clone(), self.dtype)
                .recipe(&Point::default())?;
            let mut job = Job::new(&self.name(index), recipe);
            job.input_seed = mix.seed;
            return Ok(with_limits(job, CLIENT_ENGINE));
        };
        let describes_input = self.shape.is_some()
            || self.dtype.is_some()
            || self.prompt.is_some()
            || self.max_tokens.is_some();
        ensure!(
            !describes_input,
            "its `workload` says what to send; leave out `shape`, `dtype`, `prompt` and `max-tokens`"
        );
        let found = catalog.select(
            &[target.replace('\\', "/")],
            Suite::Default,
            &mix.file.resolve(""),
        )?;
        let [workload] = found.as_slice() else {
            bail!(
                "`{target}` matches {} workloads, and must match one",
                found.len()
            );
        };
        let own = self.set.iter().map(|(axis, values)| (axis, &values.0[0]));
        let settings = own.chain(swept).map(|(axis, value)| Setting {
            axis: axis.clone(),
            values: vec![value.clone()],
        });
        let request = Request {
            settings: settings.collect(),
            ..Request::default()
        };
        let mut job = (request.jobs_of(workload, known))
            .with_context(|| workload.file.path.display().to_string())?
            .remove(0);
        // A model that planning declined has no known axes, and its case says why.
        let unknown = self.set.keys().find(|axis| !known.contains(*axis));
        if let (Some(axis), None) = (unknown, &job.recipe.declined) {
            let hint = spelling::hint(axis, known.iter().map(String::as_str));
            bail!("`set`: `{target}` has no axis `{axis}`; {hint}");
        }
        match (&mut job.recipe.task.work, remote) {
            (Work::Remote(own), Some(remote)) => {
                (own.address, own.dialect) = (remote.address, remote.dialect);
                own.model_id = self.id.unwrap_or(own.model_id);
            }
            (Work::Remote(own), None) => own.model_id = self.id.unwrap_or(own.model_id),
            (_, Some(remote)) => make_remote(&mut job.recipe, remote),
            (_, None) => {
                let engine = self.engine.as_ref().context("it needs an `engine`")?;
                return Ok(with_limits(job, engine));
            }
        }
        Ok(with_limits(job, CLIENT_ENGINE))
    }
}

/// Keeps a recipe's inputs and the way to its answers, for a server that has the model itself.
fn make_remote(recipe: &mut Recipe, remote: Remote) {
    let task = &mut recipe.task;
    match recipe.reference {
        // Built-in answers are derived from the work, which is about to be replaced.
        Reference::Builtin => {
            recipe.reference = Reference::Trusted {
                engine: "cpu".into(),
                task: task.clone().into(),
            }
        }
        Reference::OtherEngine => recipe.reference = Reference::Itself,
        _ => {}
    }
    task.work = Work::Remote(Remote {
        streams: task.work.streams(),
        ..remote
    });
    task.precision = Precision::F32;
    task.options.clear();
}
