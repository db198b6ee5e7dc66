//! The parts of a case's id. Records and stores hold the id as text, and only this file reads it.

/// An id such as `squeezenet/batch=1,precision=f16@cuda:1`, taken apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CaseId<'a> {
    /// The workload with its axes: `squeezenet/batch=1,precision=f16`.
    pub point: &'a str,
    pub workload: &'a str,
    /// The engine, with the device's index if that is not its first: `cuda:1`.
    pub engine_label: &'a str,
    pub engine: &'a str,
    pub device: usize,
}

impl<'a> CaseId<'a> {
    /// Reads what [`Case::id`](crate::Case::id) writes. Returns `None` if it names no engine.
    pub fn parse(id: &'a str) -> Option<Self> {
        let (point, engine_label) = id.rsplit_once('@')?;
        let (workload, _axes) = point.split_once('/').unwrap_or((point, ""));
        let (engine, device) = engine_label.split_once(':').unwrap_or((engine_label, "0"));
        Some(Self {
            point,
            workload,
            engine_label,
            engine,
            device: device.parse().ok()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_may_hold_the_characters_that_part_an_id() {
        let id = CaseId::parse("w/file=a/b@c:2@cuda:1").unwrap();
        let parts = (id.point, id.workload, id.engine_label, id.engine, id.device);
        assert_eq!(parts, ("w/file=a/b@c:2", "w", "cuda:1", "cuda", 1));
        assert_eq!(CaseId::parse("w@cpu").map(|id| id.device), Some(0));
        assert_eq!(CaseId::parse("imported"), None);
    }
}
