//! One replicate of a mix: its models all together, and then each alone.

use std::collections::BTreeMap;
use std::time::Duration;

use benchlab_measure::mix::{Arrivals, Traffic};
use benchlab_measure::supervisor::{Interrupt, Interrupted};
use benchlab_record::statistics::samples_for_percentile;
use benchlab_record::{Direction, Evidence, Finding, FindingResult, Measurement, Outcome};

use super::names::{HIGHEST_RATE, RATE_UNIT, SLOWDOWN};
use super::{Stretch, Tally, Target, search};

/// A search tries no rate so low that enough replies for a p99 would take longer than this.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(60);
const HIGHEST_SOUGHT_RATE: f64 = 1e7;

pub struct Round<'a> {
    models: &'a [(&'a Target, Traffic)],
    duration: Duration,
    seed: u64,
    interrupt: &'a Interrupt,
    faults: BTreeMap<usize, Outcome>,
}

/// By the place of each model that was driven and is still sound.
type Tallies = BTreeMap<usize, Tally>;

impl<'a> Round<'a> {
    pub fn new(
        models: &'a [(&'a Target, Traffic)],
        duration: Duration,
        seed: u64,
        interrupt: &'a Interrupt,
    ) -> Self {
        Self {
            models,
            duration,
            seed,
            interrupt,
            faults: BTreeMap::new(),
        }
    }

    /// An outcome for each model. One that fails drops out, and the others go on.
    pub fn measure(mut self) -> Result<Vec<Outcome>, Interrupted> {
        let is_search = self
            .models
            .iter()
            .any(|(_, traffic)| traffic.sought_p99.is_some());
        let found = match is_search {
            true => self.search()?,
            false => Some((
                1.0,
                self.drive(self.duration, |_, traffic| Some(traffic))?.0,
            )),
        };
        let (factor, together) = found.unwrap_or_default();
        let has_company = together.len() > 1;
        let mut outcomes = BTreeMap::new();
        for (place, tally) in together {
            let (target, traffic) = self.models[place];
            let traffic = Traffic {
                arrivals: traffic.arrivals.scaled(factor),
                sought_p99: None,
                ..traffic
            };
            let mut evidence = Evidence {
                worst_error: target.worst_error(),
                ..Evidence::default()
            };
            evidence.details.extend(
                target
                    .reply_shape()
                    .map(|shape| (super::names::REPLY.into(), shape)),
            );
            let median = tally.median();
            let mut measurements = tally.into_measurements(&mut evidence);
            if let Some(rate) = traffic.arrivals.rate().filter(|_| is_search) {
                measurements.push(Measurement::new(
                    HIGHEST_RATE,
                    RATE_UNIT,
                    Direction::HigherIsBetter,
                    vec![rate],
                ));
            }
            if !has_company {
                evidence
                    .absent
                    .insert(SLOWDOWN.into(), "no other model ran".into());
            } else if let Some(alone) = self
                .drive(self.duration, |other, _| {
                    (other == place).then_some(traffic)
                })?
                .0
                .get(&place)
            {
                evidence.merge(&Evidence {
                    findings: vec![alone.finding()],
                    ..Evidence::default()
                });
                // A ratio rises when the model gets faster alone, which is no regression.
                measurements.push(Measurement::new(
                    SLOWDOWN,
                    "x",
                    Direction::Neither,
                    vec![median / alone.median()],
                ));
            }
            outcomes.insert(
                place,
                Outcome::Measured {
                    measurements,
                    evidence: evidence.into(),
                },
            );
        }
        outcomes.append(&mut self.faults);
        Ok((0..self.models.len())
            .map(|place| outcomes.remove(&place).unwrap_or_else(no_rate_holds))
            .collect())
    }

    /// Scales all rates by one factor, so that the mix keeps its proportions.
    fn search(&mut self) -> Result<Option<(f64, Tallies)>, Interrupted> {
        // Models that cannot answer at all drop out first, so that their rates bound nothing.
        let closed = |_, traffic| {
            Some(Traffic {
                arrivals: Arrivals::Closed,
                sought_p99: None,
                ..traffic
            })
        };
        let (sound, _) = self.drive(self.duration / 10, closed)?;
        let rates = sound
            .keys()
            .filter_map(|&place| self.models[place].1.arrivals.rate());
        let Some(lowest) = rates.clone().reduce(f64::min) else {
            return Ok(None);
        };
        let enough = samples_for_percentile(0.99) as f64;
        let longest = LONGEST_ATTEMPT.max(self.duration).as_secs_f64();
        let factors =
            enough / longest / lowest..=HIGHEST_SOUGHT_RATE / rates.fold(lowest, f64::max);
        search::highest(factors, |factor| {
            let duration = self
                .duration
                .max(Duration::from_secs_f64(enough / (lowest * factor)));
            let scaled = |_, traffic: Traffic| {
                Some(Traffic {
                    arrivals: traffic.arrivals.scaled(factor),
                    ..traffic
                })
            };
            let (tallies, is_whole) = self.drive(duration, scaled)?;
            let holds = is_whole && !tallies.is_empty() && tallies.values().all(keeps_up);
            Ok(holds.then_some(tallies))
        })
    }

    fn drive(
        &mut self,
        duration: Duration,
        traffic_of: impl Fn(usize, Traffic) -> Option<Traffic>,
    ) -> Result<(Tallies, bool), Interrupted> {
        let sound = self
            .models
            .iter()
            .enumerate()
            .filter(|(place, _)| !self.faults.contains_key(place));
        let (places, models): (Vec<_>, Vec<_>) = sound
            .filter_map(|(place, &(target, traffic))| {
                Some((place, (target, traffic_of(place, traffic)?)))
            })
            .unzip();
        let (driven, is_whole) = Stretch {
            duration,
            seed: self.seed,
            interrupt: self.interrupt,
        }
        .drive(&models);
        self.interrupt.check()?;
        let mut tallies = Tallies::new();
        for (place, mut tally) in places.into_iter().zip(driven) {
            let silence = (is_whole && tally.latency.is_empty()).then(|| no_reply(&tally));
            match tally.fault.take().or(silence) {
                Some(fault) => drop(self.faults.insert(place, fault)),
                None => drop(tallies.insert(place, tally)),
            }
        }
        Ok((tallies, is_whole))
    }
}

/// A queue that grows all through a short stretch can stay under a generous p99, but not for long.
fn keeps_up(tally: &Tally) -> bool {
    let overrun = tally.elapsed.saturating_sub(tally.last_due);
    let usual = Duration::from_nanos(tally.latency.min()) * 10;
    tally.errors == 0 && overrun <= usual.max(tally.last_due / 20)
}

fn no_reply(tally: &Tally) -> Outcome {
    match tally.errors {
        0 => Outcome::Skipped {
            reason: "the stretch ended before a request was sent; raise `duration`".into(),
        },
        _ => Outcome::Crashed {
            reason: tally.finding().detail,
            log_tail: String::new(),
        },
    }
}

fn no_rate_holds() -> Outcome {
    let finding = Finding {
        name: "keeps-p99".into(),
        result: FindingResult::Broken,
        detail: "even at the lowest rate, some model of the mix missed its `p99` or gave errors"
            .into(),
    };
    let evidence = Evidence {
        findings: vec![finding],
        ..Evidence::default()
    };
    Outcome::Measured {
        measurements: Vec::new(),
        evidence: evidence.into(),
    }
}
