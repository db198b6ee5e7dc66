//! The tree that divan prints.

use anyhow::{Context, Result, bail, ensure};
use benchlab_record::metric;
use benchlab_record::units::{self, Quantity};

use super::Format;
use crate::findings::{Findings, Subject};
use crate::reading::Reading;
use crate::repeats::Run;
use crate::source::Source;
use crate::spelling::{excerpt, unit::Unit};

pub(super) const FORMAT: Format = Format {
    name: "divan",
    recognises: |source| source.text.lines().any(is_heading),
    read,
};

/// Each level of the tree is indented by this many characters.
const INDENT: usize = 3;

/// A line cut at its last five separators, since those before them belong to the tree.
struct Row<'a> {
    /// The tree, the name and the fastest sample.
    start: &'a str,
    median: &'a str,
    mean: &'a str,
}

#[derive(Default)]
struct Tree {
    /// The column at which the current heading's own line starts, where the output was indented.
    margin: usize,
    /// The program, as the heading names it, and then the branches of the tree.
    path: Vec<String>,
    run: Run,
    /// The benchmark that counter and allocation rows belong to.
    subject: Option<Subject>,
    /// Such as `max alloc`, for the two rows after it.
    allocation: Option<String>,
    /// A benchmark that was started and has no figures yet.
    unfinished: Option<Subject>,
}

fn is_heading(line: &str) -> bool {
    Row::new(line).is_some_and(|row| row.start.ends_with("fastest") && row.median == "median")
}

fn read(source: &Source, findings: &mut Findings) -> Result<()> {
    let mut tree = None::<Tree>;
    for (index, line) in source.text.lines().enumerate() {
        if is_heading(line) {
            tree.map_or(Ok(()), |tree| tree.finish(findings))?;
            let margin = line
                .chars()
                .take_while(|&character| character == ' ')
                .count();
            // Two programs of one project may each have a benchmark of the same name.
            let program = line.split("fastest").next().unwrap_or_default();
            tree = Some(Tree {
                margin,
                path: vec![program.trim().to_owned()],
                ..Tree::default()
            });
        } else if let Some(tree) = &mut tree {
            tree.read_line(line, findings)
                .with_context(|| format!("line {}", index + 1))?;
        }
    }
    tree.map_or(Ok(()), |tree| tree.finish(findings))
}

impl Tree {
    fn read_line(&mut self, line: &str, findings: &mut Findings) -> Result<()> {
        let row = Row::new(line);
        let start = row.as_ref().map_or(line, |row| row.start);
        let rest = start.trim_start_matches(['│', ' ']);
        let Some(label) = rest.strip_prefix("├─ ").or(rest.strip_prefix("╰─ ")) else {
            return row.map_or(Ok(()), |row| self.read_figures(rest, &row));
        };
        self.give_up(findings);
        let column = start[..start.len() - rest.len()].chars().count();
        let depth = 1 + column.saturating_sub(self.margin) / INDENT;
        ensure!(
            depth <= self.path.len(),
            "a branch of the tree is missing above this line"
        );
        self.path.truncate(depth);
        (self.subject, self.allocation) = (None, None);
        let ignored = label.trim_end().strip_suffix("(ignored)");
        let name = match (&row, ignored) {
            (_, Some(name)) => name,
            (Some(row), _) if row.median.is_empty() => label,
            // The number and the unit of the fastest sample follow the name.
            (Some(_), _) => label.rsplitn(3, ' ').last().unwrap_or(label),
            // Whatever the benchmark printed follows the padding.
            (None, _) => label.split("  ").next().unwrap_or(label),
        };
        self.path.push(name.trim().to_owned());
        let subject = || Subject::named(self.path.join("/").trim_start_matches('/'));
        match row {
            _ if ignored.is_some() => findings.skip(&subject()),
            Some(row) if row.median.is_empty() => {}
            Some(row) => self.add_time(subject(), &row)?,
            None => self.unfinished = Some(subject()),
        }
        Ok(())
    }

    fn add_time(&mut self, subject: Subject, row: &Row) -> Result<()> {
        let time = |text| match quantity(text)? {
            Quantity { value, unit } if unit == units::NANOSECONDS => Ok(value),
            _ => bail!("`{}` is not a time", excerpt(text)),
        };
        let reading = Reading::new(metric::LATENCY, &Unit::new("ns"), time(row.median)?);
        self.run
            .add(&subject, reading.with_mean(Some(time(row.mean)?)));
        self.subject = Some(subject);
        Ok(())
    }

    /// A row without a name: a counter, allocations, or times that the benchmark's output displaced.
    fn read_figures(&mut self, first: &str, row: &Row) -> Result<()> {
        if let Some(subject) = self.unfinished.take() {
            return self.add_time(subject, row);
        }
        if row.median.is_empty() {
            self.allocation = first.strip_suffix(':').map(|kind| kind.replace(' ', "-"));
            return Ok(());
        }
        // A counter over a time of zero is infinite.
        let (Some(subject), Ok(Quantity { value, unit })) = (&self.subject, quantity(row.median))
        else {
            return Ok(());
        };
        let reading = match &self.allocation {
            Some(kind) if unit.is_empty() => {
                Reading::new(&format!("{kind}.count"), &Unit::cost(), value)
            }
            Some(kind) => Reading::new(&format!("{kind}.size"), &Unit::new(&unit), value),
            None => counter(value, &unit)
                .with_context(|| format!("`{}` is not a counter", excerpt(row.median)))?,
        };
        self.run.add(subject, reading);
        Ok(())
    }

    fn finish(mut self, findings: &mut Findings) -> Result<()> {
        self.give_up(findings);
        self.run.finish(findings)
    }

    fn give_up(&mut self, findings: &mut Findings) {
        if let Some(subject) = self.unfinished.take() {
            findings.add_failure(&subject, "it started and gave no times");
        }
    }
}

impl<'a> Row<'a> {
    fn new(line: &'a str) -> Option<Self> {
        let cells: Vec<_> = line.rsplitn(6, '│').collect();
        let &[_, _, mean, median, _, start] = cells.as_slice() else {
            return None;
        };
        // Five bars with nothing before them are a deep tree, and not columns.
        (!start.is_empty()).then(|| Self {
            start: start.trim_end(),
            median: median.trim(),
            mean: mean.trim(),
        })
    }
}

fn quantity(text: &str) -> Result<Quantity> {
    // Divan writes minutes as `m`.
    let minutes = text
        .strip_suffix(" m")
        .map(|number| format!("{number} min"));
    Quantity::parse(minutes.as_deref().unwrap_or(text)).map_err(anyhow::Error::msg)
}

fn counter(value: f64, unit: &str) -> Option<Reading> {
    let unit = Unit::new(unit);
    let (name, stored) = match unit.name.as_str() {
        "bytes/s" => ("bandwidth", "bytes/s"),
        "item/s" => (metric::THROUGHPUT, "items/s"),
        "char/s" => ("throughput.characters", "characters/s"),
        "Hz" => ("throughput.cycles", "Hz"),
        _ => return None,
    };
    Some(Reading::new(name, &Unit::new(stored), value * unit.scale))
}
