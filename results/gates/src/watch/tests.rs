//! The history rule on made-up series, and on real noise with nothing changed.

use benchlab_record::skip;
use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::SeedableRng;

use statrs::distribution::{ContinuousCDF, Normal};

use super::*;
use crate::Verdict::{Fail, Improved, NoBaseline, Pass, Suspect};

/// Up to 1% either way, in no order.
fn noisy(level: f64, count: usize) -> Vec<f64> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(level.to_bits());
    (0..count)
        .map(|_| level * random.random_range(0.99..1.01))
        .collect()
}

fn after(history: &[f64], direction: Direction) -> Watch {
    let mut watch = Watch::new(
        Scale::fitting(history.iter().copied()),
        direction,
        0.02,
        Peers::ALONE,
    );
    verdicts(&mut watch, history);
    watch
}

fn steady() -> Watch {
    after(&noisy(100.0, 40), Direction::LowerIsBetter)
}

fn verdicts(watch: &mut Watch, values: &[f64]) -> Vec<Verdict> {
    verdicts_on(Code::SameOrUnknown, watch, values)
}

fn verdicts_on(code: Code, watch: &mut Watch, values: &[f64]) -> Vec<Verdict> {
    let verdict = |value: &f64| watch.observe(*value, code).verdict;
    values.iter().map(verdict).collect()
}

/// Normal noise of this size around 100, with this correlation from each run to the next.
fn correlated(
    random: &mut Xoshiro256PlusPlus,
    size: f64,
    correlation: f64,
    count: usize,
) -> Vec<f64> {
    let mut normal = || Normal::standard().inverse_cdf(random.random_range(1e-12..1.0));
    let mut noise = normal();
    let next = |_| {
        noise = correlation * noise + (1.0 - correlation * correlation).sqrt() * normal();
        100.0 * (size * noise).exp()
    };
    (0..count).map(next).collect()
}

fn peers(series: &[Vec<f64>]) -> Peers {
    let ratio = |values: &Vec<f64>| LagRatio::of(values.iter().copied());
    Peers::new(&series.iter().map(ratio).collect::<Vec<_>>())
}

fn among(peers: Peers) -> Watch {
    Watch::new(Scale::Logarithmic, Direction::LowerIsBetter, 0.02, peers)
}

#[test]
fn short_sequences_read_as_a_table() {
    for (values, expected) in [
        (&[101.0, 99.0][..], &[Pass, Pass][..]),
        (&[110.0, 100.0], &[Suspect, Pass]),
        (&[110.0, 110.0, 100.0], &[Suspect, Fail, Pass]),
        (&[200.0, 100.0], &[Fail, Pass]),
        (&[90.0, 100.0], &[Improved, Pass]),
    ] {
        assert_eq!(verdicts(&mut steady(), values), expected, "{values:?}");
    }
    let mut young = after(&[], Direction::LowerIsBetter);
    assert_eq!(verdicts(&mut young, &[1.0; 6])[4..], [NoBaseline, Pass]);
}

#[test]
fn a_regression_fails_until_it_is_accepted() {
    let mut watch = steady();
    assert!(
        verdicts(&mut watch, &noisy(105.0, 300))[1..]
            .iter()
            .all(|verdict| *verdict == Fail)
    );
    watch.accept();
    assert_eq!(
        verdicts(&mut watch, &[105.0, 115.0, 115.0]),
        [Pass, Suspect, Fail]
    );
}

#[test]
fn an_improvement_becomes_the_baseline() {
    let mut watch = steady();
    assert_eq!(verdicts(&mut watch, &noisy(80.0, 10))[9], Pass);
    assert_eq!(verdicts(&mut watch, &[90.0, 90.0]), [Suspect, Fail]);
}

