//! A plain CSV with a row for each point, as a person or `benchlab export` saves it.

mod columns;
mod convention;
mod distinct;
mod rows;

use anyhow::{Context, Result};

use super::Format;
use crate::findings::Findings;
use crate::source::Source;
use crate::table::Table;

pub(super) const FORMAT: Format = Format {
    name: "csv",
    recognises: |source| Table::find(&source.text, "value", columns::is_header).is_some(),
    read,
};

fn read(source: &Source, findings: &mut Findings) -> Result<()> {
    let table =
        Table::find(&source.text, "value", columns::is_header).context("it has no header")?;
    for title in &table.titles {
        findings.leave("lines above the header", title);
    }
    let mut rows = rows::Rows::new(columns::Columns::new(&table, findings)?);
    table.for_each_row(|line, cells| rows.read(line, cells, findings))?;
    rows.finish(table.separator, findings)
}
