//! Which series and which stretch of time a command looks at.

use benchlab_record::CaseId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::SeriesKey;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub selector: Selector,
    /// Both ends are included. With either, points that have no time are left out.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

/// An empty list admits everything; a series must fit one pattern of each other list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selector {
    /// For the benchmark, the case's id with or without its engine, or the workload.
    pub names: Vec<Pattern>,
    pub metrics: Vec<Pattern>,
    pub hosts: Vec<Pattern>,
    pub engines: Vec<Pattern>,
}

/// Text in which `*` stands for anything. Brackets are common in names, so they mean themselves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Pattern(pub String);

impl Filter {
    pub fn admits_time(&self, time: Option<Timestamp>) -> bool {
        self.since
            .is_none_or(|since| time.is_some_and(|time| time >= since))
            && self
                .until
                .is_none_or(|until| time.is_some_and(|time| time <= until))
    }
}

impl Selector {
    pub fn admits(&self, key: &SeriesKey) -> bool {
        let case = key.case.as_ref();
        let workload = case.map_or("", |case| &case.workload);
        let engine = case.map_or("", |case| &case.engine);
        self.admits_metric(&key.metric)
            && self.admits_case(
                &[&key.benchmark, key.case_id(), workload],
                engine,
                &key.host,
            )
    }

    /// `names` are all that the case goes by.
    pub fn admits_case(&self, names: &[&str], engine: &str, host: &str) -> bool {
        let fits = |name: &&str| {
            let id = CaseId::parse(name).filter(|_| !engine.is_empty());
            admits(&self.names, name) || id.is_some_and(|id| admits(&self.names, id.point))
        };
        names.iter().any(fits) && admits(&self.engines, engine) && self.admits_host(host)
    }

    /// For a case of which only the id is known.
    pub fn admits_id(&self, id: &str, host: &str) -> bool {
        let parts = CaseId::parse(id).unwrap_or_default();
        self.admits_case(&[id, parts.workload], parts.engine, host)
    }

    pub fn admits_metric(&self, metric: &str) -> bool {
        admits(&self.metrics, metric)
    }

    pub fn admits_host(&self, host: &str) -> bool {
        admits(&self.hosts, host)
    }
}

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        let mut pieces = self.0.split('*');
        let Some(mut rest) = pieces.next().and_then(|first| text.strip_prefix(first)) else {
            return false;
        };
        let Some(last) = pieces.next_back() else {
            return rest.is_empty();
        };
        for piece in pieces {
            match rest.split_once(piece) {
                Some((_, after)) => rest = after,
                None => return false,
            }
        }
        rest.ends_with(last)
    }
}

impl<T: Into<String>> From<T> for Pattern {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

fn admits(patterns: &[Pattern], text: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_star_is_special() {
        for (pattern, text, matches) in [
            ("test[a]", "test[a]", true),
            ("test[a]", "testa", false),
            ("lin*@cpu", "linucb/batch=1@cpu", true),
            ("lin*@cpu", "linucb@cpu2", false),
            ("a*a", "a", false),
            ("*b*c*", "abxcd", true),
            ("*", "", true),
        ] {
            assert_eq!(
                Pattern::from(pattern).matches(text),
                matches,
                "{pattern} {text}"
            );
        }
    }
}
