//! What a runner is asked to do. A plan names no device, so it serves any host.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use benchlab_datasets::fill::Fill;
use benchlab_engine::remote::Address;
use benchlab_engine::{Artifact, CacheState, Engine, Task, WorkKind};
use benchlab_record::{Amount, Axes, Budget, Case, Checked, Finding, Outcome, Pass, Run};
use serde::{Deserialize, Serialize};

use crate::check::Tolerance;
use crate::mix::{self, Member};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The version of the lab that wrote it. A runner takes only its own.
    pub version: String,
    /// Its selection names the engines, the device and the shard.
    pub run: Run,
    /// The configured name; without one, the machine's own.
    pub host: Option<String>,
    pub required_engines: Vec<String>,
    pub method: Method,
    pub jobs: Vec<Job>,
    /// Ids of the only cases to run, as when suspects are measured again.
    pub only: Option<BTreeSet<String>>,
    /// Replicates to leave out, by case, pass and index, as when a run is resumed.
    pub done: HashSet<(String, Pass, u32)>,
}

/// What is done with each case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Method {
    /// Time its calls.
    Time(Timing),
    /// Check its answers and its determinism.
    Verify(Repeats),
    /// Serve it, and send it requests together with the other models of its mix.
    Load {
        replicates: u32,
        /// The user's own `--address`, which unlike one in a workload file may be sent the token.
        typed_address: Option<Address>,
    },
}

/// How many processes each case gets, and how long each samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub first_use: u32,
    pub replicates: u32,
    /// Whether replicates report their cold start. That needs filled caches, so with no first
    /// use one unreported process fills them.
    pub cold: bool,
    pub resources: u32,
    pub sampling: Sampling,
    pub profile: bool,
    /// Whether a case that is wrong is timed all the same. It stays wrong.
    #[serde(default)]
    pub time_wrong: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    /// The half-width of the median's interval at which to stop, as a share of the median.
    pub precision: f64,
    /// Sampling goes on at least this long, so that it sees more than one moment of the machine.
    pub least_time: Duration,
    pub time_budget: Duration,
    pub warm_up_budget: Duration,
}

/// How hard `verify` looks for nondeterminism.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repeats {
    /// Calls in all, over all threads and processes.
    pub iterations: u64,
    pub threads: usize,
}

/// One point of a workload's axes. With an engine and a device it becomes a case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub workload: String,
    pub axes: Axes,
    pub default_axes: Axes,
    pub hashes: BTreeMap<String, String>,
    /// Empty means every engine that runs this kind of work.
    pub engines: Vec<String>,
    pub recipe: Recipe,
    pub cache: CacheState,
    pub input_seed: u64,
    pub tolerance: Tolerance,
    /// Whether the workload gave the tolerance, which then is neither widened nor tightened.
    #[serde(default)]
    pub has_own_tolerance: bool,
    pub repeats_exactly: bool,
    pub budgets: Vec<EngineBudget>,
    #[serde(default)]
    pub skips: Vec<Skip>,
    pub deadlines: Deadlines,
    /// Its part in a mix. Every job of a load test has one, and names one engine.
    pub member: Option<Member>,
}

