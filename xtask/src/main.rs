//! The `benchlab` command, which `cargo xtask` also runs.

mod archive;
mod build_command;
mod cargo;
mod commands;
mod comparison;
mod exit;
mod git;
mod history;
mod history_branch;
mod hosts;
mod measuring;
mod output;
mod planning;
mod project;
mod provenance;
mod run;
mod runner;
mod source_gates;
mod typed_options;
mod workflows;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    exit::code(commands::Cli::parse().run())
}
