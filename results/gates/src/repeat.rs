//! The command that measures one case again.

use std::path::Path;

use benchlab_record::{CaseId, Run, Selection};

use super::{CaseRow, Judgement};
use crate::text;

impl Judgement {
    /// `None` for an imported case. `hosts` are those that `--host` can reach.
    pub(super) fn command_for(&self, case: &CaseRow, hosts: &[String]) -> Option<String> {
        let part = self.parts.iter().find(|part| {
            part.header.host.name == case.host && part.cases.iter().any(|own| own.id() == case.id)
        })?;
        let Run {
            selection, options, ..
        } = &part.header.run;
        let suite = load_suite(selection);
        let (verb, flags) = match suite {
            Some(_) => ("load", load_flags(selection)),
            None if self.is_timed() => ("bench", case_flags(case, hosts)),
            None => ("verify", case_flags(case, hosts)),
        };
        let mut words = vec!["benchlab".to_owned(), verb.to_owned()];
        words.extend(flags);
        let suite = suite.unwrap_or(&selection.suite);
        if !["", "default"].contains(&suite) {
            words.push(format!("--suite={suite}"));
        }
        if verb == "bench" && part.header.host.required.contains(&case.engine) {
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

/// `None` unless `load` made the run.
pub(super) fn load_suite(selection: &Selection) -> Option<&str> {
    selection.suite.strip_prefix("load-")
}

/// Whether a target names a file, and not a workload.
pub fn is_path(target: &str) -> bool {
    target.contains(['.', '/', '\\'])
}

fn case_flags(case: &CaseRow, hosts: &[String]) -> Vec<String> {
    let mut flags = vec![format!("--engine={}", case.engine)];
    if let Some(index @ 1..) = CaseId::parse(&case.id).map(|id| id.device) {
        flags.push(format!("--device={index}"));
    }
    let set = |(axis, value)| format!("--set={axis}={value}");
    flags.extend(case.axes.iter().map(set));
    if hosts.contains(&case.host) {
        flags.push(format!("--host={}", case.host));
    }
    flags
}

/// The whole mix as it was asked for, because a model's numbers depend on its neighbours.
fn load_flags(selection: &Selection) -> Vec<String> {
    let mut flags = Vec::new();
    flags.extend(
        selection
            .device
            .iter()
            .map(|device| format!("--device={device}")),
    );
    // `load` records `--address` and `--engine` among the settings.
    for setting in &selection.settings {
        match setting.split_once('=') {
            Some(("address", _)) => flags.push(format!("--{setting}")),
            Some(("only", engine)) => flags.push(format!("--engine={engine}")),
            _ => flags.push(format!("--set={setting}")),
        }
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
