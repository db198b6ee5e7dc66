//! A workload's `[[gate]]` tables.

use anyhow::{Result, bail, ensure};
use benchlab_measure::plan::EngineBudget;
use benchlab_record::metric::Unit;
use benchlab_record::units::{self, Quantity};
use benchlab_record::{Axes, AxisValue, Budget, DeviceKind, Limit, Metric};
use serde::Deserialize;

use crate::condition::Condition;
use crate::{Workload, spelling};

/// What rates count. With a prefix, as in `kstates/s`, the number would be misread.
const NOUNS: [&str; 5] = ["states", "inferences", "items", "tokens", "requests"];

#[derive(Debug, Deserialize)]
#[serde(try_from = "RawGate")]
pub(crate) struct Gate {
    metric: String,
    limits: Vec<Limit>,
    pub when: Condition,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawGate {
    metric: String,
    max: Option<AxisValue>,
    min: Option<AxisValue>,
    #[serde(default)]
    when: Condition,
}

impl Gate {
    /// `axes` includes those at their defaults.
    pub(crate) fn budgets_at(&self, axes: &Axes) -> Vec<EngineBudget> {
        let applies = self.when.holds_at(axes);
        let budget = |&limit| EngineBudget {
            engines: self.when.engines.clone(),
            budget: Budget {
                metric: self.metric.clone(),
                limit,
                only_on_gpu: self.when.device.is_some(),
            },
        };
        self.limits.iter().filter(|_| applies).map(budget).collect()
    }

    /// A warning, if `when` asks for values that are neither at this point nor in any suite.
    pub(crate) fn never_applies(&self, workload: &Workload, axes: &Axes) -> Option<String> {
        let (axis, value) = self.when.unlisted(workload, axes)?;
        Some(format!(
            "the budget on `{}` is not applied: it asks for `{axis}` = {value}, which the workload does not list",
            self.metric
        ))
    }
}

impl TryFrom<RawGate> for Gate {
    type Error = anyhow::Error;

    fn try_from(raw: RawGate) -> Result<Self> {
        let max = raw
            .max
            .map(|limit| stored_value(&raw.metric, &limit).map(Limit::Max));
        let min = raw
            .min
            .map(|limit| stored_value(&raw.metric, &limit).map(Limit::Min));
        let limits: Vec<_> = max.into_iter().chain(min).collect::<Result<_>>()?;
        ensure!(!limits.is_empty(), "a gate needs `max` or `min`");
        ensure!(
            raw.when.device.is_none_or(|kind| kind == DeviceKind::Gpu),
            "a gate's `when.device` can only be \"gpu\""
        );
        Ok(Self {
            metric: raw.metric,
            limits,
            when: raw.when,
        })
    }
}

fn stored_value(metric: &str, limit: &AxisValue) -> Result<f64> {
    let Quantity { value, unit } =
        Quantity::parse(&limit.to_string()).map_err(anyhow::Error::msg)?;
    let family = metric.split('.').next().unwrap_or(metric);
    match Metric::named(family).map(Metric::unit) {
        Some(Unit::Scaled(wanted)) if unit != wanted => {
            let example = match wanted {
                units::BYTES => "32 MB".into(),
                units::NANOSECONDS => "2 ms".into(),
                unit => format!("0.5 {unit}"),
            };
            bail!(
                "the limit `{limit}` does not fit `{metric}`; give it a unit, as in \"{example}\""
            )
        }
        Some(Unit::Rate(_)) => {
            let noun = unit.strip_suffix("/s").unwrap_or("?");
            let is_plain_noun = noun.is_empty()
                || (noun.len() > 2 && noun.bytes().all(|letter| letter.is_ascii_lowercase()));
            let has_prefix = |known: &&str| noun.len() == known.len() + 1 && noun.ends_with(known);
            ensure!(
                unit.is_empty() || (is_plain_noun && !NOUNS.iter().any(has_prefix)),
                "write the limit of `{metric}` in full, as in \"250000 states/s\""
            );
        }
        None => {
            let known = Metric::ALL.iter().map(|metric| metric.name());
            // Engines report metrics of their own, so only a near miss is surely a mistake.
            if known
                .clone()
                .any(|name| strsim::damerau_levenshtein(&family.to_lowercase(), name) <= 2)
            {
                bail!(
                    "there is no metric `{metric}`; {}",
                    spelling::hint(family, known)
                );
            }
        }
        Some(_) => {}
    }
    Ok(value)
}
