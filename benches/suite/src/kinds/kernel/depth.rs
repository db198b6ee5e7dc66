//! naga recurses once for each term of a sum and each `else if`, and an overflow ends the process.

use std::panic::resume_unwind;
use std::thread;

const LONGEST_CHAIN: usize = 4096;
/// Only reserved, until it is used. An unoptimised naga overflows 8 MiB within a thousand links.
const STACK_BYTES: usize = 512 << 20;

/// Errs on the high side, since it also counts in comments.
pub(super) fn ensure_shallow(text: &str) -> Result<(), String> {
    let too_long = |what| {
        Err(format!(
            "{what} than the limit of {LONGEST_CHAIN}; split it up"
        ))
    };
    if text.matches("else if").count() > LONGEST_CHAIN {
        return too_long("it has more of `else if`");
    }
    // Operators on the way to this place, and how many of them came before each open bracket.
    let (mut chain, mut outer, mut was_operator) = (0, Vec::new(), false);
    for letter in text.bytes() {
        let is_operator = b"+-*/%&|^".contains(&letter);
        match letter {
            b'(' | b'[' => outer.push(chain),
            b')' | b']' => chain = outer.pop().unwrap_or(0),
            b',' => chain = outer.last().copied().unwrap_or(0),
            b';' | b'{' | b'}' => (chain, outer) = (0, Vec::new()),
            _ => chain += usize::from(is_operator && !was_operator),
        }
        if chain > LONGEST_CHAIN {
            return too_long("an expression has more operators");
        }
        was_operator = is_operator;
    }
    Ok(())
}

pub(super) fn with_room<T: Send>(
    work: impl FnOnce() -> Result<T, String> + Send,
) -> Result<T, String> {
    thread::scope(|scope| {
        let roomy = thread::Builder::new().stack_size(STACK_BYTES);
        let running = roomy.spawn_scoped(scope, work);
        let running = running.map_err(|error| format!("cannot start a thread: {error}"))?;
        running.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use benchlab_engine::kernel::Source;

    use super::super::shader::Shader;
    use super::*;

    fn inspect(body: &str) -> Result<(), String> {
        let text = format!(
            "@group(0) @binding(0) var<storage, read_write> y: array<i32>;
             @compute @workgroup_size(1) fn k() {{ let a = y[0]; {body} }}"
        );
        let shader = Shader::new(Source::new("k.wgsl".into(), text));
        shader.inspect(&BTreeMap::new(), None).map(drop)
    }

    #[test]
    fn a_long_chain_is_translated_and_one_past_the_limit_is_refused() {
        for (start, link, end) in [
            ("y[0] = a", " + max(a, 1)", ";"),
            ("if a == 0 {}", " else if a == 1 {}", ""),
        ] {
            let chain = |links| inspect(&format!("{start}{}{end}", link.repeat(links)));
            assert_eq!(chain(1000), Ok(()));
            assert!(chain(100_000).unwrap_err().contains("the limit"));
        }
        let table = format!("y[0] = array({})[a];", "-1, ".repeat(2 * LONGEST_CHAIN));
        assert_eq!(ensure_shallow(&table), Ok(()));
    }
}
