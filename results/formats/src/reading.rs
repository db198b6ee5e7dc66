//! One figure from another tool, in the unit that is stored.

use benchlab_record::Direction;
use benchlab_record::statistics::{median, median_interval};

use super::spelling::unit::Unit;

#[derive(Clone, Debug)]
pub(crate) struct Reading {
    pub metric: String,
    pub unit: Unit,
    // All these are as the file has them, and the unit's scale is applied on storing.
    pub value: f64,
    pub interval: Option<(f64, f64)>,
    pub samples: Vec<f64>,
    /// The tool's mean, where `value` is a median. It is kept under a name of its own.
    pub mean: Option<f64>,
}

impl Reading {
    pub(crate) fn new(metric: &str, unit: &Unit, value: f64) -> Self {
        Self {
            metric: metric.to_owned(),
            unit: unit.clone(),
            value,
            interval: None,
            samples: Vec::new(),
            mean: None,
        }
    }

    /// Their median and its interval; `None` if there are none.
    pub(crate) fn of_samples(metric: &str, unit: &Unit, samples: Vec<f64>) -> Option<Self> {
        let reading = Self {
            interval: median_interval(&samples),
            ..Self::new(metric, unit, median(&samples)?)
        };
        Some(reading.with_samples(samples))
    }

    pub(crate) fn with_samples(self, samples: Vec<f64>) -> Self {
        Self { samples, ..self }
    }

    pub(crate) fn with_interval(self, low: f64, high: f64) -> Self {
        let interval = Some((low, high));
        Self { interval, ..self }
    }

    pub(crate) fn with_mean(self, mean: Option<f64>) -> Self {
        Self { mean, ..self }
    }

    /// Under another name, which no gate judges.
    pub(crate) fn set_apart(self, metric: &str) -> Self {
        Self {
            metric: metric.to_owned(),
            unit: self.unit.towards(Direction::Neither),
            ..self
        }
    }
}
