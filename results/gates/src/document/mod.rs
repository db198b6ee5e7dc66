//! Headings, lines and tables, written once and shown in a terminal or as Markdown.

mod grid;

use std::path::PathBuf;

use console::{Alignment, Style, measure_text_width, pad_str};

use crate::text;

/// The width that terminal output is laid out for.
pub const WIDTH: usize = 100;

/// Longer than the lab's own messages with their remedies. A vendor's can run to pages.
const LONGEST_ERROR: usize = 400;
/// Enough for a compiler to point at a line of a user's kernel.
const DIAGNOSTIC_LINES: usize = 12;

/// Holds plain text only; escaping happens when it is rendered.
#[derive(Clone, Debug, Default)]
pub struct Document {
    blocks: Vec<Block>,
}

#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
    /// What a grid shows in brackets with the text, such as its interval.
    aside: String,
}

/// Emphasis only: the words must carry the meaning without it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Faint,
    Strong,
    Good,
    Warning,
    Bad,
}

#[derive(Clone, Debug)]
enum Block {
    Heading(String),
    Line(Cell),
    Item(Cell, String),
    /// An item's label and subject, an error, and the most lines that it may have and stay whole.
    Error(Cell, String, String, usize),
    Verbatim(String),
    /// The header, then the rows.
    Grid(Vec<Vec<Cell>>),
    /// The header, the rows, and the column that may take a line of its own.
    Table(Vec<String>, Vec<Vec<Cell>>, Option<usize>),
    Gap,
}

impl Document {
    pub fn heading(&mut self, text: impl Into<String>) {
        self.blocks
            .extend([Block::Gap, Block::Heading(text.into())]);
    }

    pub fn line(&mut self, line: impl Into<Cell>) {
        self.blocks.push(Block::Line(line.into()));
    }

    /// A paragraph whose lines break between sentences, where they are short enough.
    pub fn sentences(&mut self, sentences: impl IntoIterator<Item = String>, tone: Tone) {
        let mut lines: Vec<String> = Vec::new();
        for sentence in sentences {
            match lines.last_mut() {
                Some(line) if measure_text_width(line) + measure_text_width(&sentence) < WIDTH => {
                    *line += &format!(" {sentence}");
                }
                _ => lines.push(sentence),
            }
        }
        lines
            .into_iter()
            .for_each(|line| self.line(Cell::new(line, tone)));
    }

    /// An entry of a list: a short label, then text that wraps.
    pub fn item(&mut self, label: impl Into<Cell>, text: impl Into<String>) {
        self.blocks.push(Block::Item(label.into(), text.into()));
    }

    /// An item that ends with an error, whose further lines follow as they are.
    pub fn error(&mut self, label: Cell, subject: impl Into<String>, error: impl Into<String>) {
        let block = Block::Error(label, subject.into(), error.into(), DIAGNOSTIC_LINES);
        self.blocks.push(block);
    }

    /// As [`Self::error`], where the further lines are a process's log.
    pub fn crash(&mut self, label: Cell, subject: impl Into<String>, error: impl Into<String>) {
        self.blocks
            .push(Block::Error(label, subject.into(), error.into(), 1));
    }

    /// Cuts each long error to its start and the path at which `save` has put all of it. An error
    /// that could not be saved stays whole.
    pub fn move_errors_to_logs(&mut self, save: impl Fn(&str) -> Option<PathBuf>) {
        for block in &mut self.blocks {
            if let Block::Error(_, _, error, most) = block
                && (error.trim_end().lines().count() > *most
                    || error.lines().any(|line| line.len() > LONGEST_ERROR))
                && let Some(log) = save(error)
            {
                let first = error.lines().next().unwrap_or_default();
                *error = format!("{}\nlog: {}", abridged(first), log.display());
            }
        }
    }

