//! The measuring commands, through the real programs.

mod bench;
mod budgets;
mod building;
mod cache;
mod checking;
mod comparing;
mod cuda_files;
mod faults;
mod input;
mod kernels;
mod one_judge;
mod projects;
mod shaders;
mod stopping;
#[path = "../support/mod.rs"]
mod support;
