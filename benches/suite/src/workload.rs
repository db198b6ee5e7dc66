//! A validated workload: the keys that every kind shares, and the kind's own.

mod tolerances;

use std::any::Any;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use benchlab_datasets::hash;
use benchlab_measure::plan::Deadlines;
use benchlab_record::AxisValue;
use benchlab_record::units::{NANOSECONDS, Quantity};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use crate::budget::Gate;
use crate::file::{Keys, WorkloadFile};
use crate::kinds::{Kind, READERS};
use crate::skip::SkipRule;
use crate::{Suite, spelling};
use tolerances::Tolerances;

const SHARED_KEYS: [&str; 14] = [
    "name",
    "kind",
    "why",
    "suite",
    "engines",
    "seed",
    "axes",
    "nightly",
    "gate",
    "skip",
    "tolerance",
    "repeatable",
    "timeout",
    "load-timeout",
];
pub(crate) const LONGEST_NAME: usize = 200;
/// These separate the parts of a case's id, or make a name read as a glob.
const RESERVED: [char; 6] = ['/', '@', ',', '=', '*', '?'];

pub struct Workload {
    pub name: String,
    pub kind_name: String,
    /// Why it exists.
    pub why: Option<String>,
    /// The smallest suite that has it.
    pub suite: Suite,
    pub file: WorkloadFile,
    /// Of its text, with Unix line ends: the same file checked out on Windows is the same workload.
    pub(crate) sha256: String,
    pub(crate) kind: Box<dyn Kind>,
    pub(crate) engines: Vec<String>,
    pub(crate) seed: u64,
    axes: AxisLists,
    nightly: AxisLists,
    pub(crate) gates: Vec<Gate>,
    pub(crate) skips: Vec<SkipRule>,
    pub(crate) tolerance: Option<Tolerances>,
    pub(crate) repeatable: Repeatable,
    pub(crate) deadlines: Deadlines,
}

pub type AxisLists = BTreeMap<String, Vec<AxisValue>>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Repeatable {
    #[default]
    Exactly,
    WithinTolerance,
}

/// A list, or one value in its place.
#[derive(Clone, Debug)]
pub(crate) struct OneOrMany<T>(pub Vec<T>);

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Shared {
    name: String,
    kind: String,
    why: Option<String>,
    #[serde(default)]
    suite: Suite,
    engines: Option<OneOrMany<String>>,
    seed: Option<u64>,
    #[serde(default, deserialize_with = "axis_lists")]
    axes: AxisLists,
    #[serde(default, deserialize_with = "axis_lists")]
    nightly: AxisLists,
    #[serde(default)]
    gate: Vec<Gate>,
    #[serde(default)]
    skip: Vec<SkipRule>,
    tolerance: Option<Tolerances>,
    #[serde(default)]
    repeatable: Repeatable,
    #[serde(default, deserialize_with = "duration")]
    timeout: Option<Duration>,
    #[serde(default, deserialize_with = "duration")]
    load_timeout: Option<Duration>,
}

impl Workload {
    /// Errors name the file.
    pub fn parse(file: WorkloadFile) -> Result<Self> {
        let (shared, kind) = read_keys(&file).with_context(|| file.path.display().to_string())?;
        let defaults = Deadlines::default();
        Ok(Self {
            name: shared.name,
            kind_name: shared.kind,
            why: shared.why,
            suite: shared.suite,
            sha256: hash::of_bytes(file.text.replace("\r\n", "\n")),
            file,
            kind,
            engines: shared.engines.map(|names| names.0).unwrap_or_default(),
            seed: shared.seed.unwrap_or(1),
            axes: shared.axes,
            nightly: shared.nightly,
            gates: shared.gate,
            skips: shared.skip,
            tolerance: shared.tolerance,
            repeatable: shared.repeatable,
            deadlines: Deadlines {
                load: shared.load_timeout.unwrap_or(defaults.load),
                run: shared.timeout.unwrap_or(defaults.run),
            },
        })
    }

    pub fn axes(&self, suite: Suite) -> AxisLists {
        let larger = self.nightly.iter().filter(|_| suite == Suite::Nightly);
        self.axes
            .iter()
            .chain(larger)
            .map(|(name, values)| (name.clone(), values.clone()))
            .collect()
    }