/// What to compute, on what, and how to know the answer: all that depends on a workload's kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub task: Task,
    /// One for each of the task's inputs.
    pub inputs: Vec<Input>,
    /// The inputs that are drawn from zero up only by default. One more data set, which is checked
    /// and never timed, draws them from as far below zero as well.
    #[serde(default)]
    pub signed_inputs: Vec<usize>,
    pub reference: Reference,
    pub amount: Amount,
    /// Only in a plan that verifies.
    pub variants: Vec<Variant>,
    /// What planning found out about the source in each language. A broken one is never run.
    pub findings: Vec<(WorkKind, Finding)>,
    /// The outcome of every case, where planning found that no engine could run the job.
    pub declined: Option<Outcome>,
    /// In place of the precision's default, where the expected files come with their own.
    pub tolerance: Option<Tolerance>,
    /// Expected files that do not exist yet, by output. `verify` writes them once all else holds.
    pub unrecorded: Vec<(String, PathBuf)>,
    /// What a reader must know, such as a size that was assumed.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Input {
    Fill(Fill),
    /// Tensor files, which input sets take in turn. Values are cast to the input's type.
    Files(Vec<Artifact>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reference {
    /// Files for each input set in turn. Outputs that have none go unchecked.
    Expected(Vec<Vec<ExpectedOutput>>),
    /// Plain f64 Rust, for built-in kernels.
    Builtin,
    /// A trusted engine's answer to another task, on the same inputs cast to that task's types.
    /// Inputs and outputs correspond by position.
    Trusted { engine: String, task: Box<Task> },
    /// The answer of another engine that runs this job, if the host has one.
    OtherEngine,
    /// Only the engine's own first answer.
    Itself,
    /// Nothing: the answer may change from call to call.
    None,
}

/// The same work at another workgroup size, for `verify` to sweep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub label: String,
    /// It is for the engines that run kernels in this language.
    pub language: WorkKind,
    pub task: Task,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExpectedOutput {
    pub name: String,
    pub file: Artifact,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EngineBudget {
    /// Empty means every engine.
    pub engines: Vec<String>,
    pub budget: Budget,
}

/// Cases that their workload leaves out, unless both it and their engine are asked for by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skip {
    /// Empty means every engine.
    pub engines: Vec<String>,
    pub device: Option<benchlab_record::DeviceKind>,
    pub why: String,
}

impl Skip {
    pub(crate) fn covers(&self, engine: &str, device: benchlab_record::DeviceKind) -> bool {
        (self.engines.is_empty() || self.engines.iter().any(|name| name == engine))
            && self.device.is_none_or(|kind| kind == device)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deadlines {
    /// Its own, because a TensorRT build takes minutes.
    pub load: Duration,
    /// The longest that a loaded process may go without finishing a call.
    pub run: Duration,
}

impl Plan {
    /// For any host, with nothing left out.
    pub fn new(run: Run, method: Method, jobs: Vec<Job>) -> Self {
        Self {
            version: crate::VERSION.to_owned(),
            run,
            host: None,
            required_engines: Vec::new(),
            method,
            jobs,
            only: None,
            done: HashSet::new(),
        }
    }

    pub fn ensure_own_version(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.version == crate::VERSION,
            "the plan is from benchlab {}, and this runner is {}; install the same version of both",
            self.version,
            crate::VERSION
        );
        Ok(())
    }

    /// The same plan for just these cases, with no engine looked for that they do not need. A
    /// model keeps its whole mix, because its numbers depend on its neighbours.
    pub fn narrowed_to(&self, cases: &[&Case]) -> Self {
        let points: HashSet<_> = cases.iter().map(|case| case.point()).collect();
        let workloads: HashSet<_> = cases.iter().map(|case| &case.workload).collect();
        let is_wanted =
            |job: &Job| workloads.contains(&job.workload) && points.contains(&job.point());
        let groups = self.groups().filter(|jobs| jobs.iter().any(is_wanted));
        let engines: BTreeSet<_> = cases.iter().map(|case| case.engine.clone()).collect();
        let mut plan = Self {
            version: self.version.clone(),
            run: self.run.clone(),
            host: self.host.clone(),
            required_engines: self.required_engines.clone(),
            method: self.method.clone(),
            jobs: groups.flatten().cloned().collect(),
            only: None,
            done: self.done.clone(),
        };
        plan.required_engines
            .retain(|engine| engines.contains(engine));
        if !self.method.is_load() {
            plan.only = Some(cases.iter().map(|case| case.id()).collect());
            plan.run.selection.engines = engines.into_iter().collect();
        }
        plan
    }

    /// The jobs of each mix together, and any other job alone.
    pub fn groups(&self) -> impl Iterator<Item = &[Job]> {
        let mix = |job: &Job| job.member.as_ref().map(|member| member.mix);
        self.jobs
            .chunk_by(move |job, next| mix(job).is_some() && mix(job) == mix(next))
    }

    /// Every file that the runner will open, so that another host can be given its own paths.
    pub fn artifacts_mut(&mut self) -> impl Iterator<Item = &mut Artifact> {
        self.jobs
            .iter_mut()
            .filter(|job| job.recipe.declined.is_none())
            .flat_map(|job| job.recipe.artifacts_mut())
    }
}

impl Method {
    /// One timing process a case, and nothing else.
    pub fn brief() -> Self {
        Self::Time(Timing::brief())
    }

    pub fn timing(&self) -> Option<&Timing> {
        match self {
            Self::Time(timing) => Some(timing),
            _ => None,
        }
    }

    pub fn repeats(&self) -> Option<Repeats> {
        match self {
            Self::Verify(repeats) => Some(*repeats),
            _ => None,
        }
    }

    pub fn is_load(&self) -> bool {
        matches!(self, Self::Load { .. })
    }

    /// Whether a case gets further replicates after one with this outcome.
    pub fn goes_on_after(&self, outcome: &Outcome) -> bool {
        outcome.status().has_answer() && !(self.is_load() && mix::is_ended_by(outcome))
    }
}

impl Timing {
    /// One timing process a case, and nothing else.
    pub fn brief() -> Self {
        Self {
            first_use: 0,
            replicates: 1,
            cold: false,
            resources: 0,
            ..Self::default()
        }
    }
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            first_use: 1,
            replicates: 5,
            cold: true,
            resources: 1,
            sampling: Sampling::default(),
            profile: false,
            time_wrong: false,
        }
    }
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            precision: 0.005,
            least_time: Duration::from_millis(30),
            time_budget: Duration::from_millis(150),
            warm_up_budget: Duration::from_millis(100),
        }
    }
}

