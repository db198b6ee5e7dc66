//! The GitHub Actions workflows: the same two for users' repositories and for this one.

use std::path::PathBuf;

use crate::runner;

const TEMPLATES: [(&str, &str); 2] = [
    (
        "benchlab-nightly.yml",
        include_str!("../templates/nightly.yml"),
    ),
    (
        "benchlab-compare.yml",
        include_str!("../templates/compare.yml"),
    ),
];
const INSTALL_STEPS: &str = include_str!("../templates/install-steps.yml");

/// By their paths in the repository.
pub(crate) fn for_users() -> Vec<(PathBuf, String)> {
    let steps = INSTALL_STEPS.replace("@PIN@", &runner::pin());
    render(&steps, "benchlab")
}

fn render(install_steps: &str, command: &str) -> Vec<(PathBuf, String)> {
    let file = |(name, template): (&str, &str)| {
        let text = template
            .replace("@INSTALL@\n", install_steps)
            .replace("@BENCHLAB@", command);
        (PathBuf::from(".github/workflows").join(name), text)
    };
    TEMPLATES.map(file).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_job_that_must_be_asked_for_touches_pages() {
        let (_, nightly) = &for_users()[0];
        let (always, pages) = nightly.split_once("\n  pages:\n").unwrap();
        for mark in ["pages: write", "github-pages", "deploy-pages"] {
            assert!(!always.contains(mark) && pages.contains(mark), "{mark}");
        }
        let condition = "\n    if: ${{ !cancelled() && vars.BENCHLAB_PAGES == 'true' }}\n";
        assert!(pages.contains(condition));
    }

    #[test]
    fn our_own_workflows_are_the_templates() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        for (path, text) in render("", "cargo xtask") {
            assert_eq!(
                std::fs::read_to_string(root.join(&path)).unwrap(),
                text,
                "{}",
                path.display()
            );
        }
    }
}
