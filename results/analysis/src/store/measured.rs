//! Adding the parts of a run, and reading them back whole.

use anyhow::{Context as _, Result, bail};
use benchlab_record::{CaseSummary, Part, Run};
use jiff::Timestamp;
use rayon::prelude::*;

use super::{Depth, Store, name, points_file, samples_file};
use crate::history::{
    Context, Contexts, DRIVER, Failure, History, PartFacts, Point, Position, Series, SeriesKey,
    Source, short_hash,
};

impl Store {
    /// What the parts of a run that begins now take as their `sorts_at`, so that no clock can put
    /// them before a result that is already here. Judging reports a store that cannot be read.
    pub fn place_for(&self, run: &Run) -> Option<Timestamp> {
        let mut sources = self.sources().ok()?;
        sources.retain(|source| source.part.as_ref().is_none_or(|part| part.run != run.id));
        let last = sources.last()?.position.time?;
        let next = Timestamp::from_microsecond(last.as_microsecond() + 1).ok();
        next.filter(|next| *next > run.time)
    }

    /// For a part that has just been measured. Once this returns, no crash can lose it.
    pub fn append(&self, part: &Part) -> Result<()> {
        let hidden = benchlab_record::privacy::hiding_home(part)?;
        let part = hidden.as_ref().unwrap_or(part);
        // The points go last: readers find a part through them, so it appears whole or not at all.
        self.add_points(&self.add_samples(part)?)
    }

    /// Returns the points, which are still to be added.
    pub(super) fn add_samples(&self, part: &Part) -> Result<History> {
        let path = self.write(name::SAMPLES, samples_file::encode_part(part)?)?;
        Ok(history_of(part, &path))
    }

    /// The parts of one run, oldest first; none if the store has no such run.
    pub fn parts(&self, run: &str) -> Result<Vec<Part>> {
        let mut sources = self.sources()?;
        sources.retain(|source| source.part.as_ref().is_some_and(|part| part.run == run));
        sources.par_iter().map(|source| self.part(source)).collect()
    }

    /// The whole part behind a measured source, raw samples included.
    pub(crate) fn part(&self, source: &Source) -> Result<Part> {
        let path = source.samples.as_deref().unwrap_or_default();
        self.part_if_kept(source)?
            .with_context(|| format!("cannot read {}: it is missing", self.locate(path)))
    }

    /// `None` if its file has been removed to save space.
    pub(crate) fn part_if_kept(&self, source: &Source) -> Result<Option<Part>> {
        let path = source.samples.as_deref().unwrap_or_default();
        let part = self
            .read(path)
            .and_then(|bytes| bytes.as_deref().map(samples_file::decode_part).transpose());
        match part.with_context(|| format!("cannot read {}", self.locate(path)))? {
            Some(None) => bail!("run {} was imported, and has no record", source.run()),
            None => Ok(None),
            Some(Some(mut part)) => {
                // The file holds the record as it was imported, and the source holds its place.
                let date = part.header.run.time;
                part.header.sorts_at = source.position.time.filter(|place| *place != date);
                Ok(Some(part))
            }
        }
    }

    pub(super) fn add_points(&self, history: &History) -> Result<()> {
        self.write(name::POINTS, points_file::encode(history, &[])?)?;
        // The points are safe either way, and the next writer tries again.
        let _ = self.compact_if_crowded();
        Ok(())
    }

    /// Every part and imported moment, oldest first.
    pub fn sources(&self) -> Result<Vec<Source>> {
        Ok(self.read_points(Depth::Sources)?.sources)
    }
}

/// What a part adds to the history. `samples` names the file that holds the part itself.
pub(super) fn history_of(part: &Part, samples: &str) -> History {
    let header = &part.header;
    let mut contexts = Contexts::default();
    let mut host = header.host.details.clone();
    host.extend(
        header
            .runner
            .iter()
            .map(|runner| ("benchlab".to_owned(), runner.version.clone())),
    );
    let source = Source {
        batch: batch_of(part),
        position: Position::of_part(part),
        clock: None,
        arrived: None,
        commit: header.run.project.commit.clone(),
        samples: Some(samples.to_owned()),
        part: Some(Box::new(PartFacts::new(part, contexts.place(host)))),
        imported: None,
    };
    let mut history = History {
        sources: vec![source],
        ..History::default()
    };
    for summary in part.summaries() {
        if summary.status.is_failure() {
            let reason = summary
                .reason
                .as_deref()
                .and_then(|reason| reason.lines().next());
            history.failures.push(Failure {
                source: 0,
                benchmark: summary.case.benchmark(),
                host: header.host.name.clone(),
                metric: None,
                status: summary.status,
                reason: reason.unwrap_or_default().to_owned(),
            });
        }
        for (metric, estimate) in summary
            .metrics
            .iter()
            .filter(|(_, estimate)| estimate.value.is_finite())
        {
            let (low, high) = estimate.interval.unwrap_or((f64::NAN, f64::NAN));
            let context = contexts.place(context_of(&summary));
            history.series.push(Series {
                key: SeriesKey::measured(
                    header,
                    summary.case,
                    metric,
                    &estimate.unit,
                    estimate.direction,
                ),
                points: vec![Point {
                    source: 0,
                    context,
                    value: estimate.value,
                    low,
                    high,
                }],
            });
        }
    }
    history.contexts = contexts.into_list();
    history
}

pub(super) fn batch_of(part: &Part) -> u64 {
    u64::from_str_radix(&short_hash(part), 16).expect("a short hash has 64 bits")
}

fn context_of(summary: &CaseSummary) -> Context {
    let case = summary.case;
    let mut context = summary.evidence.details.clone();
    context.extend(
        case.hashes
            .iter()
            .map(|(role, hash)| (format!("{role} hash"), hash.clone())),
    );
    let driver = case
        .device
        .as_ref()
        .and_then(|device| device.driver.clone());
    context.extend(driver.map(|driver| (DRIVER.to_owned(), driver)));
    context
}
