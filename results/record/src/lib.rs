//! The versioned record of a run, and the medians and intervals that summarise it.

mod case;
mod case_id;
mod header;
pub mod metric;
pub mod model_path;
mod part;
mod position;
pub mod privacy;
pub mod ratio;
mod replicate;
pub mod roofline;
mod selection;
#[doc(hidden)]
pub mod skip;
pub mod statistics;
mod summary;
mod tail;
pub mod under_load;
pub mod units;
pub mod words;

pub use case::{Amount, Axes, AxisValue, Budget, Case, Checked, Device, DeviceKind, Limit};
pub use case_id::CaseId;
pub use header::{EngineReport, Header, Host, Project, Purpose, Run, Runner};
pub use metric::{Direction, Measurement, Metric, Stop};
pub use part::{Line, Part, ReadError};
pub use position::Position;
pub use replicate::{
    Allowance, Evidence, Finding, FindingResult, Mismatch, Outcome, Pass, Replicate, Status, Step,
};
pub use selection::{Command, Selection};
pub use summary::{CaseSummary, Estimate};
pub use tail::Tail;

/// The version of everything in this crate that is written down.
pub const FORMAT: u32 = 1;

/// Rises when a change to the measuring method makes new numbers incomparable with old ones.
pub const METHOD: u32 = 1;
