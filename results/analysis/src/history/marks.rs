//! The marks in force, filed so that asking about one series costs the same however many there are.

use std::collections::{HashMap, HashSet};

use super::{
    AcceptedLevel, Action, History, Mark, RetiredCase, Selector, Series, SeriesKey, Source,
};

type ByName<T> = HashMap<String, Vec<T>>;

/// Each number is a place in `list`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Marks {
    list: Vec<Mark>,
    /// Under the names that later joins gave them.
    levels: ByName<(AcceptedLevel, usize)>,
    retired: ByName<(RetiredCase, usize)>,
    /// By run.
    set_aside: ByName<(Selector, usize)>,
    joins_from: ByName<usize>,
    joins_to: ByName<usize>,
}

impl History {
    /// Those that no other mark has undone, in the order given.
    pub fn marks_in_force(mut marks: Vec<Mark>) -> Vec<Mark> {
        let undone = |mark: &Mark| match &mark.action {
            Action::Undo { mark } => Some(mark.clone()),
            _ => None,
        };
        let undone: HashSet<_> = marks.iter().filter_map(undone).collect();
        if !undone.is_empty() {
            marks.retain(|mark| {
                !matches!(mark.action, Action::Undo { .. }) && !undone.contains(&mark.id())
            });
        }
        marks
    }

    /// Files the marks in force, oldest first, and gives what they join its new name.
    pub(crate) fn apply_marks(&mut self, list: Vec<Mark>) {
        let mut marks = Marks::default();
        let mut by_name = ByName::new();
        for (place, Mark { action, .. }) in list.iter().enumerate() {
            match action {
                Action::Accept { levels } => {
                    for level in levels {
                        under(&mut marks.levels, &level.benchmark).push((level.clone(), place));
                    }
                }
                Action::SetAside { run, selector } => {
                    under(&mut marks.set_aside, run).push((selector.clone(), place));
                }
                Action::Retire { cases } => {
                    for case in cases {
                        under(&mut marks.retired, &case.benchmark).push((case.clone(), place));
                    }
                }
                Action::Join { from, to, .. } => {
                    under(&mut marks.joins_from, from).push(place);
                    under(&mut marks.joins_to, to).push(place);
                    for series in self.series.drain(..) {
                        under(&mut by_name, &series.key.benchmark).push(series);
                    }
                    join(action, (from, to), &mut by_name, &mut marks.levels);
                }
                Action::Undo { .. } => {}
            }
        }
        self.marks = Marks { list, ..marks };
        if !self.marks.joins_from.is_empty() {
            self.series.extend(by_name.into_values().flatten());
            put_in_order(&mut self.series);
            for failure in &mut self.failures {
                (failure.benchmark, failure.host) =
                    self.marks.joined_name(&failure.benchmark, &failure.host);
            }
        }
    }

    /// Drops the points and failures of runs that were set aside.
    pub(super) fn drop_set_aside(&mut self) {
        let selectors = &self.marks.set_aside;
        if selectors.is_empty() {
            return;
        }
        let sources = self.sources.iter();
        let by_source: Vec<_> = sources.map(|source| of(selectors, &source.run())).collect();
        let selectors = |source: u32| by_source[source as usize].iter().map(|(one, _)| one);
        for Series { key, points } in &mut self.series {
            points.retain(|point| !selectors(point.source).any(|selector| selector.admits(key)));
        }
        self.failures.retain(|failure| {
            !selectors(failure.source)
                .any(|selector| selector.admits_id(&failure.benchmark, &failure.host))
        });
    }
}

impl Marks {
    /// Each accepted level of a series, earliest first, and the mark that says so.
    pub(crate) fn accepted(&self, key: &SeriesKey) -> Vec<(&AcceptedLevel, &Mark)> {
        let levels = of(&self.levels, &key.benchmark).iter();
        let mut found: Vec<_> = levels.filter(|(level, _)| key.has(level)).collect();
        found.sort_by_key(|(level, place)| (level.at, *place));
        let marked = found.into_iter();
        marked
            .map(|(level, place)| (level, &self.list[*place]))
            .collect()
    }

