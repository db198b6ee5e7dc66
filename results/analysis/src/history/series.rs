//! One metric of one case on one host, over runs.

use benchlab_record::{Axes, Case, Direction, Header};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct Series {
    pub key: SeriesKey,
    /// In the order of their sources.
    pub points: Vec<Point>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeriesKey {
    /// A case's id without axes at their defaults, or an imported name.
    pub benchmark: String,
    pub metric: String,
    pub unit: String,
    pub direction: Direction,
    pub host: String,
    pub device: Option<String>,
    /// Absent for an imported series.
    pub case: Option<MeasuredCase>,
}

/// What is known of a series that the lab measured itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MeasuredCase {
    pub id: String,
    pub workload: String,
    pub engine: String,
    /// With those at their defaults.
    pub axes: Axes,
    pub method: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// A place in [`History::sources`](super::History::sources).
    pub source: u32,
    /// A place in [`History::contexts`](super::History::contexts).
    pub context: u32,
    pub value: f64,
    /// The ends of the interval; NaN where there is none, or they were not asked for.
    pub low: f64,
    pub high: f64,
}

/// What makes two points belong to the same series: benchmark, metric, host, device, unit, method.
pub(crate) type Identity<'a> = (
    &'a str,
    &'a str,
    &'a str,
    Option<&'a str>,
    &'a str,
    Option<u32>,
);

impl Series {
    pub fn values(&self) -> Vec<f64> {
        self.points.iter().map(|point| point.value).collect()
    }
}

impl SeriesKey {
    /// Of a series from another tool.
    pub fn imported(
        benchmark: &str,
        metric: &str,
        unit: &str,
        direction: Direction,
        host: &str,
    ) -> Self {
        Self {
            benchmark: benchmark.to_owned(),
            metric: metric.to_owned(),
            unit: unit.to_owned(),
            direction,
            host: host.to_owned(),
            device: None,
            case: None,
        }
    }

    pub fn measured(
        header: &Header,
        case: &Case,
        metric: &str,
        unit: &str,
        direction: Direction,
    ) -> Self {
        let mut axes = case.default_axes.clone();
        axes.extend(case.axes.clone());
        Self {
            device: case.device.as_ref().map(|device| device.name.clone()),
            case: Some(MeasuredCase {
                id: case.id(),
                workload: case.workload.clone(),
                engine: case.engine.clone(),
                axes,
                method: header.method,
            }),
            ..Self::imported(
                &case.benchmark(),
                metric,
                unit,
                direction,
                &header.host.name,
            )
        }
    }

    /// Sixteen hexadecimal digits that never change.
    pub fn id(&self) -> String {
        super::short_hash(&self.identity())
    }

    /// The id of the case as last measured, or the imported name.
    pub fn case_id(&self) -> &str {
        self.case.as_ref().map_or(&self.benchmark, |case| &case.id)
    }

    pub(crate) fn identity(&self) -> Identity<'_> {
        let method = self.case.as_ref().map(|case| case.method);
        (
            &self.benchmark,
            &self.metric,
            &self.host,
            self.device.as_deref(),
            &self.unit,
            method,
        )
    }
}

impl Point {
    pub fn interval(&self) -> Option<(f64, f64)> {
        (!self.low.is_nan()).then_some((self.low, self.high))
    }
}
