//! From a job to its cases on this host, each either ready to run or settled without running.

use anyhow::Result;
use benchlab_engine::{Device, DeviceKind, Work};
use benchlab_record::{Case, Checked, Evidence, FindingResult, Outcome};
use twox_hash::XxHash3_64;

use super::process;
use super::reference::Finder;
use super::roster::Workers;
use crate::check::Answers;
use crate::plan::{Job, Plan, Reference};
use crate::protocol::{Reply, Request};
use crate::telemetry::PCI_ADDRESS;

pub enum Prospect<'a> {
    Ready(Box<Ready<'a>>),
    Settled(Outcome),
}

pub struct Ready<'a> {
    pub job: &'a Job,
    pub engine: &'a str,
    pub device: Device,
    pub answers: Answers,
    /// What was known before any replicate ran.
    pub evidence: Evidence,
}

impl Ready<'_> {
    /// Whether its answers come from the same engine, in the same precision.
    pub(super) fn is_own_reference(&self) -> bool {
        let recipe = &self.job.recipe;
        matches!(&recipe.reference, Reference::Trusted { engine, task }
            if engine == self.engine && task.precision == recipe.task.precision)
    }
}

pub fn of_job<'a>(
    job: &'a Job,
    plan: &Plan,
    workers: &mut Workers<'a>,
    is_optimised: bool,
) -> Result<Vec<(Case, Prospect<'a>)>> {
    let selection = &plan.run.selection;
    let mut cases = Vec::new();
    let mut finder = Finder::new(job);
    for engine in workers
        .roster
        .engines
        .iter()
        .map(Box::as_ref)
        .filter(|engine| job.belongs_on(*engine))
    {
        let name = engine.name();
        if !selection.engines.is_empty() && !selection.engines.iter().any(|wanted| wanted == name) {
            continue;
        }
        let listed = workers.devices(name)?.clone();
        let found = listed
            .clone()
            .and_then(|devices| choose(devices, selection.device.as_deref()));
        let devices = found.map_or_else(
            |reason| vec![Err(reason)],
            |devices| devices.into_iter().map(Ok).collect(),
        );
        for device in devices {
            let numbered = |device| benchlab_record::Device {
                index: listed
                    .iter()
                    .flatten()
                    .take_while(|other| *other != device)
                    .count(),
                ..recorded(device)
            };
            let mut case = job.case(name, device.as_ref().ok().map(numbered), Checked::None);
            if !is_selected(&case, plan) {
                continue;
            }
            let findings = job
                .recipe
                .findings
                .iter()
                .filter(|(language, _)| engine.runs(*language));
            let mut evidence = Evidence {
                findings: findings.map(|(_, finding)| finding.clone()).collect(),
                ..Evidence::default()
            };
            let address = device
                .as_ref()
                .ok()
                .and_then(|device| device.pci_address.clone());
            evidence
                .details
                .extend(address.map(|address| (PCI_ADDRESS.to_owned(), address)));
            let broken = evidence
                .findings
                .iter()
                .find(|finding| finding.result == FindingResult::Broken);
            let invalid = broken.map(|finding| Outcome::Invalid {
                reason: finding.detail.clone(),
            });
            let prospect = match (invalid.or(job.recipe.declined.clone()), device) {
                (Some(outcome), _) => Prospect::Settled(outcome),
                (None, Err(reason)) => {
                    Prospect::Settled(without_device(job, name, reason, plan, workers)?)
                }
                (None, Ok(device)) => {
                    match reason_not_to_run(job, name, &device, plan, is_optimised) {
                        Some(reason) => Prospect::Settled(Outcome::Skipped { reason }),
                        None => match finder.answers((name, &device), workers, &mut evidence)? {
                            Err(outcome) => Prospect::Settled(outcome),
                            Ok((answers, checked)) => {
                                // A reference holds outputs, so a served stream has only itself.
                                let is_text =
                                    job.member.is_some() && job.recipe.task.work.streams();
                                case.checked = if is_text && checked != Checked::None {
                                    Checked::Itself
                                } else {
                                    checked
                                };
                                Prospect::Ready(Box::new(Ready {
                                    job,
                                    engine: name,
                                    device,
                                    answers,
                                    evidence,
                                }))
                            }
                        },
                    }
                }
            };
            cases.push((case, prospect));
        }
    }
    // A model is served on one device.
    if job.member.is_some() {
        cases.truncate(1);
    }
    Ok(cases)
}

