//! Where an import's results go in the history. Each gets its place once, when it is stored.
//!
//! A result's place is its date, so old results can be filled in behind today's. A result that is
//! known to be new goes after all that the store holds, whatever its date says.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use benchlab_record::Part;
use jiff::{SignedDuration, Timestamp};

use super::Offer;
use crate::history::{Source, horizon};

const TICK: SignedDuration = SignedDuration::from_micros(1);

/// The places of the results that cannot go by their dates, by date and, for a record, by host.
pub(super) struct Placement(BTreeMap<(Timestamp, Option<String>), Timestamp>);

impl Placement {
    /// `are_new` is the user's word that all the offers have just been measured.
    pub(super) fn new(stored: &[Source], offers: &[Offer], are_new: bool) -> Self {
        let (now, horizon) = (Timestamp::now(), horizon());
        let end = stored
            .iter()
            .filter_map(|source| source.position.time)
            .max();
        let dates = stored.iter().filter_map(Source::time);
        let newest_date = dates.filter(|date| *date <= now).max();
        let must_move = |date: Timestamp, is_new: bool| {
            let is_new = is_new || are_new || Some(date) >= newest_date;
            date > horizon || (is_new && Some(date) < end)
        };
        let lone_runs = lone_runs(offers);
        let stored_runs: HashMap<_, _> = (stored.iter())
            .filter_map(|source| Some((source.part.as_ref()?, source.position.time?)))
            .map(|(part, place)| ((&part.host, &part.run), place))
            .collect();

        let (mut places, mut moved) = (BTreeMap::new(), BTreeSet::new());
        for offer in offers {
            match offer {
                Offer::Record(part) => {
                    let (host, date) = (&part.header.host.name, date_of(part));
                    let is_new = lone_runs[host].is_some() && is_latest_of_host(part, stored, now);
                    // Placed anew, a resumed run would hide those made since it began.
                    if let Some(place) = stored_runs.get(&(host, &part.header.run.id)) {
                        places.insert((date, Some(host.clone())), *place);
                    } else if must_move(date, is_new) {
                        moved.insert((date, Some(host.clone())));
                    }
                }
                Offer::Points(imported) => {
                    let dates = imported.timelines().into_iter().flatten();
                    let dates =
                        dates.filter(|date| must_move(*date, Some(*date) == imported.clock));
                    moved.extend(dates.map(|date| (date, None)));
                }
            }
        }
        let mut place = end.unwrap_or(Timestamp::UNIX_EPOCH);
        if moved.last().is_some_and(|(date, _)| *date > horizon) {
            place = place.max(last_before_future(offers, horizon));
        }
        for key in moved {
            place = place.saturating_add(TICK).unwrap_or(place);
            places.insert(key, place);
        }
        Self(places)
    }

    pub(super) fn apply(&self, sources: &mut [Source]) {
        for source in sources {
            let host = source.part.as_ref().map(|part| part.host.clone());
            let key = source.position.time.map(|date| (date, host));
            if let Some(place) = key.and_then(|key| self.0.get(&key)) {
                source.move_to(*place);
            }
        }
    }
}

fn date_of(part: &Part) -> Timestamp {
    part.header.sorts_at.unwrap_or(part.header.run.time)
}

/// The latest real date that comes before a future one, in an earlier offer or the same series.
fn last_before_future(offers: &[Offer], horizon: Timestamp) -> Timestamp {
    let (mut found, mut latest) = (Timestamp::MIN, Timestamp::MIN);
    for offer in offers {
        let timelines = match offer {
            Offer::Record(part) => vec![vec![date_of(part)]],
            Offer::Points(imported) => imported.timelines(),
        };
        let before_offer = latest;
        for dates in timelines {
            let mut previous = before_offer;
            for date in dates {
                if date > horizon {
                    found = found.max(previous);
                } else {
                    previous = previous.max(date);
                }
            }
            latest = latest.max(previous);
        }
    }
    found
}

/// Each host's run among the offers, or `None` for a host that has several.
fn lone_runs(offers: &[Offer]) -> HashMap<&String, Option<&String>> {
    let mut runs = HashMap::new();
    for offer in offers {
        if let Offer::Record(part) = offer {
            let run = Some(&part.header.run.id);
            let known = runs.entry(&part.header.host.name).or_insert(run);
            if *known != run {
                *known = None;
            }
        }
    }
    runs
}

/// Hosts' clocks need not agree, so this compares only replicates' times, which are the host's own.
fn is_latest_of_host(part: &Part, stored: &[Source], now: Timestamp) -> bool {
    let starts = part.replicates.iter().map(|replicate| replicate.started);
    let began = starts.min().unwrap_or(part.header.run.time);
    let host = &part.header.host.name;
    let later = began.as_microsecond()..=now.as_microsecond();
    !stored.iter().any(|source| {
        source.part.as_ref().is_some_and(|part| part.host == *host)
            && later.contains(&source.position.added)
    })
}
