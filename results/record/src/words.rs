//! The words of a name, for the rules that read meaning from one.

/// Split at everything but letters and digits.
pub fn words(name: &str) -> impl Iterator<Item = &str> {
    let words = name.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty())
}

/// Whether `list`, in which spaces separate the words, has this one in any case.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|own| own.eq_ignore_ascii_case(word))
}
