//! The machines that a plan can run on: this one, one behind SSH, or a Slurm cluster.

mod local;
mod provision;
mod remote;
mod shell;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use benchlab_measure::agent::Slurm;
use benchlab_measure::cache_limit;
use benchlab_measure::plan::Plan;
use benchlab_measure::supervisor::Interrupt;
use benchlab_measure::supervisor::host::describe;
use benchlab_suite::{CacheOptions, parse_duration, spelling};
use serde::Deserialize;

use crate::exit::BlameInput;
use crate::project::Project;
use crate::runner::Runner;
pub(crate) use local::hand_over;
use shell::Shell;

const ALL: &str = "all";
const LOCAL: &str = "local";
const DEFAULT_RECONNECT: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Debug, Default)]
pub(crate) struct Host {
    /// Absent for this machine, where nobody has named it.
    pub name: Option<String>,
    pub required_engines: Vec<String>,
    device: Option<String>,
    remote: Option<Remote>,
}

#[derive(Clone, Debug)]
struct Remote {
    shell: Shell,
    slurm: Option<Slurm>,
    runner: Option<String>,
    cache: Option<String>,
    /// In bytes.
    cache_limit: Option<u64>,
    reconnect: Duration,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct HostKeys {
    ssh: Option<String>,
    ssh_config: Option<String>,
    slurm: Option<Slurm>,
    #[serde(default)]
    require: Vec<String>,
    device: Option<String>,
    runner: Option<String>,
    cache: Option<String>,
    cache_limit: Option<String>,
    reconnect: Option<String>,
}

/// One carrying-out of a plan on a host.
pub(crate) struct Errand<'a> {
    pub plan: &'a Plan,
    pub runner: &'a Runner,
    /// Names the job on the host. Given again, it follows that job in place of starting one.
    pub key: String,
    /// Lines of the record that were received before.
    pub lines_had: usize,
    pub interrupt: &'a Interrupt,
}

/// Takes each line of the record as it arrives.
pub(crate) type Receiver<'a> = dyn FnMut(&str) -> Result<()> + 'a;

impl Host {
    pub(crate) fn local(name: Option<String>) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }

    /// With no names, this machine, as `local_name`.
    pub(crate) fn select(
        project: &Project,
        names: &[String],
        local_name: Option<String>,
    ) -> Result<Vec<Self>> {
        let entries: BTreeMap<String, HostKeys> = project.section("host")?;
        let mut wanted: Vec<&str> = Vec::new();
        for name in names.iter().map(|name| name.trim()) {
            if name == ALL && entries.is_empty() {
                return Err(anyhow!(
                    "--host all: benchlab.toml has no [host.NAME] table"
                ))
                .bad_input();
            }
            wanted.extend(if name == ALL {
                entries.keys().map(String::as_str).collect()
            } else {
                vec![name]
            });
        }
        wanted.sort_unstable();
        wanted.dedup();
        if wanted.is_empty() {
            return Ok(vec![Self::local(local_name)]);
        }
        let own_name = describe(local_name.as_deref(), &[]).name;
        let host = |name: &str| match entries.get(name) {
            Some(keys) => Self::new(name, keys, project)
                .map_err(|error| anyhow!("benchlab.toml: host `{name}`: {error}")),
            None if name == LOCAL || name == own_name => Ok(Self::local(local_name.clone())),
            None => {
                let hint = spelling::hint(name, entries.keys().map(String::as_str).chain([LOCAL]));
                Err(anyhow!(
                    "--host: benchlab.toml has no host `{name}`; {hint}"
                ))
            }
        };
        let hosts: Vec<_> = (wanted.iter().copied().map(host))
            .collect::<Result<_>>()
            .bad_input()?;
        let mut typed_as = BTreeMap::new();
        for (host, typed) in hosts.iter().zip(wanted) {
            let filed = host.name.as_deref().unwrap_or(&own_name);
            if let Some(other) = typed_as.insert(filed, typed) {
                return Err(anyhow!(
                    "--host: `{other}` and `{typed}` would both be filed as `{filed}`; name one of them"
                ))
                .bad_input();
            }
        }
        Ok(hosts)
    }

    fn new(name: &str, keys: &HostKeys, project: &Project) -> Result<Self> {
        let is_remote = keys.ssh.is_some() || keys.slurm.is_some();
        let needs_remote = keys.runner.is_some()
            || keys.cache.is_some()
            || keys.cache_limit.is_some()
            || keys.reconnect.is_some();
        ensure!(
            is_remote || !needs_remote,
            "`runner`, `cache`, `cache-limit` and `reconnect` need `ssh` or `slurm`"
        );
        ensure!(
            keys.ssh.is_some() || keys.ssh_config.is_none(),
            "`ssh-config` needs `ssh`"
        );
        let config = keys.ssh_config.as_ref().map(|file| project.root.join(file));
        if let Some(file) = &config {
            ensure!(file.exists(), "there is no file {}", file.display());
        }
        let reconnect = keys
            .reconnect
            .as_deref()
            .map(parse_duration)
            .transpose()
            .map_err(anyhow::Error::msg)?;
        let remote = Remote {
            shell: keys
                .ssh
                .as_deref()
                .map_or(Ok(Shell::Local), |words| Shell::ssh(words, config))?,
            slurm: keys.slurm.clone(),
            runner: keys.runner.clone(),
            cache: keys.cache.clone(),
            cache_limit: keys
                .cache_limit
                .as_deref()
                .map(cache_limit::parse)
                .transpose()?,
            reconnect: reconnect.unwrap_or(DEFAULT_RECONNECT),
        };
        Ok(Self {
            name: Some(name.to_owned()),
            required_engines: keys.require.clone(),
            device: keys.device.clone(),
            remote: is_remote.then_some(remote),
        })
    }

    pub(crate) fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(LOCAL)
    }

    /// A remote job outlives its connection, and us.
    pub(crate) fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    /// Shows or clears its cache, and returns the text to print.
    pub(crate) fn cache(&self, options: CacheOptions) -> Result<String> {
        match &self.remote {
            Some(remote) => remote.ask(options.words(), &Runner::find()?),
            None => options.run(),
        }
    }

    /// Each plan may then land on another node.
    pub(crate) fn is_queued(&self) -> bool {
        self.remote
            .as_ref()
            .is_some_and(|remote| remote.slurm.is_some())
    }

    /// The plan with this host's name, requirements and device.
    pub(crate) fn own_plan(&self, plan: &Plan) -> Plan {
        let mut plan = plan.clone();
        plan.host.clone_from(&self.name);
        // An engine that the user left out of this run is not missed in it.
        let named = &plan.run.selection.engines;
        let missed = self
            .required_engines
            .iter()
            .filter(|engine| named.is_empty() || named.contains(engine));
        plan.required_engines.extend(missed.cloned());
        plan.run.selection.device = plan.run.selection.device.or(self.device.clone());
        plan
    }

    /// The error says why the record may be incomplete.
    pub(crate) fn run(&self, errand: &Errand<'_>, receive: &mut Receiver<'_>) -> Result<()> {
        match &self.remote {
            None => local::run(errand, receive),
            Some(remote) => remote.run(errand, receive),
        }
    }
}

/// Runs `work`, and `on_interrupt` once if the user interrupts meanwhile.
fn watching<T>(
    interrupt: &Interrupt,
    on_interrupt: impl FnOnce() + Send,
    work: impl FnOnce() -> T,
) -> T {
    let (alive, ended) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(100))
                == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
            {
                if interrupt.is_raised() {
                    return on_interrupt();
                }
            }
        });
        let _alive = alive;
        work()
    })
}
