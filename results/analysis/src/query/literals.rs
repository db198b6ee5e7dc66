//! Numbers such as `1e6`, which polars reads only if they have a decimal point.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Value, visit_expressions_mut};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserOptions};

/// The query with a point in each such number. `None` if it has none, or does not parse, which
/// polars will explain.
pub(super) fn with_decimal_points(sql: &str) -> Option<String> {
    let options = ParserOptions::new().with_trailing_commas(true);
    let parser = Parser::new(&GenericDialect).with_options(options);
    let mut statements = parser.try_with_sql(sql).ok()?.parse_statements().ok()?;
    let mut has_changed = false;
    let _ = visit_expressions_mut(&mut statements, |expression| {
        if let Expr::Value(literal) = expression
            && let Value::Number(digits, _) = &mut literal.value
            && let Some(exponent) = digits.find(['e', 'E']).filter(|_| !digits.contains('.'))
        {
            digits.insert_str(exponent, ".0");
            has_changed = true;
        }
        ControlFlow::<()>::Continue(())
    });
    let texts = statements.iter().map(ToString::to_string);
    has_changed.then(|| texts.collect::<Vec<_>>().join("; "))
}
