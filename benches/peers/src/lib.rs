//! What the comparisons share: running benchlab, taking turns with a peer, and printing ratios.

#[path = "../../../xtask/src/cargo.rs"]
mod cargo;
mod lab;
mod table;

use anyhow::{Context, Result};
use benchlab_record::statistics::median;

pub use lab::{Runner, benchlab, output, value, workspace};
pub use table::{Goal, Table};

/// Starts the line on which a comparison says why it has no figures.
pub const NOT_MEASURED: &str = "Not measured: ";

/// Takes one figure from each side in every round, and returns each side's median. The order
/// turns round each time, so that drift falls on all sides alike.
pub fn alternate<const N: usize>(
    rounds: usize,
    sides: [&mut dyn FnMut() -> Result<f64>; N],
) -> Result<[f64; N]> {
    let mut figures = [const { Vec::new() }; N];
    for round in 0..rounds {
        for turn in 0..N {
            let side = if round % 2 == 0 { turn } else { N - 1 - turn };
            figures[side].push(sides[side]()?);
        }
    }
    let mut medians = [0.0; N];
    for (slot, figures) in medians.iter_mut().zip(&figures) {
        *slot = median(figures).context("a comparison needs at least one round")?;
    }
    Ok(medians)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn steady_drift_favours_neither_side() {
        let clock = Cell::new(0.0);
        let drifting = || Ok(clock.replace(clock.get() + 1.0));
        let medians = alternate(4, [&mut { drifting }, &mut { drifting }]).unwrap();
        assert_eq!(medians, [3.5, 3.5]);
    }
}
