//! Names, numbers, dates and units as people and tools spell them.

pub(super) mod date;
pub(super) mod direction;
pub(super) mod number;
pub(super) mod unit;

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// One spelling for names that look the same: composed accents, plain spaces and no padding.
pub(super) fn name(text: &str) -> Cow<'_, str> {
    let text = text.trim_matches(|character: char| character.is_whitespace() || character == '\0');
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    let plain = |character| match character {
        '\u{a0}' | '\u{202f}' => ' ',
        other => other,
    };
    Cow::Owned(text.nfc().map(plain).collect())
}

/// Full-width letters and digits, and unusual spaces, as their plain forms.
fn plain(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(text.nfkc().collect())
    }
}

/// The start of a text, for an error message.
pub(super) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
