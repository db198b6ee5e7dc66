//! What an import took and what it left.

use benchlab_formats::{Failed, Left, Refused};
use serde::Serialize;

use crate::document::{Cell, Document, Tone};
use crate::text::count;

/// More failures than this are counted and not listed.
const FAILURES_LISTED: usize = 10;

#[derive(Debug, Serialize)]
pub struct Summary {
    pub files: Vec<Taken>,
    pub refused: Vec<Refused>,
    /// What the folders held besides results.
    pub left: Vec<Left>,
}

#[derive(Debug, Serialize)]
pub struct Taken {
    pub path: String,
    pub format: &'static str,
    /// Distinct names with a value.
    pub benchmarks: usize,
    pub points: usize,
    /// Rows without a value.
    pub blanks: usize,
    /// The points, failures and blanks that the store did not have.
    pub added: usize,
    /// Whether some points have neither a time nor an index.
    pub undated: bool,
    pub failures: Vec<Failed>,
    pub left: Vec<Left>,
    /// What the file left open, and what was assumed.
    pub guessed: Vec<Left>,
}

impl Summary {
    pub fn document(&self) -> Document {
        let mut document = Document::default();
        for file in &self.files {
            file.describe(&mut document);
        }
        document.gap();
        for Refused { path, reason } in &self.refused {
            document.item(Cell::new("refused", Tone::Bad), format!("{path}: {reason}"));
        }
        self.left
            .iter()
            .for_each(|left| list_left(left, &mut document));
        document.gap();
        let added: usize = self.files.iter().map(|file| file.added).sum();
        let known = self.files.iter().map(Taken::results).sum::<usize>() - added;
        let total = format!(
            "Added {} from {}",
            count(added, "result"),
            count(self.files.len(), "file")
        );
        let total = if known == 0 {
            format!("{total}.")
        } else {
            format!("{total}; the store already had {known}.")
        };
        document.line(Cell::new(total, Tone::Strong));
        if self.files.iter().any(|file| file.undated && file.added > 0) {
            document.line("Results without a date go in the order imported. One run of dated series is dated now, and a longer history goes before them; --time gives a date.");
        }
        document
    }
}

impl Taken {
    fn results(&self) -> usize {
        self.points + self.failures.len() + self.blanks
    }

    fn describe(&self, document: &mut Document) {
        let mut parts = vec![
            self.format.to_owned(),
            count(self.benchmarks, "benchmark"),
            count(self.points, "point"),
        ];
        if !self.failures.is_empty() {
            parts.push(count(self.failures.len(), "failure"));
        }
        match self.added {
            0 => parts.push("nothing new".to_owned()),
            added if added < self.results() => parts.push(format!("{added} new")),
            _ => {}
        }
        document.line(format!("{}: {}", self.path, parts.join(", ")));
        for Failed { benchmark, reason } in self.failures.iter().take(FAILURES_LISTED) {
            let reason = reason.lines().next().unwrap_or_default();
            document.item(
                Cell::new("failed", Tone::Bad),
                format!("{benchmark}: {reason}"),
            );
        }
        self.left.iter().for_each(|left| list_left(left, document));
        for guess in &self.guessed {
            document.item(Cell::new("guessed", Tone::Warning), guess.to_string());
        }
    }
}

fn list_left(left: &Left, document: &mut Document) {
    document.item(Cell::new("left", Tone::Warning), left.to_string());
}