    /// A command or a log, which keeps its line breaks and never wraps.
    pub fn verbatim(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Verbatim(text.into()));
    }

    /// Adds nothing if there are no rows.
    pub fn table(&mut self, header: &[impl AsRef<str>], rows: Vec<Vec<Cell>>) {
        self.push_table(header, rows, None);
    }

    /// Where a terminal is too narrow, each row breaks after the `long` column.
    pub fn wide_table(&mut self, header: &[impl AsRef<str>], long: usize, rows: Vec<Vec<Cell>>) {
        self.push_table(header, rows, Some(long));
    }

    /// A table whose rows begin with their names, and whose cells may have asides.
    pub fn grid(&mut self, header: Vec<Cell>, mut rows: Vec<Vec<Cell>>) {
        if !rows.is_empty() {
            rows.insert(0, header);
            self.blocks.extend([Block::Grid(rows), Block::Gap]);
        }
    }

    fn push_table(
        &mut self,
        header: &[impl AsRef<str>],
        rows: Vec<Vec<Cell>>,
        long: Option<usize>,
    ) {
        if !rows.is_empty() {
            let header = header.iter().map(|name| name.as_ref().to_owned());
            self.blocks
                .extend([Block::Table(header.collect(), rows, long), Block::Gap]);
        }
    }

    pub fn gap(&mut self) {
        self.blocks.push(Block::Gap);
    }

    pub fn append(&mut self, more: Self) {
        self.blocks.extend(more.blocks);
    }

    /// Coloured only where standard output is a terminal that wants colour.
    pub fn terminal(&self) -> String {
        let mut lines = Vec::new();
        for block in &self.blocks {
            match block {
                Block::Heading(heading) => lines.extend(wrapped(heading, Tone::Strong)),
                Block::Line(line) => lines.extend(wrapped(&line.text, line.tone)),
                Block::Item(label, text) => lines.extend(item(label, text)),
                Block::Error(label, subject, error, _) => {
                    let (first, log) = error.split_once('\n').unwrap_or((error, ""));
                    lines.extend(item(label, &format!("{subject}: {first}")));
                    lines.extend(indented(log));
                }
                Block::Verbatim(text) => lines.extend(indented(text)),
                Block::Grid(rows) => lines.extend(grid::lines(rows)),
                Block::Table(header, rows, long) => lines.extend(aligned(header, rows, *long)),
                Block::Gap => gap(&mut lines),
            }
        }
        lines.join("\n")
    }

    pub fn markdown(&self) -> String {
        let mut lines = Vec::new();
        let item =
            |label: &Cell, text: &str| format!("- {} {}", label.marked(), text::markdown(text));
        for block in &self.blocks {
            let paragraph = match block {
                Block::Item(label, text) => {
                    lines.push(item(label, text));
                    continue;
                }
                Block::Error(label, subject, error, _) => {
                    let (first, log) = error.split_once('\n').unwrap_or((error, ""));
                    lines.push(item(label, &format!("{subject}: {first}")));
                    if log.trim().is_empty() {
                        continue;
                    }
                    fenced(log)
                }
                Block::Heading(heading) => vec![format!("### {}", text::markdown(heading))],
                Block::Line(line) => vec![line.marked()],
                Block::Verbatim(text) => fenced(text),
                Block::Grid(rows) => piped(&rows[0], &rows[1..]),
                Block::Table(header, rows, _) => {
                    let header: Vec<_> = header.iter().map(Cell::from).collect();
                    piped(&header, rows)
                }
                Block::Gap => Vec::new(),
            };
            gap(&mut lines);
            lines.extend(paragraph);
            gap(&mut lines);
        }
        lines.join("\n")
    }
}

impl Cell {
    pub fn new(text: impl Into<String>, tone: Tone) -> Self {
        Self {
            text: text.into(),
            tone,
            aside: String::new(),
        }
    }

    pub fn with_aside(self, aside: impl Into<String>) -> Self {
        Self {
            aside: aside.into(),
            ..self
        }
    }

    pub fn width(&self) -> usize {
        measure_text_width(&text::printable(&self.text))
    }

    fn bracketed(&self) -> String {
        match self.aside.as_str() {
            "" => String::new(),
            aside => format!("({aside})"),
        }
    }

    fn painted(&self) -> String {
        self.tone.paint(&text::printable(&self.text))
    }

    fn marked(&self) -> String {
        let text = text::markdown(format!("{} {}", self.text, self.bracketed()).trim());
        match self.tone {
            Tone::Strong | Tone::Bad if !text.is_empty() => format!("**{text}**"),
            _ => text,
        }
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::new(text, Tone::Plain)
    }
}

impl Tone {
    fn paint(self, text: &str) -> String {
        let style = match self {
            _ if text.is_empty() => return String::new(),
            Self::Plain => return text.to_owned(),
            Self::Faint => Style::new().dim(),
            Self::Strong => Style::new().bold(),
            Self::Good => Style::new().green(),
            Self::Warning => Style::new().yellow(),
            Self::Bad => Style::new().red().bold(),
        };
        style.apply_to(text).to_string()
    }
}

fn gap(lines: &mut Vec<String>) {
    if lines.last().is_some_and(|last| !last.is_empty()) {
        lines.push(String::new());
    }
}

/// A long line loses its middle, because a vendor puts the cause at the end, and we the remedy.
fn abridged(line: &str) -> String {
    if line.len() <= LONGEST_ERROR {
        return line.to_owned();
    }
    let start = &line[..line.floor_char_boundary(WIDTH / 2)];
    let end = &line[line.floor_char_boundary(line.len() - 2 * WIDTH)..];
    let end = end.split_once(' ').map_or(end, |(_, words)| words);
    format!("{start} … {end}")
}

