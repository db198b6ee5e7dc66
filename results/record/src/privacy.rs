//! What a record leaves out, because records and reports get passed on and published.

use std::sync::LazyLock;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Outcome, Part};

/// The fields that tie a case to its plan. Planning has hidden the home folder in them already.
const IDENTIFYING_FIELDS: [&str; 3] = ["axes", "default_axes", "workload"];

/// Each way in which a text may spell this user's home folder, longest first.
static HOME_SPELLINGS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let home = std::env::home_dir().filter(|home| home.is_absolute() && home.parent().is_some());
    let real = home.as_ref().and_then(|home| home.canonicalize().ok());
    let mut spellings = Vec::new();
    for folder in home.iter().chain(&real) {
        let folder = folder.to_string_lossy();
        let folder = folder.trim_end_matches(['/', '\\']);
        spellings.extend(["\\", "/", r"\\"].map(|separator| folder.replace('\\', separator)));
    }
    spellings.retain(|spelling| !spelling.is_empty());
    spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
    spellings.dedup();
    spellings
});

/// The text with `~` in place of this user's home folder.
pub fn without_home(text: &str) -> String {
    let spellings = HOME_SPELLINGS.iter();
    spellings.fold(text.to_owned(), |text, home| abbreviate(&text, home))
}

impl Part {
    /// Drops the machine's own name and the logs of failures, for a record that anyone may read.
    pub fn redact(&mut self) {
        self.header.host.node = None;
        for replicate in &mut self.replicates {
            if let Outcome::Crashed { log_tail, .. } | Outcome::TimedOut { log_tail, .. } =
                &mut replicate.outcome
            {
                log_tail.clear();
            }
        }
    }
}

/// A part or a line with `~` for this user's home folder, or `None` if it does not name that.
/// Going through JSON reaches every field, those that are added later too.
pub fn hiding_home<T: Serialize + DeserializeOwned>(whole: &T) -> serde_json::Result<Option<T>> {
    let mut json = serde_json::to_value(whole)?;
    let has_changed = hide_in(&mut json);
    has_changed.then(|| T::deserialize(json)).transpose()
}

fn hide_in(json: &mut Value) -> bool {
    let mut has_changed = false;
    match json {
        Value::String(text) => {
            let hidden = without_home(text);
            has_changed = hidden != *text;
            *text = hidden;
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| has_changed |= hide_in(item)),
        Value::Object(fields) => {
            for (name, field) in fields {
                let is_id = name == "case" && field.is_string();
                if !is_id && !IDENTIFYING_FIELDS.contains(&name.as_str()) {
                    has_changed |= hide_in(field);
                }
            }
        }
        _ => {}
    }
    has_changed
}

fn abbreviate(text: &str, home: &str) -> String {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
    let (mut hidden, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(home) {
        let (before, after) = (&text[..start], &text[start + home.len()..]);
        let is_longer_name = after.trim_start_matches('.').starts_with(is_in_name);
        // As `/root` is in `/proc/self/root`, and is not in `-I/root`.
        let is_within_path = before.ends_with(is_in_name)
            && (before.trim_end_matches(is_in_name)).ends_with(['/', '\\', '.']);
        if !is_longer_name && !is_within_path {
            hidden.extend([&text[copied..start], "~"]);
            copied = start + home.len();
        }
    }
    hidden + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_home_folder_itself_becomes_a_tilde() {
        for (text, hidden) in [
            ("/home/kim", "~"),
            ("saved in /home/kim/.cache/a.", "saved in ~/.cache/a."),
            ("no room in /home/kim.", "no room in ~."),
            ("/home/kim/a:/home/kim/b", "~/a:~/b"),
            ("cc -I/home/kim/x", "cc -I~/x"),
            ("\x1b[1m/home/kim/a.cu", "\x1b[1m~/a.cu"),
            ("/home/kimi /home/kim.old", "/home/kimi /home/kim.old"),
            ("/backup/home/kim/a", "/backup/home/kim/a"),
        ] {
            assert_eq!(abbreviate(text, "/home/kim"), hidden);
        }
    }
}
