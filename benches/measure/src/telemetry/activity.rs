//! A GPU's power, energy, clocks and load, while calls follow one another without pause.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use benchlab_engine::Result;
use benchlab_record::metric::ENERGY;
use benchlab_record::{Evidence, Measurement, Metric};

use super::gpu::{Gauge, Gpu, Reading};
use super::poller::Poller;
use super::sharing;

/// Holds about ten moves of the energy counter, and the longest period over which NVML averages.
pub(super) const WINDOW: Duration = Duration::from_secs(1);

/// A move of the counter is placed to within this and a read's 4 ms: about 1% of the window.
const INTERVAL: Duration = Duration::from_millis(5);
const FEWEST_MOVES: usize = 4;

const GAUGES: [(Gauge, Metric); 5] = [
    (Gauge::Watts, Metric::Power),
    (Gauge::BusyPercent, Metric::Utilisation),
    (Gauge::CoreMegahertz, Metric::CoreClock),
    (Gauge::MemoryMegahertz, Metric::MemoryClock),
    (Gauge::Celsius, Metric::Temperature),
];

/// `used_before` is the GPU's memory in use before this process opened it.
pub(super) fn measure(
    gpu: Arc<dyn Gpu>,
    used_before: Option<u64>,
    window: Duration,
    call: &mut dyn FnMut() -> Result<()>,
    evidence: &mut Evidence,
) -> Result<Vec<(&'static str, Reading<Measurement>)>> {
    // The clocks need a moment to rise, and the counter's first move must cover no idle time.
    repeat_for(window / 5, call)?;
    let (metered, gauged) = (Arc::clone(&gpu), Arc::clone(&gpu));
    let counter = Poller::start(INTERVAL, move || {
        metered.joules().map(|joules| (Instant::now(), joules))
    });
    let gauges = Poller::start(window / 10, move || {
        (
            GAUGES.map(|(gauge, _)| gauged.gauge(gauge)),
            gauged.throttling(),
        )
    });
    let call_seconds = repeat_for(window, call)?;
    let (counter, mut gauges) = (counter.finish(), gauges.finish());
    // The last reading came after the work had stopped.
    gauges.pop();

    let causes = gauges
        .iter()
        .flat_map(|(_, causes)| causes.iter().flatten().copied());
    let causes = Vec::from_iter(causes.collect::<BTreeSet<_>>());
    if !causes.is_empty() {
        evidence
            .notes
            .push(format!("the GPU was throttled by {}", causes.join(" and ")));
    }
    let neighbours = sharing::neighbours(gpu.as_ref(), used_before).unwrap_or_default();
    if let others @ 1.. = neighbours.count {
        evidence.notes.push(format!(
            "other processes were using the GPU ({others}); its power and load include theirs"
        ));
    }

    let watts = counter
        .into_iter()
        .collect::<Reading<Vec<_>>>()
        .and_then(|counter| mean_watts(&counter));
    let energy = |watts| Metric::Energy.measured(vec![watts * call_seconds]);
    let energy = match neighbours.may_compute {
        true => Err("another process is on the GPU, and the counter includes its energy".into()),
        false => watts.clone().map(energy),
    };
    let mut readings = vec![(ENERGY, energy)];
    // Power and utilisation are running averages, so the early readings still hold idle time.
    let late = &gauges[gauges.len() * 2 / 3..];
    for (index, (gauge, metric)) in GAUGES.into_iter().enumerate() {
        let samples = match (gauge, &watts) {
            (Gauge::Watts, &Ok(watts)) => Ok(vec![watts]),
            _ => late
                .iter()
                .map(|(values, _)| values[index].clone())
                .collect(),
        };
        readings.push((
            metric.name(),
            samples.map(|samples| metric.measured(samples)),
        ));
    }
    Ok(readings)
}

/// Returns the mean seconds of a call.
fn repeat_for(length: Duration, call: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
    let (start, mut calls) = (Instant::now(), 0_u64);
    while calls == 0 || start.elapsed() < length {
        call()?;
        calls += 1;
    }
    Ok(start.elapsed().as_secs_f64() / calls as f64)
}

/// From the counter's first move to its last. A reading between moves is up to 100 ms stale, so
/// dividing by the window's own length could be a tenth off.
fn mean_watts(counter: &[(Instant, f64)]) -> Reading<f64> {
    let moves = counter.windows(2).filter(|pair| pair[1].1 > pair[0].1);
    let moves: Vec<_> = moves.map(|pair| pair[1]).collect();
    match moves[..] {
        [(start, before), .., (end, after)] if moves.len() >= FEWEST_MOVES => {
            Ok((after - before) / (end - start).as_secs_f64())
        }
        _ => Err(format!(
            "the energy counter moved {} times, and {FEWEST_MOVES} are needed",
            moves.len()
        )),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::super::scripted::{Scripted, users};
    use super::*;

    /// 300 W, read every 5 ms from a counter that moves every 100 ms.
    fn stepped_counter(milliseconds: std::ops::Range<u64>) -> Vec<(Instant, f64)> {
        let origin = Instant::now();
        let read = |at| (origin + Duration::from_millis(at), (at / 100 * 30) as f64);
        milliseconds.step_by(5).map(read).collect()
    }

    #[test]
    fn power_does_not_depend_on_where_the_window_falls_between_moves() {
        for window in [0..1000, 95..710, 5..695] {
            let watts = mean_watts(&stepped_counter(window)).unwrap();
            assert!((watts - 300.0).abs() < 1e-6, "{watts}");
        }
    }

    #[test]
    fn a_window_too_short_for_the_counter_gives_no_energy() {
        assert!(
            mean_watts(&stepped_counter(0..350))
                .unwrap_err()
                .contains("moved 3 times")
        );
    }

    #[test]
    fn what_the_card_lacks_is_absent_and_disturbances_are_noted() {
        let gpu = Arc::new(Scripted::default());
        gpu.state().throttling = vec!["power cap"];
        gpu.state().users = users([(1, None), (2, None)]);
        let mut evidence = Evidence::default();

        let found = measure(gpu, None, WINDOW / 100, &mut || Ok(()), &mut evidence).unwrap();

        let found = BTreeMap::from_iter(found);
        assert_eq!(found[ENERGY], Err("no counter".into()));
        assert_eq!(found["temperature"], Err("no sensor".into()));
        assert_eq!(
            found[Metric::Power.name()].as_ref().unwrap().samples[0],
            Scripted::WATTS
        );
        assert!(evidence.notes[0].contains("power cap") && evidence.notes[1].contains("(1)"));
    }

    #[test]
    fn energy_per_call_is_what_each_call_adds_to_the_counter() {
        let gpu = Arc::new(Scripted::default());
        gpu.state().joules = Some(0.0);
        let mut calls = 0.0;
        let mut call = || {
            std::thread::sleep(Duration::from_millis(1));
            calls += 1.0;
            gpu.state().joules = Some(2.0 * calls);
            Ok(())
        };
        let found = measure(
            gpu.clone(),
            None,
            WINDOW / 2,
            &mut call,
            &mut Evidence::default(),
        )
        .unwrap();
        let joules = found[0].1.as_ref().unwrap().samples[0];
        assert!((1.0..4.0).contains(&joules), "{joules}");
    }
}
