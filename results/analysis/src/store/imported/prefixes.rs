//! Imported series that are stored in a prefixed unit, such as `KB`, read in today's unit.
//!
//! The files are never rewritten, so a store that older programs share stays as they know it.

use benchlab_formats::Unit;
use benchlab_record::units::NANOSECONDS;

use crate::history::{Action, History, Mark};

pub(in crate::store) fn convert_series(history: &mut History) {
    for series in &mut history.series {
        let key = &mut series.key;
        if key.case.is_none() && key.unit != NANOSECONDS {
            let scale = convert(&mut key.metric, &mut key.unit);
            for point in series.points.iter_mut().filter(|_| scale != 1.0) {
                point.value *= scale;
                point.low *= scale;
                point.high *= scale;
            }
        }
    }
}

pub(in crate::store) fn convert_levels(mark: &mut Mark) {
    let Action::Accept { levels } = &mut mark.action else {
        return;
    };
    for level in levels {
        let variant = level.variant.as_mut();
        if let Some(variant) = variant.filter(|variant| variant.method.is_none()) {
            level.value *= convert(&mut level.metric, &mut variant.unit);
        }
    }
}

/// Returns the factor for the values.
fn convert(metric: &mut String, name: &mut String) -> f64 {
    let unit = Unit::new(name);
    if unit.name != *name {
        // The name of a metric whose unit was not understood.
        if metric == "value" {
            unit.metric().clone_into(metric);
        }
        *name = unit.name;
    }
    unit.scale
}

#[cfg(test)]
mod tests {
    use benchlab_formats::points::{Moment, Points, SeriesName};
    use benchlab_record::Direction::LowerIsBetter;

    use crate::history::{Action, Filter, Position, SeriesKey};
    use crate::store::{Depth, Offer, Store};

    #[test]
    fn a_series_stored_in_two_multiples_reads_as_one_and_keeps_its_mark() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path().to_str().unwrap()).unwrap();
        let key = |unit| SeriesKey::imported("bundle", "size", unit, LowerIsBetter, "host");
        let mut imported = Points::default();
        for (index, value, unit) in [(1, 900.0, "KB"), (2, 1.5, "MB")] {
            let series = imported.series(SeriesName {
                benchmark: "bundle".into(),
                metric: "size".into(),
                unit: unit.into(),
                direction: LowerIsBetter,
                host: "host".into(),
                device: None,
            });
            let moment = imported.moment(Moment {
                index: Some(index),
                ..Moment::default()
            });
            imported.point(series, moment, value, None, Vec::new());
        }
        store
            .take(vec![Offer::Points(Box::new(imported.into()))], false)
            .unwrap();
        let levels = vec![key("MB").level(Position::default(), 1.5)];
        (store.add_marks(vec![Action::Accept { levels }], "grew")).unwrap();

        let history = store.history(&Filter::default(), Depth::Values).unwrap();
        assert_eq!(history.find(&key("bytes")).unwrap().values(), [9e5, 1.5e6]);
        assert_eq!(history.marks.accepted(&key("bytes"))[0].0.value, 1.5e6);
    }
}
