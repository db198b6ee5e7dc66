//! The words and marks of WGSL or CUDA source, without its comments.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    Wgsl,
    Cuda,
}

/// Each token with its offset. A string is one token, and so is a preprocessor directive.
pub(super) fn tokens(text: &str, language: Language) -> impl Iterator<Item = (usize, &str)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        loop {
            let rest = text[end..].trim_start();
            let start = text.len() - rest.len();
            let comment = comment_length(rest, language);
            end = start + comment.or_else(|| token_length(rest))?;
            if comment.is_none() {
                return Some((start, &text[start..end]));
            }
        }
    })
}

pub(super) fn words(text: &str, language: Language) -> Vec<&str> {
    tokens(text, language).map(|(_, token)| token).collect()
}

pub(super) fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

fn comment_length(text: &str, language: Language) -> Option<usize> {
    if text.starts_with("//") {
        return Some(text.find('\n').unwrap_or(text.len()));
    }
    text.strip_prefix("/*")?;
    let (mut depth, mut end) = (1, 2);
    while depth > 0 && end < text.len() {
        match text.as_bytes()[end..] {
            [b'*', b'/', ..] => (depth, end) = (depth - 1, end + 2),
            [b'/', b'*', ..] if language == Language::Wgsl => (depth, end) = (depth + 1, end + 2),
            _ => end += 1,
        }
    }
    Some(end)
}

fn token_length(text: &str) -> Option<usize> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let unescaped = |wanted: char| {
        let mut is_escaped = false;
        text.char_indices().skip(1).find_map(|(index, letter)| {
            let ends = !is_escaped && (letter == wanted || letter == '\n');
            is_escaped = (letter == '\\' && !is_escaped) || (letter == '\r' && is_escaped);
            ends.then_some(index)
        })
    };
    let length = match text.chars().next()? {
        '#' => {
            let line = &text[..unescaped('\n').unwrap_or(text.len())];
            // A block comment may run on past the line.
            line.split("//").next()?.find("/*").or(Some(line.len()))
        }
        quote @ ('"' | '\'') => unescaped(quote).map(|index| index + 1),
        first if is_in_word(first) => text.find(|letter| !is_in_word(letter)),
        mark => Some(mark.len_utf8()),
    };
    Some(length.unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_go_and_strings_and_directives_stay_whole() {
        let text = "a /* é /* */ b */ \"/*\\\"\" // c\n#define D 1 \\\r\n 2\n'\"' /* é";
        let rest = ["\"/*\\\"\"", "#define D 1 \\\r\n 2", "'\"'"];
        let with = |first: &[&'static str]| [first, &rest].concat();
        assert_eq!(words(text, Language::Wgsl), with(&["a"]));
        assert_eq!(words(text, Language::Cuda), with(&["a", "b", "*", "/"]));
    }
}
