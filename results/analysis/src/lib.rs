//! The store, gates, trends, import, export and report. The only crate with polars.

pub mod export;
mod frames;
pub mod gate;
pub mod history;
pub mod import;
pub mod marking;
pub mod query;
pub mod report;
pub mod settings;
pub mod store;
pub mod trend;

use benchlab_gates::scale;
pub use benchlab_gates::{document, text};
