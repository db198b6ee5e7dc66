//! What a CUDA file declares, as far as that shows without a compiler.

use benchlab_engine::kernel::Source;

use super::tokens::{Language, is_name, words};

pub(super) struct Outline<'a> {
    /// Of the file, and then of its own headers.
    pub tokens: Vec<&'a str>,
}

/// A `__global__` function that has a body.
pub(super) struct Function<'a> {
    /// With its namespaces.
    pub name: String,
    pub template: Vec<&'a [&'a str]>,
    pub parameters: Vec<&'a [&'a str]>,
    pub body: &'a [&'a str],
}

impl<'a> Outline<'a> {
    pub(super) fn of(source: &'a Source) -> Self {
        let tokens = source.texts().flat_map(|text| words(text, Language::Cuda));
        Self {
            tokens: tokens.collect(),
        }
    }

    pub(super) fn kernels(&self) -> Vec<Function<'_>> {
        let (mut kernels, mut scopes, mut start) = (Vec::new(), Vec::<String>::new(), 0);
        for (index, &token) in self.tokens.iter().enumerate() {
            let head = &self.tokens[start..index];
            match token {
                "{" => {
                    let body = enclosed(&self.tokens[index..], "{", "}");
                    kernels.extend(Function::read(head, body, &scopes.concat()));
                    let name = after(head, "namespace").filter(|name| !name.is_empty());
                    scopes.push(name.map_or(String::new(), |name| name.concat() + "::"));
                }
                "}" => drop(scopes.pop()),
                _ if token == ";" || token.starts_with('#') => {}
                _ => continue,
            }
            start = index + 1;
        }
        kernels
    }

    pub(super) fn has_dynamic_shared_memory(&self) -> bool {
        self.shared_declarations()
            .any(|tokens| tokens.contains(&"extern"))
    }

    pub(super) fn shared_declarations(&self) -> impl Iterator<Item = &[&'a str]> {
        let statements = self.tokens.split(|token| matches!(*token, ";" | "{" | "}"));
        statements.filter(|tokens| tokens.contains(&"__shared__"))
    }

    /// Names in capitals that give a size in shared memory and that the file does not declare,
    /// and so must be axes. Any other unknown name is more likely a mistake.
    pub(super) fn missing_defines(&self) -> Vec<&'a str> {
        let sizes = self
            .shared_declarations()
            .filter_map(|tokens| after(tokens, "["));
        let is_missing = |name: &&str| {
            let declares = |around: &[&str]| match *around {
                [before, own, next] if own == *name => {
                    next == "=" || (is_name(before) && before != "return")
                }
                _ => false,
            };
            is_name(name)
                && !name.contains(|letter: char| letter.is_lowercase())
                && self.macro_value(name).is_none()
                && !self.tokens.windows(3).any(declares)
        };
        let mut names: Vec<_> = sizes.flatten().copied().filter(is_missing).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The tokens that a macro, a constant or a type's alias stands for.
    pub(super) fn meaning(&self, name: &str) -> Option<Vec<&'a str>> {
        let mut statements = self.tokens.split(|token| *token == ";");
        let declared = |tokens: &[&'a str]| match after(tokens, "typedef") {
            Some([meaning @ .., alias]) if *alias == name => Some(meaning.to_vec()),
            _ => Some(after(tokens, name)?.strip_prefix(&["="])?.to_vec()),
        };
        self.macro_value(name)
            .or_else(|| statements.find_map(declared))
    }

    /// The declaration of each field of a struct, or of several that share a type.
    pub(super) fn fields(&self, name: &str) -> Option<Vec<&[&'a str]>> {
        let mut threes = self.tokens.windows(3);
        let start = threes.position(|tokens| tokens == ["struct", name, "{"])?;
        Some(items(enclosed(&self.tokens[start + 2..], "{", "}"), ";"))
    }

    fn macro_value(&self, name: &str) -> Option<Vec<&'a str>> {
        self.tokens.iter().find_map(|token| {
            let directive = words(token.strip_prefix('#')?, Language::Cuda);
            matches!(directive[..], ["define", own, ..] if own == name)
                .then(|| directive[2..].to_vec())
        })
    }
}

impl<'a> Function<'a> {
    fn read(head: &'a [&'a str], body: &'a [&'a str], scope: &str) -> Option<Self> {
        let mut rest = after(head, "__global__")?;
        let (name, parameters) = loop {
            let open = rest.iter().position(|token| *token == "(")?;
            let (name, inside) = (*rest[..open].last()?, enclosed(&rest[open..], "(", ")"));
            // An attribute, such as `__launch_bounds__(256)`.
            if !(name.starts_with("__") && name.ends_with("__")) {
                break (name, inside);
            }
            rest = &rest[open + 1 + inside.len()..];
        };
        let template = after(head, "template").map(|tokens| enclosed(tokens, "<", ">"));
        is_name(name).then(|| Self {
            name: format!("{scope}{name}"),
            template: items(template.unwrap_or_default(), ","),
            parameters: items(parameters, ","),
            body,
        })
    }
}

pub(super) fn after<'t, 'a>(tokens: &'t [&'a str], wanted: &str) -> Option<&'t [&'a str]> {
    Some(&tokens[tokens.iter().position(|token| *token == wanted)? + 1..])
}

/// What lies between the bracket that `tokens` opens with and its partner.
pub(super) fn enclosed<'t, 'a>(tokens: &'t [&'a str], open: &str, close: &str) -> &'t [&'a str] {
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        depth += i32::from(*token == open) - i32::from(*token == close);
        depth == 0
    });
    tokens
        .get(1..end.unwrap_or(tokens.len()))
        .unwrap_or_default()
}

fn items<'t, 'a>(tokens: &'t [&'a str], separator: &str) -> Vec<&'t [&'a str]> {
    let mut depth = 0;
    let pieces = tokens.split(|token| {
        depth += i32::from(matches!(*token, "(" | "<")) - i32::from(matches!(*token, ")" | ">"));
        depth == 0 && *token == separator
    });
    pieces
        .filter(|piece| !matches!(piece, [] | ["void"]))
        .collect()
}
