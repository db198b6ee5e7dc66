//! From a workload of kind `load` to jobs: one for each of its models at each point of its axes.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use benchlab_datasets::hash;
use benchlab_engine::Work;
use benchlab_measure::mix::Member;
use benchlab_measure::plan::Job;
use benchlab_record::{Amount, Axes};

use super::mix::{CLIENT_ENGINE, Model, mix_of};
use super::{LoadOptions, traffic};
use crate::{AxisLists, Catalog, Workload, jobs, spelling};

const DURATION: Duration = Duration::from_secs(3);
const QUICK_DURATION: Duration = Duration::from_millis(500);
const LONGEST_DURATION: Duration = Duration::from_secs(24 * 3600);
/// Each is a thread of the generator. A private server has room for as many again, which are
/// those of the stretch before while they close.
const MOST_CONNECTIONS: usize = 2048;
/// Tells the cases of one mix apart.
const MODEL_AXIS: &str = "model";
/// Names the engines of a mix that `--engine` has thinned out.
const ONLY_AXIS: &str = "only";

pub(super) struct Planner<'a> {
    pub workload: &'a Workload,
    pub options: &'a LoadOptions,
    /// The engines whose models are wanted. Empty means all.
    pub engines: &'a [String],
    pub catalog: &'a Catalog,
}

