//! The standard `enable subgroups;`, which naga refuses although it implements the functions.

use super::tokens::{Language, tokens};

/// Spaces take its place, so that errors keep their lines and columns.
pub(super) fn without_subgroups(text: &str) -> String {
    let all: Vec<_> = tokens(text, Language::Wgsl).collect();
    let mut text = text.to_owned();
    for statement in all.split_inclusive(|(_, token)| *token == ";") {
        let [(_, "enable"), list @ .., (_, ";")] = statement else {
            continue;
        };
        let entries = list.split_inclusive(|(_, token)| *token == ",");
        let is_subgroups =
            |entry: &&[_]| matches!(entry, [(_, "subgroups")] | [(_, "subgroups"), (_, ",")]);
        let (unwanted, kept): (Vec<_>, Vec<_>) = entries.partition(is_subgroups);
        let blanked = match (&unwanted[..], &kept[..]) {
            ([_, ..], []) => statement.to_vec(),
            _ => unwanted.concat(),
        };
        for (start, token) in blanked {
            text.replace_range(start..start + token.len(), &" ".repeat(token.len()));
        }
    }
    text
}