#[test]
fn slow_drift_is_caught() {
    let drift: Vec<_> = noisy(100.0, 200)
        .iter()
        .zip(0..)
        .map(|(value, run)| value * 1.0005_f64.powi(run))
        .collect();
    let verdicts = verdicts(&mut after(&[], Direction::LowerIsBetter), &drift);
    assert!(verdicts[120..].iter().all(|verdict| *verdict == Fail));
}

#[test]
fn spikes_and_fixed_regressions_do_not_blind_it() {
    let mut watch = steady();
    for disturbance in [&[300.0][..], &[150.0; 8], &[300.0], &[150.0; 8]] {
        verdicts(&mut watch, disturbance);
        verdicts(&mut watch, &noisy(100.0, 8));
    }
    assert_eq!(verdicts(&mut watch, &[115.0, 115.0]), [Suspect, Fail]);
}

#[test]
fn regressions_on_new_code_are_never_learned_as_noise() {
    for rise in [
        &[200.0][..],
        &[115.0],
        &[105.0; 2],
        &[130.0; 3],
        &[300.0, 150.0],
    ] {
        let mut watch = steady();
        let first = verdicts_on(Code::Changed, &mut watch, rise);
        for _ in 0..10 {
            verdicts_on(Code::Changed, &mut watch, &noisy(100.0, 2));
            assert_eq!(
                verdicts_on(Code::Changed, &mut watch, rise),
                first,
                "{rise:?}"
            );
        }
    }
}

#[test]
fn a_spike_that_came_or_went_on_the_same_code_is_noise() {
    for (came, went) in [
        (Code::SameOrUnknown, Code::Changed),
        (Code::Changed, Code::SameOrUnknown),
    ] {
        let mut watch = steady();
        for _ in 0..3 {
            watch.observe(120.0, came);
            verdicts_on(went, &mut watch, &noisy(100.0, 4));
        }
        assert_eq!(watch.observe(120.0, Code::Changed).verdict, Pass);
    }
}

#[test]
fn a_collapse_fails_at_once_however_noisy_the_series() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    for (size, factor) in [(0.08, 3.0), (0.2, 10.0)] {
        let history = correlated(&mut random, size, 0.0, 20);
        let mut time = after(&history, Direction::LowerIsBetter);
        assert_eq!(verdicts(&mut time, &[100.0 * factor]), [Fail]);
        let mut rate = after(&history, Direction::HigherIsBetter);
        assert_eq!(verdicts(&mut rate, &[100.0 / factor]), [Fail]);
    }
    let mut stopped = Watch::new(Scale::Linear, Direction::HigherIsBetter, 0.02, Peers::ALONE);
    verdicts(&mut stopped, &correlated(&mut random, 0.08, 0.0, 20));
    assert_eq!(verdicts(&mut stopped, &[0.0]), [Fail]);
}

#[test]
fn correlation_is_measured_and_a_step_in_every_series_is_not_taken_for_it() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
    for (correlation, step) in [(0.0, 1.0), (0.4, 1.0), (0.7, 1.0), (0.0, 1.2)] {
        let one = |_| {
            let mut values = correlated(&mut random, 0.02, correlation, 40);
            values[25..].iter_mut().for_each(|value| *value *= step);
            values
        };
        let found = peers(&(0..200).map(one).collect::<Vec<_>>()).correlation;
        assert!(
            (found - correlation).abs() < 0.12,
            "{found} for {correlation}"
        );
    }
    assert_eq!(
        peers(&[vec![1.0], vec![5.0; 30], vec![0.0; 30]]).correlation,
        0.0
    );
}

#[test]
fn correlated_noise_seldom_fails_and_still_shows_a_regression() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(4);
    let one = |_| correlated(&mut random, 0.02, 0.7, 120);
    let series: Vec<_> = (0..200).map(one).collect();
    let peers = peers(&series);
    let (mut failed, mut caught) = ([false; 120], 0);
    for values in &series {
        for (failed, verdict) in failed.iter_mut().zip(verdicts(&mut among(peers), values)) {
            *failed |= verdict == Fail;
        }
        let slower = [&values[..20], &[1.15 * values[20], 1.15 * values[21]]].concat();
        caught += usize::from(verdicts(&mut among(peers), &slower)[21] == Fail);
    }
    let nights = failed[20..].iter().filter(|failed| **failed).count();
    assert!(
        nights <= 5 && caught >= 160,
        "{nights} nights, {caught} caught"
    );
}