fn fenced(text: &str) -> Vec<String> {
    // Longer than any run of backticks inside, so that the text cannot close it.
    let fence = "`".repeat(3 + text.matches('`').count());
    let mut lines = vec![fence.clone()];
    lines.extend(text.lines().map(text::printable));
    lines.push(fence);
    lines
}

fn piped(header: &[Cell], rows: &[Vec<Cell>]) -> Vec<String> {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let row = |cells: &[Cell]| line(cells.iter().map(Cell::marked).collect());
    let mut lines = vec![row(header), line(vec!["---".to_owned(); header.len()])];
    lines.extend(rows.iter().map(|cells| row(cells)));
    lines
}

fn item(label: &Cell, text: &str) -> Vec<String> {
    let lead = format!("  {} ", label.painted());
    let indent = measure_text_width(&lead).min(WIDTH / 4);
    let mut body = wrap(text, WIDTH - indent, measure_text_width(&lead) - indent);
    let mut lines = vec![lead + &body.remove(0)];
    lines.extend(body.iter().map(|line| " ".repeat(indent) + line));
    lines
}

fn indented(text: &str) -> impl Iterator<Item = String> {
    text.lines()
        .map(|line| format!("    {}", text::printable(line)))
}

fn wrapped(text: &str, tone: Tone) -> Vec<String> {
    wrap(text, WIDTH, 0)
        .iter()
        .map(|line| tone.paint(line))
        .collect()
}

/// Breaks at spaces only, so that a name or a path can still be copied. Never empty.
fn wrap(text: &str, width: usize, mut taken: usize) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), String::new());
    for word in text::printable(text).split(' ') {
        let length = measure_text_width(word);
        if !line.is_empty() && taken + length > width {
            lines.push(std::mem::take(&mut line));
            taken = 0;
        }
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(word);
        taken += length + 1;
    }
    lines.push(line);
    lines
}

fn aligned(header: &[String], rows: &[Vec<Cell>], long: Option<usize>) -> Vec<String> {
    let header: Vec<_> = header
        .iter()
        .map(|name| Cell::new(name, Tone::Faint))
        .collect();
    let all = || std::iter::once(&header).chain(rows);
    let widest = |column| {
        all()
            .filter_map(|row| row.get(column))
            .map(Cell::width)
            .max()
    };
    let widths: Vec<usize> = (0..header.len()).filter_map(widest).collect();
    let line = |cells: &[Cell], widths: &[usize]| {
        let pad = |(cell, &width): (&Cell, _)| {
            pad_str(&cell.painted(), width, Alignment::Left, None).into_owned()
        };
        let cells: Vec<_> = cells.iter().zip(widths).map(pad).collect();
        cells.join("  ").trim_end().to_owned()
    };
    let span = |widths: &[usize]| widths.iter().map(|width| width + 2).sum::<usize>();
    let Some(long) = long.filter(|_| span(&widths) > WIDTH + 2) else {
        return all().map(|row| line(row, &widths)).collect();
    };
    let indent = " ".repeat(span(&widths[..long]) + 2);
    let broken = |row: &Vec<Cell>| {
        let (first, second) = row.split_at(long + 1);
        [
            line(first, &widths),
            indent.clone() + &line(second, &widths[long + 1..]),
        ]
    };
    all().flat_map(broken).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_names_cannot_leave_their_cell() {
        let mut document = Document::default();
        document.table(&["name", "n"], vec![vec!["a|b\n\x1b".into(), "1".into()]]);
        document.verbatim("```\n# x");
        let markdown = document.markdown();
        assert!(markdown.contains("| a\\|b \u{fffd} | 1 |"), "{markdown}");
        assert!(markdown.contains("``````\n```\n# x\n``````"), "{markdown}");
        assert!(document.terminal().contains("a|b \u{fffd}  1"));
    }

    #[test]
    fn a_long_error_keeps_its_start_and_its_cause() {
        let mut document = Document::default();
        let error = format!("it failed: {}the opset is too new", "frame µ ".repeat(200));
        document.error("fail".into(), "case", &error);
        document.move_errors_to_logs(|whole| (whole == error).then(|| "error.log".into()));
        let text = document
            .terminal()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        assert!(text.starts_with("fail case: it failed:") && text.len() < LONGEST_ERROR);
        assert!(
            text.ends_with("the opset is too new log: error.log"),
            "{text}"
        );
    }

    #[test]
    fn items_wrap_within_the_width() {
        let mut document = Document::default();
        document.item("label", "word ".repeat(60));
        let text = document.terminal();
        assert!(text.lines().count() > 2);
        assert!(text.lines().all(|line| line.trim_end().len() <= WIDTH));
    }
}
