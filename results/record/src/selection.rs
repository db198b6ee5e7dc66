//! What a run was asked to measure.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Format 1 has no fields for a load test. It marks one by this prefix on the suite, and keeps its
/// address and engines among the settings. Only this file knows that spelling.
const LOAD_PREFIX: &str = "load-";
const ADDRESS_SETTING: &str = "address=";
const ENGINE_SETTING: &str = "only=";

/// What was asked for, which tells a case left out from a case that vanished.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Selection {
    #[serde(skip)]
    pub command: Command,
    /// As typed. Empty means the whole suite.
    pub targets: Vec<String>,
    /// The workloads that the targets came to.
    pub workloads: Vec<String>,
    /// Asked for by name. Empty means all.
    pub engines: Vec<String>,
    pub device: Option<String>,
    pub suite: String,
    /// Each `--set`, as typed.
    pub settings: Vec<String>,
    /// Shard `i` of `n`, counting from 1.
    pub shard: Option<(u32, u32)>,
}

/// The command whose cases a selection names. It is displayed as it is typed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Command {
    /// `verify` and `compare` select the same cases as `bench`.
    #[default]
    Bench,
    Load {
        /// The value of `--address`.
        address: Option<String>,
        /// The values of `--engine`. Behind an address, these engines serve and a client measures.
        engines: Vec<String>,
    },
}

impl Selection {
    /// The suite as records and the `runs` table spell it, such as `load-default`.
    pub fn stored_suite(&self) -> String {
        match self.command {
            Command::Bench => self.suite.clone(),
            Command::Load { .. } => format!("{LOAD_PREFIX}{}", self.suite),
        }
    }
}

impl Serialize for Selection {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut stored = self.clone();
        stored.suite = self.stored_suite();
        if let Command::Load { address, engines } = &self.command {
            for (name, values) in [
                (ADDRESS_SETTING, address.as_slice()),
                (ENGINE_SETTING, engines),
            ] {
                let settings = values.iter().map(|value| format!("{name}{value}"));
                stored.settings.extend(settings);
            }
        }
        Self::serialize(&stored, serializer)
    }
}

impl<'de> Deserialize<'de> for Selection {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut selection = Self::deserialize(deserializer)?;
        if let Some(suite) = selection.suite.strip_prefix(LOAD_PREFIX) {
            selection.suite = suite.to_owned();
            let mut take = |name: &str| -> Vec<String> {
                let named =
                    (selection.settings).extract_if(.., |setting| setting.starts_with(name));
                named
                    .map(|setting| setting[name.len()..].to_owned())
                    .collect()
            };
            selection.command = Command::Load {
                address: take(ADDRESS_SETTING).pop(),
                engines: take(ENGINE_SETTING),
            };
        }
        Ok(selection)
    }
}

impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Bench => "bench",
            Self::Load { .. } => "load",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_test_is_read_and_written_as_format_1_spells_it() {
        let stored = serde_json::json!({
            "targets": [], "workloads": ["mix"], "engines": ["kapsl"], "device": null, "shard": null,
            "suite": "load-nightly", "settings": ["rate=5", "address=a=b.sock", "only=cpu", "only=cuda"],
        });
        let selection: Selection = serde_json::from_value(stored.clone()).unwrap();
        let command = Command::Load {
            address: Some("a=b.sock".into()),
            engines: vec!["cpu".into(), "cuda".into()],
        };
        assert_eq!(selection.command, command);
        assert_eq!(selection.suite, "nightly");
        assert_eq!(selection.settings, ["rate=5"]);
        assert_eq!(serde_json::to_value(&selection).unwrap(), stored);
    }
}