impl Planner<'_> {
    pub(super) fn add_jobs(&self, jobs: &mut Vec<Job>) -> Result<()> {
        let choice = &self.options.choice;
        let mut lists = self.workload.axes(choice.suite);
        let settings = choice.settings.iter();
        lists.extend(settings.map(|setting| (setting.axis.clone(), setting.values.clone())));
        self.check_gates(&lists)?;

        let (mut seen, mut unused) = (BTreeSet::new(), BTreeSet::from_iter(lists.keys()));
        // Planning a model is slow, so its job is kept for as long as only the traffic changes.
        let (mut planned, mut models) = (None, Vec::new());
        for point in jobs::points(&lists)? {
            let is_traffic = |(axis, _): &(String, _)| traffic::AXES.contains(&axis.as_str());
            let (sending, swept): (Axes, Axes) = point.into_iter().partition(is_traffic);
            if planned.as_ref() != Some(&swept) {
                models = self.models(&swept)?;
                planned = Some(swept);
            }
            let (mix, mut connections) = (jobs.len(), 0);
            for (index, job) in &models {
                let job = self.in_mix(*index, job, &sending, mix)?;
                unused.retain(|axis| !job.axes.contains_key(*axis));
                // A value that the mode does not use repeats a point.
                if seen.insert((job.point(), job.engines.clone())) {
                    connections += job.member.map_or(0, |member| member.traffic.connections);
                    jobs.push(job);
                }
            }
            ensure!(
                connections <= MOST_CONNECTIONS,
                "the models have {connections} connections in all, above the limit of {MOST_CONNECTIONS}"
            );
        }
        if let (Some(axis), false) = (unused.first(), seen.is_empty()) {
            bail!(
                "`{axis}` has no effect in this mode; `rate` needs mode constant, poisson or search, and `p99` needs search"
            );
        }
        Ok(())
    }

    fn check_gates(&self, lists: &AxisLists) -> Result<()> {
        let models = mix_of(self.workload).models.iter().enumerate();
        let names: Vec<_> = models.map(|(index, model)| model.name(index)).collect();
        let axes = || {
            traffic::AXES
                .into_iter()
                .chain(lists.keys().map(String::as_str))
        };
        for (axis, values) in self.workload.gates.iter().flat_map(|gate| &gate.when.axes) {
            if axis != MODEL_AXIS {
                ensure!(
                    axes().any(|known| known == axis),
                    "a mix has no axis `{axis}`; {}",
                    spelling::hint(axis, axes())
                );
                continue;
            }
            for name in values.iter().map(ToString::to_string) {
                ensure!(
                    names.contains(&name),
                    "a gate names the model `{name}`, which the mix lacks; {}",
                    spelling::hint(&name, names.iter().map(String::as_str))
                );
            }
        }
        Ok(())
    }

    /// The index and job of each wanted model, at one point of the models' own axes. Each job is
    /// named by the whole point, because a model beside other neighbours is another case.
    fn models(&self, swept: &Axes) -> Result<Vec<(usize, Job)>> {
        let (workload, mix) = (self.workload, mix_of(self.workload));
        let address = self.options.address.as_ref().or(mix.address.as_ref());
        let server = address.map(|address| (address, self.options.dialect.unwrap_or(mix.dialect)));
        let mut known = BTreeSet::from(traffic::AXES.map(String::from));
        let (mut models, mut axes) = (Vec::new(), Axes::new());
        for (index, model) in mix.models.iter().enumerate() {
            let prefix = format!("{}.", model.name(index));
            // The model's own axis, as in `planner.batch`, comes last and overrides a shared one.
            let mut own = swept.clone();
            own.extend(swept.iter().filter_map(|(axis, value)| {
                Some((axis.strip_prefix(&prefix)?.to_owned(), value.clone()))
            }));
            let mut has = BTreeSet::new();
            let job = model
                .job(index, workload, server, &own, self.catalog, &mut has)
                .with_context(|| format!("model `{}`", model.name(index)))?;
            if !self.is_wanted(model, &job) {
                continue;
            }
            for axis in has.into_iter().filter(|axis| can_sweep(axis, &job)) {
                let qualified = format!("{prefix}{axis}");
                let name = [&qualified, &axis]
                    .into_iter()
                    .find(|name| swept.contains_key(*name));
                axes.extend(name.cloned().zip(job.axes.get(&axis).cloned()));
                known.extend([axis, qualified]);
            }
            models.push((index, job));
        }
        let idle = swept.keys().find(|axis| !axes.contains_key(*axis));
        if let (Some(axis), false) = (idle, models.is_empty()) {
            ensure!(
                !known.contains(axis),
                "`{axis}` has no effect, because each model overrides it"
            );
            bail!(
                "a mix has no axis `{axis}`, and no model of it has one that can be swept; {}",
                spelling::hint(axis, known.iter().map(String::as_str))
            );
        }
        if models.len() < mix.models.len() {
            axes.insert(ONLY_AXIS.into(), self.engines.join("+").as_str().into());
        }
        for (_, job) in &mut models {
            job.axes.clone_from(&axes);
        }
        Ok(models)
    }

    fn is_wanted(&self, model: &Model, job: &Job) -> bool {
        let mut engines = job.engines.iter().chain(&model.engine);
        self.engines.is_empty() || engines.any(|engine| self.engines.contains(engine))
    }

    /// A model's job as a case of the mix. Its own budgets were for calls with no server between.
    fn in_mix(&self, index: usize, job: &Job, sending: &Axes, mix: usize) -> Result<Job> {
        let (workload, model) = (self.workload, &mix_of(self.workload).models[index]);
        let (mut job, name) = (job.clone(), model.name(index));
        let mut given = model.traffic_axes();
        given.extend(sending.clone());
        let (traffic, used, defaults) =
            traffic::from_axes(given).with_context(|| format!("model `{name}`"))?;
        job.axes.extend(used);
        job.axes.insert(MODEL_AXIS.into(), name.as_str().into());
        job.default_axes = defaults;
        let mut all_axes = job.default_axes.clone();
        all_axes.extend(job.axes.clone());
        let gates = workload.gates.iter();
        job.budgets = gates.flat_map(|gate| gate.budgets_at(&all_axes)).collect();
        // Seen from a client all engines are one, so the name must tell them apart.
        if let Some(engine) = model.engine.as_ref().filter(|own| **own != job.engines[0])
            && job.engines[0] == CLIENT_ENGINE
        {
            let name = format!("{name}.{engine}");
            job.axes.insert(MODEL_AXIS.into(), name.as_str().into());
        }
        if let Work::Remote(remote) = &mut job.recipe.task.work {
            remote.dialect = self.options.dialect.unwrap_or(remote.dialect);
        }
        job.member = Some(Member {
            mix,
            duration: self.duration()?,
            id: model.id(index),
            dialect: self.options.dialect.unwrap_or(mix_of(workload).dialect),
            traffic,
        });
        job.workload.clone_from(&workload.name);
        job.repeats_exactly = false;
        job.recipe.amount = Amount::default();
        let own = job.hashes.entry("workload".into()).or_default();
        *own = hash::of_bytes(format!("{own}{}", workload.file.text.replace("\r\n", "\n")));
        Ok(job)
    }

    fn duration(&self) -> Result<Duration> {
        let mut own = mix_of(self.workload).duration.unwrap_or(DURATION);
        if self.options.quick {
            own = own.min(QUICK_DURATION);
        }
        let duration = self.options.duration.unwrap_or(own);
        ensure!(
            duration <= LONGEST_DURATION,
            "`duration` is above the limit of 24 hours"
        );
        Ok(duration)
    }
}

/// Whether a model's axis changes what is measured under load. No server flushes its caches
/// between requests, and another's server chooses its own precision, threads and options.
fn can_sweep(axis: &str, job: &Job) -> bool {
    let is_servers_choice = ["precision", "threads"].contains(&axis) || axis.starts_with("option.");
    let is_reserved = [MODEL_AXIS, ONLY_AXIS, "address", "cache"].contains(&axis);
    !(is_reserved || (is_servers_choice && job.engines[0] == CLIENT_ENGINE))
}
