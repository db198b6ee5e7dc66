//! Memory and energy from NVML, on cards that are shared, in a container, or partitioned.

use benchlab_measure::telemetry::{self, DEVICE_MEMORY, ENERGY, Noise, POWER, Watch};
use benchlab_record::Evidence;

use crate::driver::card;
use crate::has_stand_ins;

/// What the lab made of one card.
#[derive(Debug, PartialEq)]
struct Seen {
    mebibytes: Option<f64>,
    has_power: bool,
    has_energy: bool,
    notes_others: bool,
    flags_samples: bool,
}

fn open(bus: usize) {
    // SAFETY: this is the stand-in, which the lab has loaded, and the type of its function.
    unsafe {
        let library = libloading::Library::new("libnvidia-ml.so.1").unwrap();
        library
            .get::<unsafe extern "C" fn(u32)>("open_card")
            .unwrap()(bus as u32);
    }
}

fn measure(bus: usize) -> (Seen, Evidence) {
    let (device, mut evidence) = (card(bus), Evidence::default());
    let baseline = telemetry::memory_before(&device, std::process::id(), true);
    open(bus);
    let mut call = || {
        std::thread::sleep(std::time::Duration::from_millis(5));
        Ok(())
    };
    let found = telemetry::resources(baseline, &mut call, &mut evidence).unwrap();
    let value = |metric| {
        found
            .iter()
            .find(|one| one.metric == metric)
            .map(|one| one.samples[0])
    };
    assert_eq!(value("core-clock"), Some(1500.0));
    let seen = Seen {
        mebibytes: value(DEVICE_MEMORY).map(|bytes| bytes / f64::from(1 << 20)),
        has_power: value(POWER).is_some(),
        has_energy: value(ENERGY).is_some(),
        notes_others: evidence
            .notes
            .iter()
            .any(|note| note.contains("other processes")),
        flags_samples: Watch::new(&device, std::process::id()).disturbed(),
    };
    (seen, evidence)
}

#[test]
fn no_figure_passes_for_our_own_that_is_not() {
    if !has_stand_ins(&[None]) {
        return;
    }
    let alone = || Seen {
        mebibytes: Some(600.0),
        has_power: true,
        has_energy: true,
        notes_others: false,
        flags_samples: false,
    };
    let shared = || Seen {
        has_energy: false,
        notes_others: true,
        flags_samples: true,
        ..alone()
    };
    let partitioned = || Seen {
        has_power: false,
        has_energy: false,
        ..alone()
    };
    // In the order of the stand-in's cards.
    let cards = [
        ("alone", alone()),
        ("alone, and the driver says 0 bytes", alone()),
        ("beside another container", shared()),
        (
            "both of those",
            Seen {
                mebibytes: None,
                flags_samples: false,
                ..shared()
            },
        ),
        ("beside a listed process", shared()),
        (
            "beside a display server",
            Seen {
                has_energy: true,
                ..shared()
            },
        ),
        ("under MIG, with privileges", partitioned()),
        (
            "under MIG, with none",
            Seen {
                mebibytes: None,
                ..partitioned()
            },
        ),
    ];
    std::thread::scope(|scope| {
        for (bus, (situation, expected)) in cards.into_iter().enumerate() {
            scope.spawn(move || {
                let (seen, evidence) = measure(bus);
                assert_eq!(seen, expected, "{situation}: {evidence:?}");
                if situation.contains("MIG") {
                    assert!(evidence.absent[ENERGY].contains("MIG"));
                }
            });
        }
    });
}

#[test]
fn only_the_cards_that_engines_may_use_count_as_noise() {
    if !has_stand_ins(&[None]) {
        return;
    }
    let busy = |buses: &[usize]| {
        let named = |&bus: &usize| (card(bus).pci_address.unwrap(), format!("card {bus}"));
        let found = telemetry::noise(&buses.iter().map(named).collect()).into_iter();
        Vec::from_iter(found.filter_map(|noise| match noise {
            Noise::GpuUsers { gpu, .. } => Some(gpu),
            _ => None,
        }))
    };
    assert!(busy(&[0]).is_empty());
    assert_eq!(busy(&[0, 2, 4]), ["card 2", "card 4"]);
}
