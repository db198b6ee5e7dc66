//! Where a part of a run, or a point from another tool, stands in the history.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Part;

/// The one order of the history: by time, then index, then as sources were added.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(from = "PositionFields", into = "PositionFields")]
pub struct Position {
    /// The source's date, unless that would put a new result behind older ones.
    pub time: Option<Timestamp>,
    pub index: Option<i64>,
    /// Microseconds since 1970 at which the import was made, or the part's last replicate began.
    pub added: i64,
    /// Counts the earlier points of a series with the same time and index in one import.
    pub repeat: u32,
}

/// A position is written as an array, because an import may hold a million of them.
type PositionFields = (Option<Timestamp>, Option<i64>, i64, u32);

impl Position {
    pub fn of_part(part: &Part) -> Self {
        let time = part.header.run.time;
        let started = part
            .replicates
            .iter()
            .map(|replicate| replicate.started)
            .max();
        Self {
            time: Some(part.header.sorts_at.unwrap_or(time)),
            added: started.unwrap_or(time).as_microsecond(),
            ..Self::default()
        }
    }
}

impl From<PositionFields> for Position {
    fn from((time, index, added, repeat): PositionFields) -> Self {
        Self {
            time,
            index,
            added,
            repeat,
        }
    }
}

impl From<Position> for PositionFields {
    fn from(position: Position) -> Self {
        (
            position.time,
            position.index,
            position.added,
            position.repeat,
        )
    }
}
