//! The one program that a host needs: it carries out plans, and can also make its own.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use benchlab_gates::{Gate, Judgement, View};
use benchlab_measure::description::Description;
use benchlab_measure::plan::{Method, Plan};
use benchlab_measure::protocol::WORKER_ARGUMENT;
use benchlab_measure::supervisor::{self, Interrupt, Interrupted, LoadGenerator, Roster, host};
use benchlab_measure::{agent, cache_limit, find_engine, worker};
use benchlab_record::{Part, Purpose};
use benchlab_serve::load::Generator;
use benchlab_suite::{
    CacheOptions, Catalog, MeasureOptions, PlanOptions, VerifyOptions, ensure_engines_exist,
};
use clap::Parser;

/// Measures on this host. `benchlab` starts it; alone, it writes a record for `benchlab import`.
#[derive(Parser)]
#[command(name = "benchlab-runner", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log each step to standard error
    #[arg(long, short, global = true, display_order = 900)]
    verbose: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Measure targets, and apply the gates that need no history
    #[command(
        after_help = "Example: benchlab-runner bench squeezenet --engine cuda --record gpu.jsonl"
    )]
    Bench {
        #[command(flatten)]
        alone: Alone,
        #[command(flatten)]
        measuring: MeasureOptions,
    },
    /// Check answers and determinism, with no timing
    #[command(after_help = "Example: benchlab-runner verify linucb --iterations 1000")]
    Verify {
        #[command(flatten)]
        alone: Alone,
        #[command(flatten)]
        repeats: VerifyOptions,
    },
    #[command(flatten)]
    Serving(benchlab_serve::Command),
    /// Show what this machine's cache holds, or clear it
    Cache(CacheOptions),
    /// Carry out a plan
    #[command(hide = true)]
    Plan {
        /// Without one, the plan is the first line of standard input, and the run stops when that closes
        file: Option<PathBuf>,
        #[arg(long)]
        record: Option<PathBuf>,
    },
    /// Compile the CUDA kernel whose task is the first line of standard input
    #[command(hide = true)]
    Compile,
    #[command(hide = true)]
    Describe,
    #[command(hide = true)]
    Agent,
    #[command(hide = true, name = WORKER_ARGUMENT)]
    Worker,
}

#[derive(clap::Args)]
struct Alone {
    #[command(flatten)]
    cases: PlanOptions,
    /// Where to write the record. It must not exist yet [default: benchlab-RUN.jsonl]
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// This host's name in the record [default: the machine's]
    #[arg(long, value_name = "NAME")]
    host_name: Option<String>,
    /// Fail on `suspect` and `inconclusive` too
    #[arg(long)]
    strict: bool,
    /// Show every metric and every gate
    #[arg(long)]
    details: bool,
    /// Do not judge budgets. The record keeps them for `benchlab gate`
    #[arg(long)]
    no_budgets: bool,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    benchlab_measure::verbose::start(cli.verbose);
    run(cli.command).unwrap_or_else(|error| fail(&error, 1))
}

fn run(command: Command) -> Result<ExitCode> {
    let roster = benchlab_runner::roster(std::env::current_exe()?);
    match command {
        Command::Bench { alone, measuring } => {
            return alone.run(measuring.purpose(), Ok(measuring.method()), &roster);
        }
        Command::Verify { alone, repeats } => {
            return alone.run(Purpose::Verify, repeats.method(), &roster);
        }
        Command::Plan { file, record } => {
            let interrupt = Interrupt::on_signals()?;
            let plan = read_plan(file.as_deref(), &interrupt)?;
            let mut output: Box<dyn Write> = match record {
                Some(path) => Box::new(File::options().append(true).create(true).open(path)?),
                None => Box::new(io::stdout()),
            };
            return carry_out(&plan, &roster, &interrupt, &mut output);
        }
        Command::Serving(command) => return command.run(&roster),
        Command::Cache(options) => println!("{}", options.run()?),
        Command::Compile => {
            let line = io::stdin().lines().next().context("there is no task")??;
            let engine = find_engine(&roster.engines, "cuda")?;
            let answer = engine.compile(&serde_json::from_str(&line)?);
            println!(
                "{}",
                serde_json::to_string(&answer.map_err(|error| error.to_string()))?
            );
        }
        Command::Describe => println!(
            "{}",
            serde_json::to_string(&Description::of(&roster.engines))?
        ),
        Command::Agent => agent::serve(&roster.program)?,
        Command::Worker => worker::serve(&roster.engines)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn read_plan(file: Option<&Path>, interrupt: &Interrupt) -> Result<Plan> {
    let mut text = String::new();
    match file {
        Some(path) => {
            text = std::fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?
        }
        None => {
            io::stdin().read_line(&mut text)?;
            let interrupt = interrupt.clone();
            worker::when_input_closes(move || interrupt.raise());
        }
    }
    serde_json::from_str(&text).context("this is not a plan of this runner's version")
}

fn carry_out(
    plan: &Plan,
    roster: &Roster,
    interrupt: &Interrupt,
    record: &mut dyn Write,
) -> Result<ExitCode> {
    let runner = benchlab_runner::identity(roster)?;
    let mut generator = Generator::default();
    let load: &mut LoadGenerator<'_> =
        &mut |plan, models, index, workers| generator.replicate(plan, models, index, workers);
    let run = || supervisor::run(plan, roster, runner, load, interrupt, record);
    match cache_limit::enforced_after(run) {
        Err(error) if error.is::<Interrupted>() => Ok(ExitCode::FAILURE),
        result => result.map(|()| ExitCode::SUCCESS),
    }
}

impl Alone {
    fn run(self, purpose: Purpose, method: Result<Method>, roster: &Roster) -> Result<ExitCode> {
        let (plan, path, mut record) = match self.prepare(purpose, method, roster) {
            Ok(prepared) => prepared,
            Err(error) => return Ok(fail(&error, 2)),
        };
        let ending = carry_out(&plan, roster, &Interrupt::on_signals()?, &mut record)?;
        let part = Part::read(io::BufReader::new(File::open(&path)?))?;
        let mut judgement = Judgement::new(vec![part]);
        if self.no_budgets {
            (judgement.gates).retain(|row| !matches!(row.gate, Gate::Budget(_)));
        }
        if ending != ExitCode::SUCCESS {
            judgement.problems.push("the run was interrupted".into());
        }
        let view = View {
            strict: self.strict,
            details: self.details,
        };
        let table = judgement.table(view, &[]).terminal();
        let _ = writeln!(io::stdout(), "{}", table.trim_end());
        eprintln!("wrote {}; `benchlab import` takes it", path.display());
        Ok(if judgement.passed(self.strict) {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    fn prepare(
        &self,
        purpose: Purpose,
        method: Result<Method>,
        roster: &Roster,
    ) -> Result<(Plan, PathBuf, File)> {
        let mut plan = self.cases.plan(
            &Catalog::built_in()?,
            Path::new(""),
            purpose,
            method?,
            Some(host::memory_bytes()),
        )?;
        ensure_engines_exist(&plan, &[], &Description::of(&roster.engines).engine_names())?;
        plan.host.clone_from(&self.host_name);
        let path = self
            .record
            .clone()
            .unwrap_or_else(|| format!("benchlab-{}.jsonl", plan.run.id).into());
        let record =
            File::create_new(&path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok((plan, path, record))
    }
}

fn fail(error: &anyhow::Error, code: u8) -> ExitCode {
    eprintln!("error: {error:#}");
    ExitCode::from(code)
}
