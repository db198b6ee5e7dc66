//! The command that measures one case again.

use std::path::Path;

use benchlab_record::{CaseId, Command, Header, Run, Selection};

use super::{CaseRow, Judgement};
use crate::text;

impl Judgement {
    /// The run that measured a case, or `None` for an imported case.
    pub(super) fn header_of(&self, case: &CaseRow) -> Option<&Header> {
        let part = self.parts.iter().find(|part| {
            part.header.host.name == case.host && part.cases.iter().any(|own| own.id() == case.id)
        })?;
        Some(&part.header)
    }

    /// `None` for an imported case. `hosts` are those that `--host` can reach.
    pub(super) fn command_for(&self, case: &CaseRow, hosts: &[String]) -> Option<String> {
        let header = self.header_of(case)?;
        let Run {
            selection, options, ..
        } = &header.run;
        let (verb, flags) = match &selection.command {
            Command::Load { address, engines } => ("load", load_flags(selection, address, engines)),
            Command::Bench if self.is_timed() => ("bench", case_flags(case)),
            Command::Bench => ("verify", case_flags(case)),
        };
        let mut words = vec!["benchlab".to_owned(), verb.to_owned()];
        words.extend(flags);
        if hosts.contains(&case.host) {
            words.push(format!("--host={}", case.host));
        }
        if !["", "default"].contains(&selection.suite.as_str()) {
            words.push(format!("--suite={}", selection.suite));
        }
        if verb != "verify" && header.host.required.contains(&case.engine) {
            words.push(format!("--require={}", case.engine));
        }
        words.extend(options.iter().chain(&self.options).cloned());
        let targets = targets_for(&case.workload, &selection.targets);
        if targets.iter().any(|target| target.starts_with('-')) {
            words.push("--".to_owned());
        }
        words.extend(targets.into_iter().map(str::to_owned));
        let words: Vec<_> = words.iter().map(|word| shell_word(word)).collect();
        Some(words.join(" "))
    }
}

/// A record has `~` for the home folder, which a shell expands neither in quotes nor after `=`.
fn shell_word(word: &str) -> String {
    match word.split_once("~/") {
        Some(("", rest)) => format!("~/{}", text::shell_word(rest)),
        Some((option, rest)) if option.ends_with('=') => {
            let [option, rest] = [option, rest].map(text::shell_word);
            format!("{option}\"$HOME\"/{rest}")
        }
        _ => text::shell_word(word),
    }
}

/// Whether a target names a file, and not a workload.
pub fn is_path(target: &str) -> bool {
    target.contains(['.', '/', '\\'])
}

fn case_flags(case: &CaseRow) -> Vec<String> {
    let mut flags = vec![format!("--engine={}", case.engine)];
    if let Some(index @ 1..) = CaseId::parse(&case.id).map(|id| id.device) {
        flags.push(format!("--device={index}"));
    }
    let set = |(axis, value)| format!("--set={axis}={value}");
    flags.extend(case.axes.iter().map(set));
    flags
}

/// The whole mix as it was asked for, because a model's numbers depend on its neighbours.
fn load_flags(selection: &Selection, address: &Option<String>, engines: &[String]) -> Vec<String> {
    let options = [
        ("device", selection.device.as_slice()),
        ("set", &selection.settings),
        ("address", address.as_slice()),
        ("engine", engines),
    ];
    let mut flags = Vec::new();
    for (name, values) in options {
        flags.extend(values.iter().map(|value| format!("--{name}={value}")));
    }
    flags
}

/// A workload that came from a file is known only by that file's path.
fn targets_for<'a>(workload: &'a str, typed: &'a [String]) -> Vec<&'a str> {
    let mut paths: Vec<_> = typed.iter().map(String::as_str).collect();
    paths.retain(|target| is_path(target));
    let is_namesake = |path: &&&str| {
        Path::new(path)
            .file_stem()
            .is_some_and(|stem| stem == workload)
    };
    match paths.iter().find(is_namesake) {
        Some(path) => vec![path],
        None if paths.is_empty() || typed.iter().any(|target| target == workload) => vec![workload],
        None => paths,
    }
}
