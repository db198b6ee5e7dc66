//! From workloads to jobs: one for each point of their axes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use benchlab_datasets::hash;
use benchlab_engine::{TensorSpec, Work};
use benchlab_measure::plan::{Input, Job, Recipe};
use benchlab_record::{Axes, AxisValue, Case, units};
use serde::{Deserialize, Serialize};

use crate::point::Point;
use crate::workload::{AxisLists, Repeatable};
use crate::{Workload, spelling};

/// Each point costs seven processes on each engine, so more than this is surely a mistake.
const MOST_POINTS: usize = 10_000;
const MOST_THREADS: usize = 1024;
const OPTION_PREFIX: &str = "option.";

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Suite {
    /// Every generated workload at its smallest size.
    #[default]
    Default,
    /// Larger sizes, and models that are downloaded.
    Nightly,
}

/// One `--set AXIS=V[,V]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub axis: String,
    pub values: Vec<AxisValue>,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub suite: Suite,
    pub settings: Vec<Setting>,
    /// The measuring host's memory, where it is known.
    pub memory_bytes: Option<u64>,
    /// Whether a missing expected file is to be recorded, in place of being an error.
    pub save_expected: bool,
    /// Whether to plan the other workgroup sizes, which only `verify` tries.
    pub sweep: bool,
}

impl Request {
    /// A setting applies to the workloads that have its axis, and at least one must.
    pub fn jobs(&self, workloads: &[Rc<Workload>]) -> Result<Vec<Job>> {
        let (mut jobs, mut known) = (Vec::new(), BTreeSet::new());
        for workload in workloads {
            let path = workload.file.path.display();
            jobs.extend(
                self.jobs_of(workload, &mut known)
                    .with_context(|| path.to_string())?,
            );
        }
        if let Some(Setting { axis, .. }) = self
            .settings
            .iter()
            .find(|setting| !known.contains(&setting.axis))
        {
            let unread = jobs.iter().find_map(|job| {
                let reason = job.recipe.declined.as_ref()?.reason()?;
                let name = &job.workload;
                Some(format!(". The sizes of `{name}` are unknown: {reason}"))
            });
            bail!(
                "--set: no selected workload has an axis `{axis}`; {}{}",
                spelling::hint(axis, known.iter().map(String::as_str)),
                unread.unwrap_or_default()
            );
        }
        Ok(jobs)
    }

    /// The axes that the workload has are added to `known`. Settings of other axes are ignored.
    pub(crate) fn jobs_of(
        &self,
        workload: &Workload,
        known: &mut BTreeSet<String>,
    ) -> Result<Vec<Job>> {
        let mut lists = workload.axes(self.suite);
        lists.extend(
            self.settings
                .iter()
                .map(|setting| (setting.axis.clone(), setting.values.clone())),
        );
        let (mut jobs, mut names) = (Vec::new(), BTreeSet::new());
        for axes in points(&lists)? {
            let name = Case::name_point(&workload.name, &axes);
            let point = Point::new(axes);
            let job = self
                .job(workload, &point)
                .with_context(|| format!("case {name}"))?;
            let known_here = point.known_axes();
            let mut named = workload.named_axes(self.suite);
            if let Some(axis) = named.find(|axis| !point.was_read(axis)) {
                bail!(
                    "there is no axis `{axis}`; {}",
                    spelling::hint(axis, known_here.iter().map(String::as_str))
                );
            }
            known.extend(known_here);
            // A value given twice, or a setting that this workload ignores, repeats a point.
            jobs.extend(names.insert(job.point()).then_some(job));
        }
        Ok(jobs)
    }

    fn job(&self, workload: &Workload, point: &Point) -> Result<Job> {
        let mut recipe = workload.kind.recipe(point)?;
        self.ensure_fits(&recipe)?;
        if recipe.declined.is_some() {
            // With no model to ask, the file is believed.
            for axis in workload.named_axes(self.suite) {
                point.get(axis);
            }
        }
        if let (Some((_, path)), false) = (recipe.unrecorded.first(), self.save_expected) {
            bail!(
                "there is no file {}; `benchlab verify --save-expected` records it",
                path.display()
            );
        }
        let task = &mut recipe.task;
        task.threads = point.count("threads")?.or(task.threads);
        ensure!(
            task.threads <= Some(MOST_THREADS),
            "axis `threads` is above the limit of {MOST_THREADS}"
        );
        for name in point.values().keys() {
            if let (Some(option), true) = (name.strip_prefix(OPTION_PREFIX), !point.was_read(name))
            {
                task.options.extend(
                    point
                        .get(name)
                        .map(|value| (option.to_owned(), value.to_string())),
                );
            }
        }
        let input_bytes = task
            .inputs
            .iter()
            .map(|input| input.byte_len() as f64)
            .sum();
        recipe.amount.transferred.get_or_insert(input_bytes);
        if self.sweep {
            recipe.variants = workload.kind.variants(point, &recipe.task);
        }

        let mut job = Job::new(&workload.name, recipe);
        job.cache = point.parsed_or("cache", "hot")?;
        job.axes = point.values().clone();
        job.axes.retain(|name, _| point.was_read(name));
        job.default_axes = point.defaults();
        job.hashes = hashes(workload, &mut job.recipe);
        job.engines.clone_from(&workload.engines);
        job.input_seed = workload.seed;
        if let Some(tolerances) = workload.tolerance {
            tolerances.apply(job.recipe.task.precision, &mut job);
        }
        job.repeats_exactly &= workload.repeatable == Repeatable::Exactly;
        job.deadlines = workload.deadlines;
        let all_axes: Axes = job
            .default_axes
            .clone()
            .into_iter()
            .chain(job.axes.clone())
            .collect();
        job.budgets = workload
            .gates
            .iter()
            .flat_map(|gate| gate.budgets_at(&all_axes))
            .collect();
        let skips = workload.skips.iter();
        job.skips = skips.filter_map(|skip| skip.at(&all_axes)).collect();
        let gates = workload.gates.iter();
        let idle = gates.filter_map(|gate| gate.never_applies(workload, &all_axes));
        job.recipe.notes.extend(idle);
        // From here on the axes only name the case, in records too.
        for value in job.axes.values_mut().chain(job.default_axes.values_mut()) {
            if let AxisValue::Text(text) = value {
                *text = benchlab_record::privacy::without_home(text);
            }
        }
        Ok(job)
    }

