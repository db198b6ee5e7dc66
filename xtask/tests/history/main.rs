//! The store and the history commands, through the real binary, on made-up records.

mod bucket;
mod clocks;
mod gates;
mod marks;
mod newest;
mod nights;
mod reading;
mod rule;
mod storing;
#[path = "../support/mod.rs"]
mod support;
