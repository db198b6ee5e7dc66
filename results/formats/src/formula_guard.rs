//! The quote that keeps a spreadsheet from running a CSV cell as a formula.

/// Takes off the quote that keeps a cell from being a formula.
pub fn without_formula_guard(cell: &str) -> &str {
    match cell.strip_prefix('\'') {
        Some(text) if needs_guard(text) => text,
        _ => cell,
    }
}

pub fn guarded(text: &str) -> String {
    let guard = if needs_guard(text) { "'" } else { "" };
    format!("{guard}{text}")
}

/// Text that already looks guarded is guarded again, so that it comes back unchanged.
fn needs_guard(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r'])
        || text
            .trim_start()
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_guarded_and_come_back() {
        for (text, cell) in [
            ("=1+1", "'=1+1"),
            ("-O2", "'-O2"),
            (" @sum", "' @sum"),
            ("'=quoted", "''=quoted"),
            ("'plain'", "'plain'"),
            ("a=b", "a=b"),
        ] {
            assert_eq!(guarded(text), cell);
            assert_eq!(without_formula_guard(cell), text);
        }
    }
}
