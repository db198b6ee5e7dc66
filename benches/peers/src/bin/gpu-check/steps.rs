//! What is checked, most important first, and how much of the time each step may take.

use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Result, ensure};
use benchlab_measure::supervisor::Interrupt;
use benchlab_peers::{NOT_MEASURED, output};
use benchlab_record::{Part, skip};
use clap::ValueEnum;

use crate::job::{Finished, Job, Outcome, run_all};
use crate::kit::Kit;

/// Tests that never touch a device, or that need files which the archive does not carry.
const NOT_FOR_A_GPU: [&str; 5] = [
    "compiling::",
    "disassembly::",
    "shaders::",
    "operators::",
    "models::trained_",
];

/// Between them they run every kind of kernel, and are small enough for a sanitizer's pace.
const SANITIZED: [&str; 5] = [
    "networks::a_classifier_is_right_on_each_kind_of_arithmetic",
    "networks::split_products_are_right_and_alike_on_every_tile",
    "networks::winograd_is_as_right_as_a_direct_sum_must_be",
    "networks::awkward_shapes_are_right",
    "linucb::every_launch_setting_gives_the_same_bytes",
];

/// TensorRT is last, because it builds each network for up to a minute.
const ENGINES: [&str; 7] = [
    "cuda",
    "wgpu",
    "cpu",
    "ort-cpu",
    "ort-webgpu",
    "ort-cuda",
    "tensorrt",
];

/// The name and the help of each are also its heading and its purpose in the report.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Step {
    /// One small checked case on every engine, which finds their devices
    Devices,
    /// Every kernel variant of `cuda`, with the tile search and early launches
    Cuda,
    /// Every shader of `wgpu`, and random graphs on both engines
    Wgpu,
    /// The default suite, with one replicate
    Suite,
    /// Memory, power and clocks from NVML, against bounds from `nvidia-smi`
    Nvml,
    /// The device clocks of `cuda` and `wgpu`, against nvbench
    Clocks,
    /// compute-sanitizer's memcheck, racecheck and synccheck
    Sanitizer,
    /// `wgpu` beside ONNX Runtime's WebGPU provider
    Webgpu,
    /// `cuda` beside PyTorch
    Pytorch,
}

/// A step in progress.
struct Run<'a> {
    kit: &'a Kit<'a>,
    deadline: Instant,
    interrupt: &'a Interrupt,
}

/// Why a step cannot run on this host.
#[derive(Debug)]
struct Lacking(String);

impl Step {
    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(crate) fn purpose(self) -> String {
        let help = self
            .to_possible_value()
            .and_then(|value| value.get_help().cloned());
        help.unwrap_or_default().to_string()
    }

    /// The most of the whole time that it may take. Most need far less, and leave it to the rest.
    pub(crate) fn share(self) -> f64 {
        match self {
            Self::Cuda => 0.4,
            Self::Wgpu | Self::Suite => 0.25,
            Self::Devices | Self::Nvml | Self::Clocks | Self::Sanitizer | Self::Webgpu => 0.125,
            Self::Pytorch => 1.0,
        }
    }

    pub(crate) fn must_finish(self) -> bool {
        matches!(self, Self::Devices | Self::Cuda | Self::Wgpu | Self::Suite)
    }

    pub(crate) fn runs_tests(self) -> bool {
        matches!(self, Self::Cuda | Self::Wgpu | Self::Sanitizer)
    }

    pub(crate) fn run(
        self,
        kit: &mut Kit,
        deadline: Instant,
        interrupt: &Interrupt,
    ) -> Vec<Finished> {
        let run = Run {
            kit,
            deadline,
            interrupt,
        };
        let results = match self {
            Self::Devices => {
                let (result, part) = run.devices();
                return [result]
                    .into_iter()
                    .chain(note_engines(kit, part))
                    .collect();
            }
            Self::Cuda => run.cuda(),
            Self::Wgpu => run.wgpu(),
            Self::Suite => Ok(run.suite()),
            Self::Nvml => run.comparison(&["nvml"], "cuda", &[], Outcome::Failed),
            Self::Clocks => run.comparison(
                &["stopwatch"],
                "cuda",
                &["cuda.bench", "cupy"],
                Outcome::Failed,
            ),
            Self::Sanitizer => run.sanitizer(),
            Self::Webgpu => {
                run.comparison(&["webgpu"], "wgpu", &["onnxruntime"], Outcome::MissedGoal)
            }
            Self::Pytorch => {
                let all = ["networks", "linucb", "start", "others"];
                let sections = &all[..if kit.arguments.full { all.len() } else { 1 }];
                run.comparison(
                    sections,
                    "cuda",
                    &["torch", "torchvision"],
                    Outcome::MissedGoal,
                )
            }
        };
        results.unwrap_or_else(|Lacking(why)| vec![Finished::new(&why, Outcome::Skipped, "")])
    }
}

