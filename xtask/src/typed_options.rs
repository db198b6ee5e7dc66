//! The options of this invocation that the command to measure a case again must keep.

use clap::CommandFactory;
use clap::parser::ValueSource;

use crate::commands::Cli;

/// That command names the case in place of these.
const SELECTING: [&str; 8] = [
    "engine", "device", "suite", "set", "shard", "host", "require", "address",
];
const REPORTING: [&str; 5] = ["format", "details", "record", "resume", "save-expected"];
/// These belong to whichever command judges a run, so its record does not keep them.
const JUDGING: [&str; 2] = ["store", "strict"];

/// All but those listed here, so that a new option is kept unless someone decides otherwise.
pub(crate) fn of_measuring() -> Vec<String> {
    let others = [&SELECTING[..], &REPORTING, &JUDGING].concat();
    typed(|name| !others.contains(&name))
}

pub(crate) fn of_judging() -> Vec<String> {
    typed(|name| JUDGING.contains(&name))
}

fn typed(is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let cli = Cli::command();
    let matches = cli.clone().get_matches();
    let (name, given) = matches.subcommand().expect("clap requires one");
    let command = cli.find_subcommand(name).expect("it was just parsed");
    let mut words = Vec::new();
    for option in command.get_arguments() {
        let id = option.get_id().as_str();
        let is_typed = given.value_source(id) == Some(ValueSource::CommandLine);
        match option.get_long().filter(|name| is_typed && is_wanted(name)) {
            Some(name) if option.get_action().takes_values() => {
                let values = given.get_raw(id).into_iter().flatten();
                words.extend(values.map(|value| format!("--{name}={}", value.display())));
            }
            Some(name) => words.push(format!("--{name}")),
            None => {}
        }
    }
    words
}