#[test]
fn flipping_between_two_levels_is_learned() {
    let flip = |(value, run): (&f64, usize)| if run % 7 < 2 { value * 1.15 } else { *value };
    let values: Vec<_> = noisy(100.0, 200).iter().zip(0..).map(flip).collect();
    let mut watch = after(&values[..25], Direction::LowerIsBetter);
    assert!(
        verdicts(&mut watch, &values[25..])
            .iter()
            .all(|verdict| *verdict == Pass)
    );
    assert_eq!(verdicts(&mut watch, &[115.0; 8])[7], Fail);
}

#[test]
fn direction_zero_and_constants() {
    let mut rate = after(&noisy(100.0, 40), Direction::HigherIsBetter);
    assert_eq!(
        verdicts(&mut rate, &[110.0, 90.0, 90.0]),
        [Improved, Suspect, Fail]
    );
    let mut zero = after(&[0.0; 10], Direction::LowerIsBetter);
    assert_eq!(verdicts(&mut zero, &[0.0, 1.0]), [Pass, Fail]);
    let mut negative = after(&[-50.0; 10], Direction::LowerIsBetter);
    assert_eq!(
        verdicts(&mut negative, &[-49.5, -45.0, -45.0]),
        [Pass, Suspect, Fail]
    );
}

#[test]
fn measuring_again_decides_a_suspect() {
    for (again, expected) in [(100.5, Pass), (110.0, Fail)] {
        let mut watch = steady();
        assert!(watch.observe(110.0, Code::SameOrUnknown).is_fresh_alarm());
        assert_eq!(watch.confirm(&[again]).unwrap().verdict, expected);
    }
}

/// Each series draws its nights, and its second measurements, from a real stretch with no step.
#[test]
fn five_hundred_unchanged_series_fail_at_most_one_night_in_twenty() {
    const SERIES: usize = 500;
    const NIGHTS: usize = 400;
    const WARM_UP: usize = 10;
    let Some(path) = skip::shared("changepoints/injected.csv") else {
        return;
    };
    let labels = std::fs::read(path.with_file_name("injected_labels.json")).unwrap();
    let labels: serde_json::Value = serde_json::from_slice(&labels).unwrap();
    let mut stretches = std::collections::BTreeMap::<String, Vec<f64>>::new();
    for row in csv::Reader::from_path(path).unwrap().into_deserialize() {
        let (name, _, value): (String, usize, f64) = row.unwrap();
        if labels[&name]["injected"].as_array().unwrap().is_empty() {
            stretches.entry(name).or_default().push(value);
        }
    }
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut failed = [false; WARM_UP + NIGHTS];
    for stretch in stretches.values().cycle().take(SERIES) {
        let mut draw = || stretch[random.random_range(0..stretch.len())];
        let mut watch = among(Peers {
            count: SERIES,
            ..Peers::ALONE
        });
        for failed in &mut failed {
            let mut reading = watch.observe(draw(), Code::SameOrUnknown);
            if reading.is_fresh_alarm() {
                reading = watch.confirm(&[draw()]).unwrap();
            }
            *failed |= reading.verdict == Fail;
        }
    }
    let count = |nights: &[bool]| nights.iter().filter(|failed| **failed).count();
    let (all, early) = (count(&failed[WARM_UP..]), count(&failed[WARM_UP..][..70]));
    println!("{all} of {NIGHTS} nights failed, {early} of them among the first 70");
    assert!(all * 20 <= NIGHTS);
}