impl Run<'_> {
    fn devices(&self) -> (Finished, Result<Part>) {
        let record = self.kit.scratch("devices.jsonl");
        let mut command = self.kit.command("benchlab-runner");
        command.args([
            "verify",
            "linucb",
            "--iterations=2",
            "--threads=1",
            "--record",
        ]);
        command.arg(&record);
        let name = "LinUCB on every engine".to_owned();
        let result = self.in_turn(vec![Job { name, command }]).remove(0);
        let read = || Ok(Part::read(BufReader::new(fs::File::open(&record)?))?);
        (result, read())
    }

    fn cuda(&self) -> Result<Vec<Finished>, Lacking> {
        // With no driver, the tests build the simulator.
        if !self.kit.arguments.software {
            self.kit.require("cuda")?;
        }
        Ok(self.tests("cuda-tests", self.kit.has_gpu("cuda")))
    }

    fn wgpu(&self) -> Result<Vec<Finished>, Lacking> {
        let lacking = self.kit.require("wgpu").err();
        // The networks' tests run on `cuda` too.
        if let (Some(why), false) = (&lacking, self.kit.has_gpu("cuda")) {
            return Err(Lacking(why.clone()));
        }
        let mut results = self.tests("network-tests", false);
        match lacking {
            Some(why) => results.push(Finished::new(&why, Outcome::Skipped, "")),
            None => results.extend(self.tests("wgpu-tests", false)),
        }
        Ok(results)
    }

    /// A record for each engine, so that one that hangs costs the others nothing but time.
    fn suite(&self) -> Vec<Finished> {
        let (mut jobs, mut skipped) = (Vec::new(), Vec::new());
        for engine in ENGINES {
            if let Err(why) = self.kit.require(engine) {
                skipped.push(Finished::new(&why, Outcome::Skipped, ""));
                continue;
            }
            let record = self.kit.arguments.out.join(format!("{engine}.jsonl"));
            // The runner never writes over a record, and this one is an earlier check's.
            let _ = fs::remove_file(&record);
            let mut command = self.kit.measuring("benchlab-runner");
            // One replicate on an unknown card shows that the suite runs, and not how fast.
            command.args(["bench", "--quick", "--no-budgets"]);
            command.args(["--engine", engine, "--record"]);
            command.arg(record);
            if self.kit.arguments.software {
                command.args(["linucb", "mnist"]);
            }
            let name = engine.to_owned();
            jobs.push(Job { name, command });
        }
        [self.in_turn(jobs), skipped].concat()
    }

    fn sanitizer(&self) -> Result<Vec<Finished>, Lacking> {
        self.require_gpu("cuda")?;
        let toolkit = env::var_os("CUDA_PATH").unwrap_or_else(|| "/usr/local/cuda".into());
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = env::split_paths(&path).chain([Path::new(&toolkit).join("bin")]);
        let mut programs = folders.map(|folder| folder.join("compute-sanitizer"));
        let sanitizer = programs.find(|program| program.is_absolute() && program.is_file());
        let sanitizer = sanitizer.ok_or("compute-sanitizer is not installed".to_owned())?;
        let mut jobs = Vec::new();
        for tool in ["memcheck", "racecheck", "synccheck"] {
            for test in SANITIZED {
                let mut command = self.kit.command(&sanitizer);
                command.args([
                    "--tool",
                    tool,
                    "--error-exitcode=1",
                    "--report-api-errors=no",
                ]);
                command.arg(self.kit.folder.join("cuda-tests"));
                command.args(["--exact", test]);
                let name = format!("{tool} on {test}");
                jobs.push(Job { name, command });
            }
        }
        let mut results = self.together(jobs);
        for result in &mut results {
            // So it says under gVisor, and in some virtual machines.
            if result.output.contains("Device not supported") {
                result.outcome = Outcome::Skipped;
                result.output = "compute-sanitizer does not support this device".to_owned();
            } else if result.outcome == Outcome::Passed {
                result.output.clear();
            }
        }
        Ok(results)
    }

    /// Sections of the program `gpu`. `missed` is what a missed goal counts as.
    fn comparison(
        &self,
        sections: &[&str],
        engine: &str,
        modules: &[&str],
        missed: Outcome,
    ) -> Result<Vec<Finished>, Lacking> {
        let arguments = self.kit.arguments;
        match engine {
            "wgpu" => self
                .kit
                .require("wgpu")
                .and(self.kit.require("ort-webgpu"))?,
            _ => self.require_gpu(engine)?,
        }
        for module in modules {
            let script = "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))";
            if output(Command::new(&arguments.python).args(["-c", script, module])).is_err() {
                let python = arguments.python.display();
                return Err(Lacking(format!("{python} lacks the module {module}")));
            }
        }
        let job = |section: &&str| {
            let mut command = self.kit.measuring("gpu");
            command
                .args(["--only", section, "--python"])
                .arg(&arguments.python);
            command.arg("--peers").arg(self.kit.folder.join("peers"));
            command.args((!arguments.full).then_some("--quick"));
            command.args(arguments.software.then_some("--software"));
            let name = (*section).to_owned();
            Job { name, command }
        };
        let mut results = self.in_turn(sections.iter().map(job).collect());
        for result in &mut results {
            let has_figures =
                result.output.contains("| NO |") && !result.output.contains(NOT_MEASURED);
            if result.outcome == Outcome::Failed && has_figures {
                result.outcome = missed;
            }
        }
        Ok(results)
    }

    /// Each test in a process of its own, since one kernel's fault ends a CUDA context for good.
    fn tests(&self, program: &str, with_slow: bool) -> Vec<Finished> {
        let names = match self.test_names(program) {
            Ok(names) => names,
            Err(error) => {
                return vec![Finished::new(
                    program,
                    Outcome::Failed,
                    format!("{error:#}"),
                )];
            }
        };
        let skips = |name: &str| -> PathBuf { self.kit.scratch(&name.replace(':', "-")) };
        let job = |name: &String| {
            let mut command = self.kit.command(program);
            command.args(["--exact", name]);
            command.args(with_slow.then_some("--include-ignored"));
            command.env(skip::LOG_VARIABLE, skips(name));
            let name = name.clone();
            Job { name, command }
        };
        let mut results = self.together(names.iter().map(job).collect());
        for result in results
            .iter_mut()
            .filter(|result| result.outcome == Outcome::Passed)
        {
            let is_ignored = !result.output.contains(" 1 passed");
            result.output = fs::read_to_string(skips(&result.name)).unwrap_or_default();
            if is_ignored || !result.output.is_empty() {
                result.outcome = Outcome::Skipped;
            }
        }
        results
    }

    fn test_names(&self, program: &str) -> Result<Vec<String>> {
        let listing = output(self.kit.command(program).args(["--list", "--format=terse"]))?;
        let names = listing
            .lines()
            .filter_map(|line| line.strip_suffix(": test"));
        let names = names.filter(|name| !NOT_FOR_A_GPU.iter().any(|start| name.starts_with(start)));
        let names: Vec<_> = names.map(str::to_owned).collect();
        ensure!(!names.is_empty(), "it lists no test");
        // A sanitizer would pass a test that has been renamed, having run nothing.
        for test in SANITIZED.iter().filter(|_| program == "cuda-tests") {
            ensure!(
                names.iter().any(|name| name == test),
                "it has no test {test}"
            );
        }
        Ok(names)
    }

    fn require_gpu(&self, engine: &str) -> Result<(), String> {
        self.kit.require(engine)?;
        let lacking = || format!("{engine} has no real GPU");
        self.kit.has_gpu(engine).then_some(()).ok_or_else(lacking)
    }

    /// For what is timed.
    fn in_turn(&self, jobs: Vec<Job>) -> Vec<Finished> {
        run_all(jobs, 1, self.deadline, self.interrupt)
    }

    fn together(&self, jobs: Vec<Job>) -> Vec<Finished> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let at_once = self
            .kit
            .arguments
            .jobs
            .map_or((cores / 2).clamp(2, 6), usize::from);
        run_all(jobs, at_once, self.deadline, self.interrupt)
    }
}

impl From<String> for Lacking {
    fn from(why: String) -> Self {
        Self(why)
    }
}

/// Lists each engine's device. With no GPU among them, there is nothing to pass.
fn note_engines(kit: &mut Kit, part: Result<Part>) -> Option<Finished> {
    let Ok(part) = part else {
        return None;
    };
    let mut listing = String::new();
    for summary in part.summaries() {
        let engine = &summary.case.engine;
        let is_missing = !summary.status.has_answer() && !summary.status.is_failure();
        let found = match summary.case.device.as_ref().filter(|_| !is_missing) {
            Some(device) => {
                let driver = device.driver.as_deref().unwrap_or_default();
                listing += &format!("{engine}: {} ({:?}) {driver}\n", device.name, device.kind);
                Ok(device.kind)
            }
            None => Err(summary.reason.unwrap_or_default()),
        };
        kit.engines.insert(engine.clone(), found);
    }
    Some(
        match kit.arguments.software || ENGINES.iter().any(|engine| kit.has_gpu(engine)) {
            true => Finished::new("the devices", Outcome::Passed, listing),
            false => Finished::new("no engine found a GPU", Outcome::Failed, listing),
        },
    )
}
