//! A real pause under open-loop load, and memory over a million requests.

use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use benchlab_engine::remote::Dialect;
use benchlab_kapsl::wire::{Operation, Packet, Request};
use benchlab_measure::check::Answers;
use benchlab_measure::mix::{Arrivals, Traffic};
use benchlab_measure::supervisor::Interrupt;
use benchlab_peers::{Goal, Table};
use benchlab_record::units::{BYTES, NANOSECONDS};
use benchlab_serve::load::{Stretch, Target};
use rustix::process::{Resource, Signal, getrlimit, setrlimit};

use crate::servers::{Kind, Running};
use crate::toy;

const SHAPE: [usize; 4] = [1, 1, 28, 28];
const CONNECTIONS: usize = 1000;

/// A tenth of the requests fall due in the pause, and a tenth of those wait 0.9 s or more.
pub(crate) fn pause() -> Result<ExitCode> {
    let server = Running::start(Kind::Ours, &SHAPE)?;
    let remote = toy::remote(server.address.clone(), 0, false);
    let target = Target::new(
        &toy::job(&SHAPE, false),
        &Answers::Itself,
        remote,
        None,
        None,
    )?;
    let stretch = Stretch {
        duration: Duration::from_secs(10),
        seed: 1,
        interrupt: &Interrupt::default(),
    };
    println!();
    let mut table = Table::start("expected");
    for (what, arrivals, goal) in [
        (
            "p99 with a pause of 1 s in 10, open loop",
            Arrivals::Constant(1000.0),
            Goal::Within {
                share: 0.05,
                absolute: 0.0,
            },
        ),
        (
            "the same in a closed loop, which hides it",
            Arrivals::Closed,
            Goal::None,
        ),
    ] {
        let (tallies, _) = thread::scope(|scope| {
            let driving = scope.spawn(|| {
                stretch.drive(&[(
                    &target,
                    Traffic {
                        connections: 1,
                        arrivals,
                        sought_p99: None,
                    },
                )])
            });
            thread::sleep(Duration::from_secs(5));
            server.signal(Signal::STOP)?;
            thread::sleep(Duration::from_secs(1));
            server.signal(Signal::CONT)?;
            anyhow::Ok(driving.join().expect("the generator does not panic"))
        })?;
        ensure!(tallies[0].errors == 0, "{:?}", tallies[0].first_error);
        table.row(
            what,
            [tallies[0].latency.value_at_quantile(0.99) as f64, 0.9e9],
            NANOSECONDS,
            goal,
        );
    }
    Ok(table.finish())
}

/// Ten crowds, one after another, each of 1,000 open connections with 100 requests apiece.
pub(crate) fn memory() -> Result<ExitCode> {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit)?;
    let server = Running::start(Kind::Ours, &SHAPE)?;
    let idle = server.resident_bytes()?;
    let input = benchlab_measure::inputs::tensors(&toy::job(&SHAPE, false), 0)?.remove(0);
    let request = Request::new(Packet::of(input.view()));
    let frame = request.frame(0, Operation::Infer, Dialect::Kirq);
    let mut sizes = Vec::new();
    for _ in 0..10 {
        let mut clients: Vec<_> = (0..CONNECTIONS).map(|_| server.client()).collect();
        for turn in 0..100 * CONNECTIONS {
            ensure!(
                clients[turn % CONNECTIONS].infer(&frame)? == request.input,
                "an echo differs from its request"
            );
        }
        sizes.push(server.resident_bytes()?);
        drop(clients);
        // The next crowd is not to overlap this one.
        thread::sleep(Duration::from_millis(300));
    }
    println!();
    let mut table = Table::start("earlier");
    table.row(
        "memory with 1,000 connections, against none",
        [sizes[0], idle],
        BYTES,
        Goal::None,
    );
    table.row(
        "memory after 1,000,000 requests, against 100,000",
        [sizes[9], sizes[0]],
        BYTES,
        Goal::AtMost(1.05),
    );
    Ok(table.finish())
}