    /// The axes that its file names for `suite`, in lists, budgets or skips.
    pub(crate) fn named_axes(&self, suite: Suite) -> impl Iterator<Item = &String> {
        let larger = self.nightly.keys().filter(move |_| suite == Suite::Nightly);
        let of_gates = self.gates.iter().map(|gate| &gate.when);
        let conditions = of_gates.chain(self.skips.iter().map(|skip| &skip.when));
        let in_conditions = conditions.flat_map(|when| when.axes.keys());
        self.axes.keys().chain(larger).chain(in_conditions)
    }

    /// Whether some suite has a point with this value.
    pub(crate) fn lists(&self, axis: &str, is_wanted: impl Fn(&AxisValue) -> bool) -> bool {
        let lists = [&self.axes, &self.nightly].map(|lists| lists.get(axis));
        lists.into_iter().flatten().flatten().any(is_wanted)
    }

    /// The kind's own part, if it is a `K`.
    pub fn kind<K: Kind>(&self) -> Option<&K> {
        (self.kind.as_ref() as &dyn Any).downcast_ref()
    }

    /// Any text as a workload's name.
    pub fn name_from(text: &str) -> String {
        text.replace(is_reserved, "-")
    }
}

fn is_reserved(letter: char) -> bool {
    RESERVED.contains(&letter) || letter.is_control()
}

fn read_keys(file: &WorkloadFile) -> Result<(Shared, Box<dyn Kind>)> {
    let mut keys = Keys::parse(file)?;
    let shared: Shared = keys.split_off(&SHARED_KEYS).read()?;
    let name = &shared.name;
    ensure!(
        (1..=LONGEST_NAME).contains(&name.chars().count()) && !name.contains(is_reserved),
        "the name `{name}` must have 1 to {LONGEST_NAME} characters, and none of {}",
        String::from_iter(RESERVED)
    );
    shared.tolerance.iter().try_for_each(Tolerances::validate)?;
    ensure!(
        shared.skip.is_empty() || shared.kind != "load",
        "a mix takes no `[[skip]]`; leave the model out of it instead"
    );
    let Some((_, read)) = READERS.iter().find(|(kind, _)| *kind == shared.kind) else {
        bail!(
            "there is no kind `{}`; {}",
            shared.kind,
            spelling::hint(&shared.kind, READERS.map(|(kind, _)| kind))
        );
    };
    Ok((shared, read(keys)?))
}

/// A nested table gives dotted names, so that `option.x = [...]` needs no quotes.
fn axis_lists<'de, D: Deserializer<'de>>(deserializer: D) -> Result<AxisLists, D::Error> {
    fn flatten(prefix: &str, table: toml::Table, lists: &mut AxisLists) -> Result<()> {
        for (name, value) in table {
            let name = format!("{prefix}{name}");
            if let toml::Value::Table(inner) = value {
                flatten(&format!("{name}."), inner, lists)?;
                continue;
            }
            let OneOrMany(values) = value.try_into().ok().with_context(|| {
                format!("axis `{name}` must be a list of numbers, words, true or false")
            })?;
            ensure!(!values.is_empty(), "axis `{name}` has no values");
            let is_endless =
                |value: &AxisValue| matches!(value, AxisValue::Real(real) if !real.is_finite());
            ensure!(
                !values.iter().any(is_endless),
                "axis `{name}` must be finite"
            );
            lists.insert(name, values);
        }
        Ok(())
    }
    let mut lists = AxisLists::new();
    flatten("", toml::Table::deserialize(deserializer)?, &mut lists)
        .map_err(serde::de::Error::custom)?;
    Ok(lists)
}

pub(crate) fn duration<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Duration>, D::Error> {
    let text = AxisValue::deserialize(deserializer)?.to_string();
    parse_duration(&text)
        .map(Some)
        .map_err(serde::de::Error::custom)
}

/// Reads `30 s` or `2 min`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match Quantity::parse(text)? {
        Quantity {
            value: value @ 1.0..,
            unit,
        } if unit == NANOSECONDS => Ok(Duration::from_nanos(value as u64)),
        _ => Err(format!(
            "`{text}` is not a length of time; write one such as \"30 s\""
        )),
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = match toml::Value::deserialize(deserializer)? {
            toml::Value::Array(values) => values,
            value => vec![value],
        };
        let values = values
            .into_iter()
            .map(T::deserialize)
            .collect::<Result<_, _>>();
        values
            .map(Self)
            .map_err(|error| serde::de::Error::custom(error.message()))
    }
}
