//! Results dated in the future that version 0.1 stored, read in their place in the one order.
//!
//! That version left such a result at its date, and wrote `arrived` on those that came after it.

use jiff::{SignedDuration, Timestamp};

use crate::history::{Action, History, Mark, Source, horizon};

/// Moves each such result to just before the newest of those that came after it.
pub(super) fn convert_sources(pieces: &mut [History]) {
    let horizon = horizon();
    let is_future = |source: &Source| source.time() > Some(horizon);
    let followers = (pieces.iter().flat_map(|piece| &piece.sources))
        .filter(|source| source.arrived > Some(horizon.as_microsecond()) && !is_future(source));
    let arrived = followers.clone().filter_map(|source| source.arrived).max();
    let newest = followers.filter_map(Source::time).max();
    let before = |date: Timestamp| date.checked_sub(SignedDuration::from_micros(1)).ok();
    let Some((arrived, place)) = arrived.zip(newest.and_then(before)) else {
        return;
    };
    for source in pieces.iter_mut().flat_map(|piece| &mut piece.sources) {
        if is_future(source) && source.clock.is_none() && source.age() < arrived {
            source.move_to(place);
        }
    }
}

/// Ends each retirement at the last result that it covered, or it would cover the next year's too.
pub(super) fn convert_retirements(marks: &mut [Mark], sources: &[Source]) {
    let horizon = Some(horizon());
    for mark in marks {
        let Action::Retire { cases } = &mut mark.action else {
            continue;
        };
        for case in cases.iter_mut().filter(|case| case.last.time > horizon) {
            let covered = sources.iter().rfind(|source| {
                [source.time(), source.position.time].contains(&case.last.time)
                    || (source.arrived.is_some() && source.arrived <= case.arrived)
            });
            case.last = covered.map_or(case.last, |source| source.position);
        }
    }
}
