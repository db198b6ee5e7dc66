//! The `nightly` command: the two steps of the nightly workflow, so that no logic lives in YAML.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use benchlab_analysis::text::markdown;
use benchlab_record::Part;

use crate::build_command::BuildArgs;
use crate::exit::Ending;
use crate::history::{self, StoreArgs};
use crate::history_branch::HistoryBranch;
use crate::output::print;
use crate::project::Project;

/// The steps of the nightly workflow that `init --ci` writes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchlab nightly measure --host-name nvidia --require cuda --records records
  benchlab nightly publish --hosts nvidia,apple --records records --out site")]
pub(crate) struct Args {
    #[command(subcommand)]
    step: Step,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Step {
    /// On each runner: measure the nightly suite against the history, and write its records
    Measure {
        #[arg(long, value_name = "DIR")]
        records: PathBuf,
        /// This runner's name in the history
        #[arg(long, value_name = "NAME")]
        host_name: String,
        /// Engines that must measure on a real device
        #[arg(long, value_name = "E[,E]")]
        require: Option<String>,
        /// Keep the machine's own name and the logs of failures in the records
        #[arg(long, env = "BENCHLAB_KEEP_LOGS", value_parser = clap::builder::FalseyValueParser::new())]
        keep_logs: bool,
        #[command(flatten)]
        build: BuildArgs,
        /// Further arguments for `bench`
        #[arg(last = true)]
        more: Vec<OsString>,
    },
    /// Last: add whatever records arrived to the history, gate, and write the summary and the report
    Publish {
        #[arg(long, value_name = "DIR")]
        records: PathBuf,
        /// Hosts whose silence fails the night
        #[arg(long, value_name = "NAME[,NAME]", value_delimiter = ',')]
        hosts: Vec<String>,
        /// The folder for the report
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
}

pub(crate) fn run(args: Args) -> Result<Ending> {
    let project = Project::find()?;
    // A workflow passes a variable that nobody has set as an empty one.
    let named = args.store.store.filter(|store| !store.is_empty());
    let is_elsewhere = named.is_some() || history::settings(&project)?.store.is_some();
    let branch = (!is_elsewhere)
        .then(|| HistoryBranch::fetch(&project.root))
        .transpose()?;
    let store = branch.as_ref().map_or(named.map(OsString::from), |branch| {
        Some(branch.folder().into())
    });
    let benchlab = |name: &str| -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.env_remove("BENCHLAB_STORE").arg(name).args(
            store
                .iter()
                .flat_map(|store| ["--store".as_ref(), store.as_os_str()]),
        );
        Ok(command)
    };
    match args.step {
        Step::Measure {
            records,
            host_name,
            require,
            keep_logs,
            build,
            more,
        } => {
            let mut bench = benchlab("bench")?;
            bench
                .args(["--suite=nightly", &format!("--host-name={host_name}")])
                .args(require.map(|engines| format!("--require={engines}")))
                .args((!keep_logs).then_some("--redact"))
                .args(build.no_build.then_some("--no-build"));
            Ok(Ending::passed_if(
                bench
                    .arg("--record")
                    .arg(records)
                    .args(more)
                    .status()?
                    .success(),
            ))
        }
        Step::Publish {
            records,
            hosts,
            out,
        } => {
            let (arrived, mut failures) = hosts_in(&records);
            let has_damage = !failures.is_empty();
            let silent = hosts.iter().filter(|host| !arrived.contains(host));
            failures.extend(silent.map(|host| format!("host {host} sent no record tonight")));
            let mut summary = String::new();
            for failure in &failures {
                summary += &format!("**fail**: {}.\n\n", markdown(failure));
            }
            let mut passed = failures.is_empty() && !arrived.is_empty();
            if !arrived.is_empty() {
                passed &= benchlab("import")?
                    .args(has_damage.then_some("--skip-bad"))
                    .args(["--new", "--"])
                    .arg(&records)
                    .status()?
                    .success();
                // Whatever else fails, the night is kept.
                branch.iter().try_for_each(HistoryBranch::push)?;
                let gate = benchlab("gate")?
                    .args([
                        "--format=markdown",
                        &format!("--host={}", arrived.join(",")),
                    ])
                    .stderr(std::io::stderr())
                    .output()?;
                summary += &String::from_utf8_lossy(&gate.stdout);
                passed &= gate.status.success();
            }
            print(&summary)?;
            if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") {
                File::options()
                    .append(true)
                    .create(true)
                    .open(path)?
                    .write_all(summary.as_bytes())?;
            }
            passed &= benchlab("report")?
                .arg("--out")
                .arg(out)
                .status()?
                .success();
            Ok(Ending::passed_if(passed))
        }
    }
}

/// The hosts that sent records, and what is wrong with the files that are none. The folder is
/// missing altogether if no runner sent anything.
fn hosts_in(records: &Path) -> (Vec<String>, Vec<String>) {
    let (mut hosts, mut damage) = (Vec::new(), Vec::new());
    let read = |path: &Path| Part::read(BufReader::new(File::open(path)?));
    for file in walkdir::WalkDir::new(records)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        match read(file.path()) {
            Ok(part) => hosts.push(part.header.host.name),
            Err(error) => damage.push(format!("cannot read {}: {error}", file.path().display())),
        }
    }
    hosts.sort();
    hosts.dedup();
    (hosts, damage)
}
