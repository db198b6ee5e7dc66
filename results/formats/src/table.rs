//! Delimited text as spreadsheets save it: any separator, and lines above the header.

use anyhow::{Context, Result, ensure};
use csv::{ReaderBuilder, StringRecord};

use super::spelling;

/// The header must be among this many first lines.
const LINES_SEARCHED: usize = 100;
/// A longer line is no header, and need not be parsed to find that out.
const LONGEST_HEADER: usize = 64 << 10;

pub(crate) struct Table<'a> {
    /// Trimmed, in lower case.
    pub header: Vec<String>,
    /// As written, since the case of a unit matters.
    pub headings: Vec<String>,
    pub separator: u8,
    /// Lines above the header that are not empty.
    pub titles: Vec<&'a str>,
    header_line: usize,
    body: &'a str,
}

impl<'a> Table<'a> {
    /// Only lines that hold `word` are tried as the header, since making a parser is slow.
    pub(crate) fn find(
        text: &'a str,
        word: &str,
        is_header: impl Fn(&[String]) -> bool,
    ) -> Option<Self> {
        let (mut end, mut titles) = (0, Vec::new());
        for (index, line) in text.split_inclusive('\n').take(LINES_SEARCHED).enumerate() {
            end += line.len();
            let is_candidate = line.len() <= LONGEST_HEADER && line.to_lowercase().contains(word);
            let separators = b",;\t"
                .iter()
                .filter(|separator| is_candidate && line.as_bytes().contains(separator));
            for &separator in separators {
                let cells = reader(line, separator)
                    .into_records()
                    .next()
                    .and_then(Result::ok);
                let headings: Vec<_> = cells
                    .iter()
                    .flatten()
                    .map(|cell| spelling::name(unquoted(cell)).into_owned())
                    .collect();
                let header: Vec<_> = headings.iter().map(|cell| cell.to_lowercase()).collect();
                if is_header(&header) {
                    return Some(Self {
                        header,
                        headings,
                        separator,
                        titles,
                        header_line: index + 1,
                        body: &text[end..],
                    });
                }
            }
            if line.contains(char::is_alphanumeric) && !line.starts_with("sep=") {
                titles.push(line.trim_end_matches([',', ';', '\t', '\n']));
            }
        }
        None
    }

    /// Calls `visit` with each row that is not empty and its line number, which errors also get.
    pub(crate) fn for_each_row(
        &self,
        mut visit: impl FnMut(usize, &StringRecord) -> Result<()>,
    ) -> Result<()> {
        let mut reader = reader(self.body, self.separator);
        let mut cells = StringRecord::new();
        while reader.read_record(&mut cells)? {
            let content = cells.as_slice();
            if content.trim_start().is_empty() || content.starts_with("```") {
                continue;
            }
            // A record's position is that of the empty lines before it.
            let empty_lines = self
                .text_from(&cells)
                .bytes()
                .take_while(|&byte| byte == b'\n')
                .count();
            let line = cells
                .position()
                .map_or(0, |position| position.line() as usize);
            let line = self.header_line + line + empty_lines;
            if content.contains('\n') {
                let start = self.body.len() - self.text_from(&cells).len();
                let written = &self.body[start..reader.position().byte() as usize];
                ensure!(
                    written.matches('"').count().is_multiple_of(2),
                    "line {line}: a quote is opened and never closed"
                );
            }
            visit(line, &cells).with_context(|| format!("line {line}"))?;
        }
        Ok(())
    }

    /// Up to the last heading.
    pub(crate) fn width(&self) -> usize {
        self.header
            .iter()
            .rposition(|name| !name.is_empty())
            .map_or(0, |last| last + 1)
    }

    pub(crate) fn line_starts_with(&self, cells: &StringRecord, first: char) -> bool {
        self.text_from(cells).trim_start().starts_with(first)
    }

    fn text_from(&self, cells: &StringRecord) -> &str {
        let start = cells
            .position()
            .map_or(0, |position| position.byte() as usize);
        self.body.get(start..).unwrap_or_default()
    }
}

/// After `, ` a quote no longer opens the field, and reaches us as text.
pub(crate) fn unquoted(cell: &str) -> &str {
    let inside = cell
        .strip_prefix(" \"")
        .and_then(|cell| cell.strip_suffix('"'));
    inside.unwrap_or(cell)
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    (ReaderBuilder::new().has_headers(false).flexible(true))
        .delimiter(separator)
        .from_reader(text.as_bytes())
}
