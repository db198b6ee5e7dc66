//! The axes that say how requests are sent to one model of a mix.

use anyhow::{Context, Result, anyhow, bail, ensure};
use benchlab_measure::mix::{Arrivals, Traffic};
use benchlab_record::units::Quantity;
use benchlab_record::{Axes, AxisValue};
use serde::Deserialize;

use crate::point::Point;
use crate::workload::parse_duration;

/// Each is a thread of the generator.
const MOST_CONNECTIONS: usize = 1024;
const RATES: std::ops::RangeInclusive<f64> = 0.01..=1e7;
/// Where a search starts if no rate is given.
const FIRST_RATE: f64 = 100.0;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    Concurrency,
    Constant,
    Poisson,
    Search,
}

pub(super) const AXES: [&str; 4] = ["mode", "connections", "rate", "p99"];

/// Also gives the axes that the mode uses, and the defaults of those that have one.
pub(super) fn from_axes(axes: Axes) -> Result<(Traffic, Axes, Axes)> {
    let point = Point::new(axes);
    let mode: Mode = point.parsed_or("mode", "concurrency")?;
    let connections = point.count_or("connections", 1)?;
    ensure!(
        connections <= MOST_CONNECTIONS,
        "`connections` is above the limit of {MOST_CONNECTIONS}"
    );
    let missing = |name| format!("this mode needs `{name}`, as an axis or in each [[model]]");
    let rate = || point.get("rate").map(parse_rate).transpose();
    let (arrivals, sought_p99) = match mode {
        Mode::Concurrency => (Arrivals::Closed, None),
        Mode::Constant => (
            Arrivals::Constant(rate()?.with_context(|| missing("rate"))?),
            None,
        ),
        Mode::Poisson => (
            Arrivals::Poisson(rate()?.with_context(|| missing("rate"))?),
            None,
        ),
        Mode::Search => {
            let p99 = point.get("p99").with_context(|| missing("p99"))?;
            let p99 =
                parse_duration(&p99.to_string()).map_err(|error| anyhow!("`p99`: {error}"))?;
            (Arrivals::Poisson(rate()?.unwrap_or(FIRST_RATE)), Some(p99))
        }
    };
    let mut used = point.values().clone();
    used.retain(|name, _| point.was_read(name));
    Ok((
        Traffic {
            connections,
            arrivals,
            sought_p99,
        },
        used,
        point.defaults(),
    ))
}

fn parse_rate(written: &AxisValue) -> Result<f64> {
    let Quantity { value, unit } =
        Quantity::parse(&written.to_string()).map_err(|error| anyhow!("`rate`: {error}"))?;
    if !RATES.contains(&value) || !["", "/s", "requests/s"].contains(&unit.as_str()) {
        bail!(
            "`rate` is `{written}`, and must be requests a second, from {} to {}",
            RATES.start(),
            RATES.end()
        );
    }
    Ok(value)
}