impl Default for Deadlines {
    fn default() -> Self {
        Self {
            load: Duration::from_secs(20 * 60),
            run: Duration::from_secs(2 * 60),
        }
    }
}

impl Job {
    pub fn point(&self) -> String {
        Case::name_point(&self.workload, &self.axes)
    }

    pub fn belongs_on(&self, engine: &dyn Engine) -> bool {
        self.suits(engine.name(), |kind| engine.runs(kind))
    }

    /// As `belongs_on`, for a caller that knows an engine only by its description.
    pub fn suits(&self, engine: &str, runs: impl Fn(WorkKind) -> bool) -> bool {
        let is_listed = self.engines.is_empty() || self.engines.iter().any(|name| name == engine);
        is_listed && self.recipe.task.work.kinds().into_iter().any(runs)
    }

    pub fn case(
        &self,
        engine: &str,
        device: Option<benchlab_record::Device>,
        checked: Checked,
    ) -> Case {
        let applies = |budget: &&EngineBudget| {
            budget.engines.is_empty() || budget.engines.iter().any(|name| name == engine)
        };
        Case {
            workload: self.workload.clone(),
            axes: self.axes.clone(),
            default_axes: self.default_axes.clone(),
            engine: engine.to_owned(),
            device,
            checked,
            repeats_exactly: self.repeats_exactly,
            input_seed: self.input_seed,
            hashes: self.hashes.clone(),
            amount: self.recipe.amount.clone(),
            budgets: self
                .budgets
                .iter()
                .filter(applies)
                .map(|entry| entry.budget.clone())
                .collect(),
        }
    }

    /// A recipe with every default, for Rust callers that have no workload file.
    pub fn new(workload: &str, recipe: Recipe) -> Self {
        Self {
            workload: workload.to_owned(),
            axes: Axes::new(),
            default_axes: Axes::new(),
            hashes: BTreeMap::new(),
            engines: Vec::new(),
            cache: CacheState::Hot,
            input_seed: 1,
            tolerance: recipe
                .tolerance
                .unwrap_or(Tolerance::for_precision(recipe.task.precision)),
            has_own_tolerance: false,
            repeats_exactly: recipe.reference != Reference::None,
            budgets: Vec::new(),
            skips: Vec::new(),
            deadlines: Deadlines::default(),
            member: None,
            recipe,
        }
    }
}

impl Recipe {
    pub fn new(task: Task, inputs: Vec<Input>, reference: Reference) -> Self {
        Self {
            task,
            inputs,
            signed_inputs: Vec::new(),
            reference,
            amount: Amount::default(),
            variants: Vec::new(),
            findings: Vec::new(),
            declined: None,
            tolerance: None,
            unrecorded: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn artifacts_mut(&mut self) -> Vec<&mut Artifact> {
        let mut artifacts: Vec<_> = self.task.work.artifact_mut().into_iter().collect();
        for input in &mut self.inputs {
            if let Input::Files(files) = input {
                artifacts.extend(files);
            }
        }
        match &mut self.reference {
            Reference::Expected(sets) => {
                artifacts.extend(sets.iter_mut().flatten().map(|output| &mut output.file));
            }
            Reference::Trusted { task, .. } => artifacts.extend(task.work.artifact_mut()),
            _ => {}
        }
        artifacts
    }
}
