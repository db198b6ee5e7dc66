//! CSV in which no text can become a spreadsheet's formula.

use anyhow::Result;
use benchlab_formats::formula_guard::guarded;
use csv::{QuoteStyle, WriterBuilder};
use polars::prelude::{Column, DataFrame, DataType};

pub(super) fn write(frame: &DataFrame) -> Result<Vec<u8>> {
    // Where the separator is a semicolon, a spreadsheet would split unquoted text at one.
    let mut writer = WriterBuilder::new()
        .quote_style(QuoteStyle::NonNumeric)
        .from_writer(Vec::new());
    writer.write_record(frame.get_column_names().iter().map(|name| guarded(name)))?;
    let as_text =
        |column: &Column| Ok((column.dtype().is_string(), column.cast(&DataType::String)?));
    let columns = frame
        .columns()
        .iter()
        .map(as_text)
        .collect::<Result<Vec<_>>>()?;
    let mut cells = Vec::new();
    for (was_text, column) in &columns {
        cells.push((*was_text, column.str()?.iter()));
    }
    for _ in 0..frame.height() {
        for (was_text, column) in &mut cells {
            match column.next().flatten().unwrap_or_default() {
                text if *was_text => writer.write_field(guarded(text))?,
                number => writer.write_field(number)?,
            }
        }
        writer.write_record(None::<&str>)?;
    }
    Ok(writer.into_inner()?)
}