    fn ensure_fits(&self, recipe: &Recipe) -> Result<()> {
        let total = |specs: &mut dyn Iterator<Item = &TensorSpec>| {
            specs.map(|spec| spec.byte_len() as f64).sum::<f64>()
        };
        let task = &recipe.task;
        let mut needed = total(&mut task.inputs.iter()) * task.input_sets as f64;
        if let Work::Kernel(kernel) = &task.work {
            needed += total(&mut kernel.buffers.iter().map(|buffer| &buffer.spec));
        }
        // No host that we do not know has more.
        let limit = self.memory_bytes.unwrap_or(1 << 42) as f64;
        let [needed_text, limit_text] =
            [needed, limit].map(|bytes| units::display(bytes, units::BYTES));
        ensure!(
            needed <= limit,
            "its buffers need {needed_text}, more than the {limit_text} of memory there is; use a smaller size"
        );
        Ok(())
    }
}

pub(crate) fn points(lists: &AxisLists) -> Result<Vec<Axes>> {
    let count = lists
        .values()
        .fold(1_usize, |count, values| count.saturating_mul(values.len()));
    ensure!(
        count <= MOST_POINTS,
        "its axes make {count} points, and the limit is {MOST_POINTS}"
    );
    let mut points = vec![Axes::new()];
    for (name, values) in lists {
        let extend = |point: Axes| {
            values.iter().map(move |value| {
                point
                    .clone()
                    .into_iter()
                    .chain([(name.clone(), value.clone())])
                    .collect()
            })
        };
        points = points.into_iter().flat_map(extend).collect();
    }
    Ok(points)
}

fn hashes(workload: &Workload, recipe: &mut Recipe) -> BTreeMap<String, String> {
    let model = recipe
        .task
        .work
        .artifact_mut()
        .map(|model| match model.companions.as_slice() {
            [] => model.sha256.clone(),
            _ => hash::of_bytes(model.content_key()),
        });
    let kernel = match &recipe.task.work {
        Work::Kernel(kernel) => Some(hash::of_bytes(
            kernel
                .wgsl
                .iter()
                .chain(&kernel.cuda)
                .flat_map(|source| source.texts())
                .map(|text| text.replace("\r\n", "\n"))
                .collect::<String>(),
        )),
        _ => None,
    };
    let mut data = serde_json::json!([workload.seed, recipe.task.inputs]).to_string();
    for input in &recipe.inputs {
        match input {
            Input::Fill(fill) => data += &serde_json::json!(fill).to_string(),
            Input::Files(files) => data.extend(files.iter().map(|file| file.sha256.as_str())),
        }
    }
    let all = [
        ("workload", Some(workload.sha256.clone())),
        ("model", model),
        ("kernel", kernel),
        ("data", Some(hash::of_bytes(data))),
    ];
    all.into_iter()
        .filter_map(|(role, hash)| Some((role.to_owned(), hash?)))
        .collect()
}

impl FromStr for Setting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (axis, values) = text
            .split_once('=')
            .ok_or("write it as AXIS=VALUE or AXIS=VALUE,VALUE")?;
        let values: Vec<_> = values.split(',').map(str::trim).collect();
        if values
            .iter()
            .any(|value| value.is_empty() || value.contains('='))
        {
            return Err(
                "each --set takes one axis and its values, as in `--set batch=1,64`".into(),
            );
        }
        Ok(Self {
            axis: axis.trim().to_owned(),
            values: values.into_iter().map(AxisValue::from_text).collect(),
        })
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values: Vec<_> = self.values.iter().map(AxisValue::to_string).collect();
        write!(formatter, "{}={}", self.axis, values.join(","))
    }
}
