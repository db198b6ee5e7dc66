//! The load generator.

mod generator;
mod round;
mod schedule;
mod search;
mod sender;
mod stretch;
mod tally;
mod target;

use benchlab_record::under_load as names;
pub use generator::Generator;
pub use round::Round;
pub use stretch::Stretch;
pub use tally::Tally;
pub use target::Target;