    pub(crate) fn retirements(
        &self,
        benchmark: &str,
        host: &str,
    ) -> impl Iterator<Item = (&RetiredCase, &Mark)> {
        let cases = of(&self.retired, benchmark).iter();
        cases
            .filter(move |(case, _)| case.host == host)
            .map(|(case, place)| (case, &self.list[*place]))
    }

    /// Whether a case whose newest result is from `newest` has been retired since.
    pub(crate) fn is_retired(&self, benchmark: &str, host: &str, newest: &Source) -> bool {
        self.retirements(benchmark, host)
            .any(|(case, _)| newest.position <= case.last)
    }

    /// The mark that set aside a series' point in a run.
    pub(crate) fn set_aside(&self, run: &str, key: &SeriesKey) -> Option<&Mark> {
        let mut marks = of(&self.set_aside, run).iter();
        let (_, place) = marks.find(|(selector, _)| selector.admits(key))?;
        Some(&self.list[*place])
    }

    pub(crate) fn is_wholly_set_aside(&self, source: &Source) -> bool {
        let is_whole = |(selector, _): &(Selector, _)| *selector == Selector::default();
        !self.set_aside.is_empty() && of(&self.set_aside, &source.run()).iter().any(is_whole)
    }

    pub(crate) fn joins_to(&self, benchmark: &str) -> impl Iterator<Item = &Mark> {
        let places = of(&self.joins_to, benchmark).iter();
        places.map(|place| &self.list[*place])
    }

    /// The benchmark and the host under which the history files what is measured under these.
    pub(crate) fn joined_name(&self, benchmark: &str, host: &str) -> (String, String) {
        let (mut benchmark, mut host) = (benchmark.to_owned(), host.to_owned());
        let mut next = 0;
        while let Some(&place) = (of(&self.joins_from, &benchmark).iter()).find(|at| **at >= next) {
            self.list[place].action.rename(&mut benchmark, &mut host);
            next = place + 1;
        }
        (benchmark, host)
    }
}

/// Moves series, and the levels accepted for them so far, to their new name.
fn join(
    action: &Action,
    (from, to): (&str, &str),
    series: &mut ByName<Series>,
    levels: &mut ByName<(AcceptedLevel, usize)>,
) {
    let moved: Vec<_> = under(levels, from)
        .extract_if(.., |(level, _)| {
            action.rename(&mut level.benchmark, &mut level.host)
        })
        .collect();
    let levels = under(levels, to);
    levels.extend(moved);
    let moved: Vec<_> = under(series, from)
        .extract_if(.., |Series { key, .. }| {
            action.rename(&mut key.benchmark, &mut key.host)
        })
        .collect();
    let series = under(series, to);
    for old in moved {
        let Some(new) = series.iter_mut().find(|new| continues(&old.key, &new.key)) else {
            series.push(old);
            continue;
        };
        for (level, _) in levels.iter_mut().filter(|(level, _)| old.key.has(level)) {
            level.variant = level.variant.as_ref().map(|_| new.key.variant());
        }
        new.points.extend(old.points);
        super::merge::put_in_order(&mut new.points);
    }
    put_in_order(series);
}

/// An imported series knows no device or method, so it may continue on any.
fn continues(old: &SeriesKey, new: &SeriesKey) -> bool {
    let named_alike = (&old.benchmark, &old.metric, &old.host, &old.unit)
        == (&new.benchmark, &new.metric, &new.host, &new.unit);
    named_alike && (old.case.is_none() || old.identity() == new.identity())
}

fn put_in_order(series: &mut [Series]) {
    series.sort_by(|a, b| a.key.identity().cmp(&b.key.identity()));
}

fn under<'a, T>(lists: &'a mut ByName<T>, name: &str) -> &'a mut Vec<T> {
    lists.entry(name.to_owned()).or_default()
}

fn of<'a, T>(lists: &'a ByName<T>, name: &str) -> &'a [T] {
    lists.get(name).map_or(&[], Vec::as_slice)
}
