//! The names under which a run is filed: from a flag, then CI's variables, then git and the system.

use std::collections::BTreeMap;
use std::path::Path;

use benchlab_analysis::history::{DETACHED, USUAL_BRANCHES};
use benchlab_record::Project;

use crate::{git, history};

/// A pull request's own branch comes before the one that CI checked out for it.
const BRANCH_VARIABLES: [&str; 7] = [
    "GITHUB_HEAD_REF",
    "GITHUB_REF_NAME",
    "CI_COMMIT_REF_NAME",
    "BUILDKITE_BRANCH",
    "CIRCLE_BRANCH",
    "CHANGE_BRANCH",
    "BRANCH_NAME",
];

/// The commit for which CI started the job.
const COMMIT_VARIABLES: [&str; 5] = [
    "GITHUB_SHA",
    "CI_COMMIT_SHA",
    "BUILDKITE_COMMIT",
    "CIRCLE_SHA1",
    "GIT_COMMIT",
];

const PROPOSAL: &str = "pull/";

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Filing")]
pub(crate) struct ProvenanceArgs {
    /// The branch to file the run under [default: CI's, then git's]
    #[arg(long, env = "BENCHLAB_BRANCH", value_name = "NAME")]
    branch: Option<String>,
    /// This machine's name in the history [default: one for CI's kind of runner, then the system's]
    #[arg(long, env = "BENCHLAB_HOST_NAME", value_name = "NAME")]
    host_name: Option<String>,
}

impl ProvenanceArgs {
    pub(crate) fn project(&self, root: &Path) -> Project {
        let commit = git::commit(root, "HEAD").ok();
        let ask = |arguments: &[&str]| commit.as_ref().and_then(|_| git::ask(root, arguments).ok());
        let attached = ask(&["symbolic-ref", "--quiet", "--short", "HEAD"]);
        let detached = commit.as_deref().filter(|_| attached.is_none());
        let branch = (self.branch.clone().filter(|name| !name.is_empty()))
            .or_else(|| ci_branch(&variable).filter(|branch| is_of(branch, detached, &variable)))
            .or(attached)
            .or_else(|| Some(tip_of(root, detached?).unwrap_or_else(|| DETACHED.to_owned())));
        let dirty = ask(&["status", "--porcelain", "--untracked-files=no"])
            .is_some_and(|changes| !changes.is_empty());
        Project {
            commit,
            branch,
            dirty,
        }
    }

    /// `None` leaves it to the system.
    pub(crate) fn host_name(&self) -> Option<String> {
        self.host_name
            .clone()
            .filter(|name| !name.is_empty())
            .or_else(|| ci_host(&variable))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn ci_branch(variable: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let branch = BRANCH_VARIABLES.into_iter().find_map(variable)?;
    // A fork's branch may be called `main` too, and must not pass for ours.
    let is_proposal = ["GITHUB_HEAD_REF", "CI_MERGE_REQUEST_IID", "CHANGE_BRANCH"]
        .into_iter()
        .any(|name| variable(name).is_some())
        || variable("BUILDKITE_PULL_REQUEST").is_some_and(|number| number != "false");
    Some(if is_proposal {
        format!("{PROPOSAL}{branch}")
    } else {
        branch
    })
}

/// CI's branch says nothing of another commit that the job itself checked out, such as an old tag.
fn is_of(branch: &str, detached: Option<&str>, variable: &dyn Fn(&str) -> Option<String>) -> bool {
    // Buildkite may give a name such as `HEAD` in place of an id.
    let is_id = |text: &String| text.chars().all(|digit| digit.is_ascii_hexdigit());
    let started_for = COMMIT_VARIABLES
        .into_iter()
        .find_map(variable)
        .filter(is_id);
    let commits = detached.zip(started_for);
    branch.starts_with(PROPOSAL) || commits.is_none_or(|(own, theirs)| own.starts_with(&theirs))
}

/// A branch whose tip is this commit, here or on `origin`, with the baseline's taken first. If one
/// copy of a branch has gone on past the commit, the other is out of date.
fn tip_of(root: &Path, commit: &str) -> Option<String> {
    const FOLDERS: [&str; 2] = ["refs/heads/", "refs/remotes/origin/"];
    let list = [
        "for-each-ref",
        "--format=%(objectname) %(refname)",
        "--contains",
        commit,
    ];
    let listed = git::ask(root, &[&list[..], &FOLDERS].concat()).ok()?;
    let mut is_tip = BTreeMap::new();
    for (tip, reference) in listed.lines().filter_map(|line| line.split_once(' ')) {
        let name = FOLDERS
            .iter()
            .find_map(|folder| reference.strip_prefix(folder))?;
        *is_tip.entry(name).or_insert(true) &= tip == commit;
    }
    is_tip.retain(|name, is_tip| *is_tip && *name != "HEAD");
    // A command that stores its run reports faulty settings itself.
    let settings =
        crate::project::Project::at(root).and_then(|project| history::settings(&project));
    let configured = settings.ok().and_then(|settings| settings.branch);
    let mut preferred = configured.as_deref().into_iter().chain(USUAL_BRANCHES);
    let baseline = preferred.find(|name| is_tip.contains_key(name));
    baseline.or(is_tip.into_keys().next()).map(str::to_owned)
}

/// CI's machines get new names all the time, so this names their kind. The device's model still
/// keeps unlike ones apart.
fn ci_host(variable: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let kinds = [
        (
            "GITHUB_ACTIONS",
            "github",
            ["RUNNER_OS", "RUNNER_ARCH"].as_slice(),
        ),
        ("GITLAB_CI", "gitlab", &["CI_RUNNER_ID"]),
        (
            "BUILDKITE",
            "buildkite",
            &["BUILDKITE_AGENT_META_DATA_QUEUE"],
        ),
        ("CIRCLECI", "circleci", &[]),
    ];
    let (_, service, details) = kinds
        .into_iter()
        .find(|(sign, ..)| variable(sign).is_some())?;
    let words: Vec<_> = [service.to_owned()]
        .into_iter()
        .chain(details.iter().filter_map(|name| variable(name)))
        .collect();
    Some(words.join("-").to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(variables: &[(&str, &str)]) -> (Option<String>, Option<String>) {
        let variable = |name: &str| {
            variables
                .iter()
                .find(|(known, _)| *known == name)
                .map(|(_, value)| (*value).to_owned())
        };
        (ci_branch(&variable), ci_host(&variable))
    }

    #[test]
    fn ci_names_survive_renamed_runners_and_forks() {
        let github = [
            ("GITHUB_ACTIONS", "true"),
            ("RUNNER_OS", "Linux"),
            ("RUNNER_ARCH", "X64"),
            ("RUNNER_NAME", "fv-az-123"),
            ("GITHUB_REF_NAME", "main"),
        ];
        assert_eq!(
            names(&github),
            (Some("main".into()), Some("github-linux-x64".into()))
        );
        assert_eq!(
            names(&[("GITHUB_HEAD_REF", "main"), ("GITHUB_REF_NAME", "7/merge")]).0,
            Some("pull/main".into())
        );
        for (request, branch) in [("false", "main"), ("7", "pull/main")] {
            let buildkite = [
                ("BUILDKITE_BRANCH", "main"),
                ("BUILDKITE_PULL_REQUEST", request),
            ];
            assert_eq!(names(&buildkite).0, Some(branch.into()));
        }
        assert_eq!(names(&[]), (None, None));
    }
}
