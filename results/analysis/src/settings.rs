//! The `[history]` table of `benchlab.toml`.

use benchlab_record::{Direction, Metric};
use serde::Deserialize;

use crate::history::{Pattern, Selector, SeriesKey};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// A folder, relative to the project, or an S3 address.
    pub store: Option<String>,
    /// The branch whose runs form baselines.
    pub branch: Option<String>,
    pub least_change: Share,
    /// The workloads that measure the machine and none of the project's code.
    pub probes: Vec<Pattern>,
    /// Later rules win.
    #[serde(rename = "rule")]
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Rule {
    pub select: Option<Pattern>,
    pub metric: Option<Pattern>,
    pub host: Option<Pattern>,
    pub engine: Option<Pattern>,
    pub least_change: Option<Share>,
    pub gate: Option<bool>,
    /// For imported series whose files do not say.
    pub direction: Option<Direction>,
}

/// Written with its sign, as `"2%"`, because a bare 2 or 0.02 could mean either.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Share(pub f64);

/// How one series is judged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Policy {
    pub gated: bool,
    pub direction: Direction,
    /// As a share of the baseline.
    pub least_change: f64,
}

impl Settings {
    pub fn policy(&self, key: &SeriesKey) -> Policy {
        let is_usual =
            Metric::named(&key.metric).is_some_and(Metric::is_gated) && !self.is_probe(key);
        let mut policy = Policy {
            gated: key.case.is_none() || is_usual,
            direction: key.direction,
            least_change: self.least_change.0,
        };
        for rule in self.rules.iter().filter(|rule| rule.selector().admits(key)) {
            policy.gated = rule.gate.unwrap_or(policy.gated);
            policy.direction = rule.direction.unwrap_or(policy.direction);
            policy.least_change = rule
                .least_change
                .map_or(policy.least_change, |share| share.0);
        }
        policy.gated &= policy.direction != Direction::Neither;
        policy
    }

    pub fn is_probe(&self, key: &SeriesKey) -> bool {
        let name = key
            .case
            .as_ref()
            .map_or(&key.benchmark, |case| &case.workload);
        self.probes.iter().any(|probe| probe.matches(name))
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            store: None,
            branch: None,
            least_change: Share(0.02),
            probes: vec!["probe*".into()],
            rules: Vec::new(),
        }
    }
}

impl Rule {
    fn selector(&self) -> Selector {
        let listed = |pattern: &Option<Pattern>| pattern.iter().cloned().collect();
        Selector {
            names: listed(&self.select),
            metrics: listed(&self.metric),
            hosts: listed(&self.host),
            engines: listed(&self.engine),
        }
    }
}

impl TryFrom<serde_json::Value> for Share {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let number = value
            .as_str()
            .and_then(|text| text.trim().strip_suffix('%'));
        match number.and_then(|number| number.trim().parse::<f64>().ok()) {
            Some(percent) if percent.is_finite() && percent >= 0.0 => Ok(Self(percent / 100.0)),
            _ => Err(format!(
                "{value} is not a percentage; write one such as \"2.5%\""
            )),
        }
    }
}
