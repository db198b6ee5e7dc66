//! The load generator.

mod company;
mod record;
mod round;
mod schedule;
mod search;
mod sender;
mod stretch;
mod tally;
mod target;

use benchlab_suite::kinds::load::names;
pub use record::run;
pub use round::Round;
pub use stretch::Stretch;
pub use tally::Tally;
pub use target::Target;
