//! Trends of made-up series whose truth is known.

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::SeedableRng;

use super::*;
use crate::history::{Context, Point, Position, SeriesKey, Source};

fn trend(values: impl IntoIterator<Item = f64>) -> SeriesTrend {
    let point = |(value, source)| Point {
        source,
        context: 0,
        value,
        low: f64::NAN,
        high: f64::NAN,
    };
    let points: Vec<_> = values.into_iter().zip(0..).map(point).collect();
    let source = |index| {
        let position = Position {
            index: Some(index),
            ..Position::default()
        };
        Source {
            batch: 0,
            position,
            clock: None,
            arrived: None,
            commit: None,
            samples: None,
            part: None,
            imported: None,
        }
    };
    let key = SeriesKey::imported("name", "time", "ns", Direction::LowerIsBetter, "host");
    let history = History {
        sources: (0..points.len() as i64).map(source).collect(),
        series: vec![Series { key, points }],
        contexts: vec![Context::new()],
        ..History::default()
    };
    analyse(&history, &Settings::default()).series.remove(0)
}

/// Bell-shaped noise of about 1% on each level.
fn noisy(count: usize, level: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(7);
    let mut noise = || {
        (0..3)
            .map(|_| random.random_range(-0.01..0.01))
            .sum::<f64>()
    };
    (0..count).map(|run| level(run) * (1.0 + noise())).collect()
}

fn indices(trend: &SeriesTrend) -> Vec<usize> {
    trend.changes.iter().map(|change| change.index).collect()
}

#[test]
fn a_step_keeps_its_id_as_the_history_grows() {
    let level = |run| if run < 30 { 100.0 } else { 110.0 };
    let (short, long) = (trend(noisy(40, level)), trend(noisy(400, level)));
    assert_eq!((indices(&short), indices(&long)), (vec![30], vec![30]));
    assert_eq!(short.changes[0].id, long.changes[0].id);
    assert!((long.changes[0].percent.unwrap() - 10.0).abs() < 1.0);
    assert_eq!(long.changes[0].worse, Some(true));
}

#[test]
fn spikes_are_not_changes() {
    let found = trend(noisy(80, |run| {
        if [20, 50, 51, 78, 79].contains(&run) {
            150.0
        } else {
            100.0
        }
    }));
    assert_eq!(indices(&found), [0; 0]);
    assert_eq!(
        found
            .spikes
            .iter()
            .map(|spike| spike.index)
            .collect::<Vec<_>>(),
        [20, 50, 51]
    );
    assert_eq!(found.recent.map(|shift| shift.index), Some(78));
}

#[test]
fn a_move_at_either_end_is_not_a_spike() {
    let found = trend(noisy(30, |run| if run < 2 { 100.0 } else { 200.0 }));
    let early = found.early.unwrap();
    assert_eq!((early.index, found.spikes.len()), (2, 0));
    assert!((early.percent.unwrap() - 100.0).abs() < 5.0);

    let found = trend([[0.0; 9].as_slice(), &[1.0; 3]].concat());
    let recent = found.recent.unwrap();
    assert_eq!((recent.index, recent.before, recent.after), (9, 0.0, 1.0));
    assert_eq!((found.early, found.spikes), (None, Vec::new()));
}

#[test]
fn flipping_is_named_whether_quick_or_slow() {
    for stay in [1, 2, 7] {
        let found = trend(noisy(
            140,
            |run| if run / stay % 2 == 0 { 100.0 } else { 120.0 },
        ));
        assert_eq!(
            (found.changes.len(), found.flipping.len()),
            (0, 1),
            "stays of {stay}"
        );
        assert!((found.flipping[0].high / found.flipping[0].low - 1.2).abs() < 0.01);
    }
}

#[test]
fn plain_noise_has_nothing_in_it() {
    assert_eq!(trend(noisy(100_000, |_| 100.0)), SeriesTrend::default());
}

#[test]
fn exact_zero_negative_and_extreme_values() {
    let step = |before: f64, after: f64| trend([[before; 10], [after; 10]].concat());
    for (before, after) in [(5.0, 6.0), (0.0, 3.0), (-5.0, -9.0), (1e-300, 1e300)] {
        assert_eq!(indices(&step(before, after)), [10], "{before} to {after}");
    }
    assert_eq!(step(0.0, 3.0).changes[0].percent, None);
    for values in [
        &[4.0; 30][..],
        &[0.0; 30],
        &[1.0],
        &[1.0, 2.0],
        &[f64::MIN, f64::MAX],
    ] {
        assert_eq!(indices(&trend(values.to_vec())), [0; 0]);
    }
}
