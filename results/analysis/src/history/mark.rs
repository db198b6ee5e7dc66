//! What a person decided about the history. A mark changes how it is read, and deletes nothing.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AcceptedLevel, History, Position, Selector, SeriesKey, Variant};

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
pub struct RetiredCase {
    pub benchmark: String,
    pub host: String,
    pub last: Position,
    /// Version 0.1 wrote this, and it counts towards the id of the mark.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arrived: Option<i64>,
}

impl SeriesKey {
    /// The level that a mark records, to accept this value at this position.
    pub(crate) fn level(&self, at: Position, value: f64) -> AcceptedLevel {
        AcceptedLevel {
            benchmark: self.benchmark.clone(),
            metric: self.metric.clone(),
            host: self.host.clone(),
            variant: Some(self.variant()),
            at,
            value,
        }
    }

    pub(super) fn has(&self, level: &AcceptedLevel) -> bool {
        (&self.benchmark, &self.metric, &self.host)
            == (&level.benchmark, &level.metric, &level.host)
            && (level.variant.as_ref()).is_none_or(|variant| *variant == self.variant())
    }

    pub(super) fn variant(&self) -> Variant {
        Variant {
            device: self.device.clone(),
            unit: self.unit.clone(),
            method: self.case.as_ref().map(|case| case.method),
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
