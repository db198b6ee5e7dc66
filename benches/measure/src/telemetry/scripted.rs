//! A GPU that says what a test tells it to.

use std::sync::{Mutex, MutexGuard};

use super::gpu::{Gauge, Gpu, Reading, User, Users};

#[derive(Default)]
pub(super) struct Scripted(Mutex<State>);

#[derive(Default)]
pub(super) struct State {
    pub(super) joules: Option<f64>,
    pub(super) used_bytes: u64,
    pub(super) users: Users,
    pub(super) throttling: Vec<&'static str>,
}

/// Processes that only draw, each with its id and bytes.
pub(super) fn users(listed: impl IntoIterator<Item = (u32, Option<u64>)>) -> Users {
    let computes = false;
    let user = |(id, bytes)| (id, User { bytes, computes });
    listed.into_iter().map(user).collect()
}

impl Scripted {
    pub(super) const WATTS: f64 = 250.0;

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl Gpu for Scripted {
    fn gauge(&self, gauge: Gauge) -> Reading<f64> {
        match gauge {
            Gauge::Watts => Ok(Self::WATTS),
            Gauge::Celsius => Err("no sensor".into()),
            _ => Ok(1.0),
        }
    }

    fn joules(&self) -> Reading<f64> {
        self.state().joules.ok_or_else(|| "no counter".into())
    }

    fn used_bytes(&self) -> Reading<u64> {
        Ok(self.state().used_bytes)
    }

    fn users(&self) -> Reading<Users> {
        Ok(self.state().users.clone())
    }

    fn throttling(&self) -> Reading<Vec<&'static str>> {
        Ok(self.state().throttling.clone())
    }
}