/// Whether the plan's shard and list of cases include this one.
pub fn is_selected(case: &Case, plan: &Plan) -> bool {
    let is_in_shard = |(shard, shards): (u32, u32)| {
        // By the series' name alone, so that a case stays on its shard as others come and go.
        let anywhere = Case {
            device: None,
            ..case.clone()
        };
        let hash = XxHash3_64::oneshot(anywhere.benchmark().as_bytes());
        hash % u64::from(shards) + 1 == u64::from(shard)
    };
    let only = plan.only.as_ref();
    plan.run.selection.shard.is_none_or(is_in_shard)
        && only.is_none_or(|only| only.contains(&case.id()))
}

/// The first device; or, by `wanted`, all of them, one by its place, or those whose name has that text.
fn choose(devices: Vec<Device>, wanted: Option<&str>) -> Result<Vec<Device>, String> {
    let wanted = wanted.unwrap_or("0").to_lowercase();
    let matches = |&(place, device): &(usize, &Device)| match wanted.parse::<usize>() {
        // A card's model can be a number too, but never a small one.
        Ok(index @ ..64) => place == index,
        _ => wanted == "all" || device.name.to_lowercase().contains(&wanted),
    };
    let chosen = devices.iter().enumerate().filter(matches);
    let chosen: Vec<_> = chosen.map(|(_, device)| device.clone()).collect();
    if chosen.is_empty() {
        let names: Vec<_> = devices
            .iter()
            .enumerate()
            .map(|(place, device)| format!("{place} ({})", device.name))
            .collect();
        return Err(format!(
            "no device matches `{wanted}`; this engine has {}",
            names.join(", ")
        ));
    }
    Ok(chosen)
}

/// A device as the record holds it.
pub fn recorded(device: &Device) -> benchlab_record::Device {
    benchlab_record::Device {
        index: device.index,
        name: device.name.clone(),
        kind: match device.kind {
            DeviceKind::Cpu => benchlab_record::DeviceKind::Cpu,
            DeviceKind::Gpu => benchlab_record::DeviceKind::Gpu,
            DeviceKind::Software => benchlab_record::DeviceKind::Software,
            DeviceKind::Remote => benchlab_record::DeviceKind::Remote,
        },
        driver: device.driver.clone(),
    }
}

/// A user's kernel is still compiled where it cannot run, so that its errors are found.
fn without_device(
    job: &Job,
    engine: &str,
    reason: String,
    plan: &Plan,
    workers: &Workers<'_>,
) -> Result<Outcome> {
    if let Work::Kernel(_) = job.recipe.task.work {
        let request = Request::Compile {
            job: job.clone().into(),
            engine: engine.to_owned(),
        };
        match process::ask(
            workers.command(engine)?,
            &request,
            job.deadlines,
            workers.interrupt,
        )? {
            Reply::Outcome(outcome @ Outcome::Invalid { .. }) => return Ok(outcome),
            Reply::Compiled(report) if plan.method.repeats().is_some() => {
                return Ok(Outcome::Compiled { reason, report });
            }
            _ => {}
        }
    }
    Ok(Outcome::Unavailable { reason })
}

fn reason_not_to_run(
    job: &Job,
    engine: &str,
    device: &Device,
    plan: &Plan,
    is_optimised: bool,
) -> Option<String> {
    if !is_optimised && plan.method.repeats().is_none() {
        return Some(
            "this runner was built without optimisation; build it with `--release`".into(),
        );
    }
    super::reason_to_skip(job, engine, device, &plan.run.selection)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_chosen_by_its_place_among_those_that_were_granted() {
        let granted = [3, 1].map(|index| Device {
            index,
            ..Device::processor()
        });
        let chosen = |wanted| choose(granted.to_vec(), wanted).map(|devices| devices[0].index);
        assert_eq!([chosen(None), chosen(Some("1"))], [Ok(3), Ok(1)]);
        assert!(chosen(Some("3")).is_err());
    }
}
