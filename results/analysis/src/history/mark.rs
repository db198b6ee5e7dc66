//! What a person decided about the history. A mark changes how it is read, and deletes nothing.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{History, Position, Selector, SeriesKey};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub time: Timestamp,
    /// Rises when a mark is made by a clock that is behind the last mark's. Marks apply in the
    /// order of this, and then of their times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<u32>,
    pub reason: String,
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum Action {
    /// Each series takes a new baseline.
    Accept { levels: Vec<AcceptedLevel> },
    /// These series' points from one run are left out of baselines and trends.
    SetAside { run: String, selector: Selector },
    /// These cases are no longer expected, until they are measured again after `last`.
    Retire { cases: Vec<RetiredCase> },
    /// The series of one benchmark continue under another name.
    Join {
        from: String,
        to: String,
        /// The old host and the new, where that changed too.
        hosts: Option<(String, String)>,
    },
    /// An earlier mark no longer counts.
    Undo { mark: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AcceptedLevel {
    pub benchmark: String,
    pub metric: String,
    pub host: String,
    /// Absent in the earliest marks, which hold for every series of their name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<Variant>,
    /// Of the run that was accepted, and its value.
    pub at: Position,
    pub value: f64,
}

/// What tells apart the series of one benchmark, metric and host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub device: Option<String>,
    pub unit: String,
    pub method: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RetiredCase {
    pub benchmark: String,
    pub host: String,
    pub last: Position,
    /// Version 0.1 wrote this, and it counts towards the id of the mark.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arrived: Option<i64>,
}

impl AcceptedLevel {
    pub(crate) fn new(key: &SeriesKey, at: Position, value: f64) -> Self {
        Self {
            benchmark: key.benchmark.clone(),
            metric: key.metric.clone(),
            host: key.host.clone(),
            variant: Some(Variant::of(key)),
            at,
            value,
        }
    }

    pub(super) fn is_of(&self, key: &SeriesKey) -> bool {
        (&self.benchmark, &self.metric, &self.host) == (&key.benchmark, &key.metric, &key.host)
            && (self.variant.as_ref()).is_none_or(|variant| *variant == Variant::of(key))
    }
}

impl Variant {
    pub(super) fn of(key: &SeriesKey) -> Self {
        Self {
            device: key.device.clone(),
            unit: key.unit.clone(),
            method: key.case.as_ref().map(|case| case.method),
        }
    }
}

impl Action {
    /// Whether this is a join that applies to the names, which it has then changed.
    pub(super) fn rename(&self, benchmark: &mut String, host: &mut String) -> bool {
        let Self::Join { from, to, hosts } = self else {
            return false;
        };
        let applies = benchmark == from && hosts.as_ref().is_none_or(|(old, _)| old == host);
        if applies {
            benchmark.clone_from(to);
            hosts.iter().for_each(|(_, new)| host.clone_from(new));
        }
        applies
    }
}

impl Mark {
    pub fn id(&self) -> String {
        super::short_hash(self)[..8].to_owned()
    }

    /// The command's word for the action.
    pub fn kind(&self) -> &'static str {
        match self.action {
            Action::Accept { .. } => "accept",
            Action::SetAside { .. } => "set-aside",
            Action::Retire { .. } => "retire",
            Action::Join { .. } => "join",
            Action::Undo { .. } => "undo",
        }
    }

    /// What it applies to, in a few words. Cases go by the ids that they have in the history.
    pub fn subject(&self, history: &History) -> String {
        let id = |benchmark: &str, host: &str| {
            let series = history.named(benchmark).iter();
            let on_host = series.filter(|series| series.key.host == host);
            let newest = on_host.max_by_key(|series| series.points.last().map(|last| last.source));
            newest
                .map_or(benchmark, |series| series.key.case_id())
                .to_owned()
        };
        let listed = |mut names: Vec<String>| match names.len() {
            0..=3 => names.join(", "),
            count => format!("{} and {} more", names.swap_remove(0), count - 1),
        };
        match &self.action {
            Action::Accept { levels } => listed(
                levels
                    .iter()
                    .map(|level| format!("{} {}", id(&level.benchmark, &level.host), level.metric))
                    .collect(),
            ),
            Action::SetAside { run, .. } => format!("run {run}"),
            Action::Retire { cases } => listed(
                cases
                    .iter()
                    .map(|case| id(&case.benchmark, &case.host))
                    .collect(),
            ),
            Action::Join { from, to, .. } => format!("{from} continues as {to}"),
            Action::Undo { mark } => format!("mark {mark}"),
        }
    }
}
