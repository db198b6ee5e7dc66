//! Lays out a table of named rows for a terminal, giving up no figure to keep within the width.

use std::ops::Range;

use console::{Alignment, pad_str};

use super::{Cell, Tone, WIDTH};

const GAP: usize = 2;

/// The first row is the header, and each row's first cell is its name. Asides stand beside their
/// cells if there is room, and otherwise beneath them.
pub(super) fn lines(rows: &[Vec<Cell>]) -> Vec<String> {
    let columns = 1..rows[0].len();
    let beside = with_asides(rows);
    if name_width(rows) + span(&widths(&beside, columns.clone())) <= WIDTH {
        return aligned(&beside, columns);
    }
    let beneath: Vec<_> = rows.iter().flat_map(|row| over_asides(row)).collect();
    let (mut lines, mut start) = (Vec::new(), 1);
    while start < columns.end {
        let fits = |end: &usize| span(&widths(&beneath, start..*end)) <= WIDTH;
        let end = (start + 1..=columns.end).take_while(fits).last();
        let end = end.unwrap_or(start + 1);
        lines.extend((start > 1).then(String::new));
        lines.extend(aligned(&beneath, start..end));
        start = end;
    }
    lines
}

/// Padded, so that a column's asides start under one another.
fn with_asides(rows: &[Vec<Cell>]) -> Vec<Vec<Cell>> {
    let widest = |column: usize| {
        let cells = rows[1..].iter().map(|row| &row[column]);
        let widths = cells.filter(|cell| !cell.aside.is_empty()).map(Cell::width);
        widths.max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows[0].len()).map(widest).collect();
    let join = |(cell, &width): (&Cell, &usize)| {
        if cell.aside.is_empty() {
            return cell.clone();
        }
        let width = if cell.tone == Tone::Faint { 0 } else { width };
        let text = pad_str(&cell.text, width, Alignment::Left, None);
        Cell::new(format!("{text} {}", cell.bracketed()), cell.tone)
    };
    let joined = |row: &Vec<Cell>| row.iter().zip(&widths).map(join).collect();
    rows.iter().map(joined).collect()
}

fn over_asides(row: &[Cell]) -> Vec<Vec<Cell>> {
    let asides = row
        .iter()
        .map(|cell| Cell::new(cell.bracketed(), Tone::Faint));
    vec![row.to_vec(), asides.collect()]
}

/// A name too long for the room that the columns leave takes a line of its own.
fn aligned(rows: &[Vec<Cell>], columns: Range<usize>) -> Vec<String> {
    let widths = widths(rows, columns.clone());
    let room = WIDTH.saturating_sub(span(&widths));
    let names = rows.iter().filter(|row| has_figures(row));
    let fitting = names
        .map(|row| row[0].width())
        .filter(|width| *width <= room);
    let name_width = fitting.max().unwrap_or(0);
    let pad = |text: String, width| pad_str(&text, width, Alignment::Left, None).into_owned();
    let mut lines = Vec::new();
    for row in rows {
        let mut name = row[0].painted();
        if row[0].width() > name_width {
            lines.push(std::mem::take(&mut name));
        }
        let mut line = pad(name, name_width);
        for (cell, &width) in row[columns.clone()].iter().zip(&widths) {
            line += &" ".repeat(GAP);
            line += &pad(cell.painted(), width);
        }
        lines.push(line.trim_end().to_owned());
    }
    lines.retain(|line| !line.is_empty());
    lines
}

/// A row with no figures is a heading, which may run over the columns.
fn has_figures(row: &[Cell]) -> bool {
    row[1..].iter().any(|cell| !cell.text.is_empty())
}

fn name_width(rows: &[Vec<Cell>]) -> usize {
    let named = rows.iter().filter(|row| has_figures(row));
    named.map(|row| row[0].width()).max().unwrap_or(0)
}

fn widths(rows: &[Vec<Cell>], columns: Range<usize>) -> Vec<usize> {
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).max();
    columns.filter_map(widest).collect()
}

fn span(widths: &[usize]) -> usize {
    widths.iter().map(|width| width + GAP).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn laid_out(name: &str, columns: usize) -> Vec<String> {
        let row = |name: &str, cell: Cell| [vec![name.into()], vec![cell; columns]].concat();
        let value = Cell::from("11.9 µs").with_aside("10.8–13.2");
        lines(&[row("case", "engine".into()), row(name, value)])
    }

    #[test]
    fn asides_move_beneath_and_long_names_above_as_room_runs_out() {
        assert_eq!(
            laid_out("a", 1),
            ["case  engine", "a     11.9 µs (10.8–13.2)"]
        );
        let beneath = laid_out("a", 6);
        assert!(beneath[1].starts_with("a     11.9 µs      11.9 µs"));
        assert!(beneath[2].starts_with("      (10.8–13.2)  (10.8–13.2)"));
        let name = "n".repeat(40);
        assert_eq!(laid_out(&name, 7)[1], name);
    }

    #[test]
    fn every_figure_is_shown_within_the_width() {
        for columns in 1..20 {
            let lines = laid_out(&"n".repeat(40), columns);
            assert!(lines.iter().all(|line| line.chars().count() <= WIDTH));
            for figure in ["engine", "11.9 µs", "(10.8–13.2)"] {
                assert_eq!(lines.concat().matches(figure).count(), columns);
            }
        }
    }
}
