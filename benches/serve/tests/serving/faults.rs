//! Engines that crash or hang, and clients that dawdle, vanish or come in crowds.

use std::io::Write;
use std::time::Duration;

use benchlab_engine::remote::Dialect;
use benchlab_kapsl::transport::Connection;
use benchlab_kapsl::wire::Operation;
use benchlab_record::Status;

use crate::rig::{Rig, header, infer, request};
use crate::toy::{self, ABORT, ENDLESS, HANG, WORDS};

fn two_models(streams: bool) -> Rig {
    Rig::start([
        (0, toy::job(&[1, 2], streams)),
        (1, toy::job(&[1, 2], false)),
    ])
}

#[test]
fn a_crash_is_an_error_and_every_connection_still_reaches_the_other_model() {
    for route in 0..2 {
        let rig = two_models(false);
        let mut wires: Vec<_> = [rig.both_routes(0, 1), rig.both_routes(0, 1)]
            .into_iter()
            .flatten()
            .collect();
        // A turn for a later connection shows that the worker has finished with the earlier ones.
        wires[route].expect_echo(0);
        wires[route]
            .send(&infer(0, &[ABORT, 0.0]))
            .expect_error("SIGABRT");
        for mut wire in wires.into_iter().chain([rig.connect()]) {
            wire.expect_echo(1);
            wire.send(&infer(0, &[1.0, 2.0]))
                .expect_error("Backend error: model 0");
        }
        assert_eq!(rig.server.model(0).unwrap_err().status(), Status::Crashed);
    }
}

#[test]
fn a_crash_has_the_log_of_its_process_and_clients_do_not_see_it() {
    let rig = two_models(false);
    let error = rig.connect().send(&infer(0, &[ABORT, 0.0])).receive();
    assert!(!String::from_utf8_lossy(&error).contains("the toy aborts"));
    let reason = rig.server.model(0).unwrap_err().reason().unwrap();
    assert!(
        reason.contains("the toy aborts, with its driver's cache at Ok("),
        "{reason}"
    );
}

#[test]
fn a_crash_in_a_stream_is_an_error_after_its_tokens() {
    for route in 0..2 {
        let rig = two_models(true);
        let wire = &mut rig.both_routes(0, 1)[route];
        wire.send(&request(0, Operation::Stream, Dialect::Kirq, &[ABORT, 0.0]));
        WORDS.iter().for_each(|_| assert_eq!(wire.receive()[0], 2));
        wire.expect_error("SIGABRT");
        wire.expect_end();
    }
}

#[test]
fn a_hung_engine_holds_up_no_other_model_and_ends_at_its_deadline() {
    let mut job = toy::job(&[1, 2], false);
    job.deadlines.run = Duration::from_secs(1);
    let rig = Rig::start([(0, job), (1, toy::job(&[1, 2], false))]);
    let mut stuck = rig.connect();
    stuck.send(&infer(0, &[HANG, 0.0]));
    rig.connect().expect_echo(1);
    stuck.expect_error("did not end within 1s");
    assert_eq!(rig.server.model(0).unwrap_err().status(), Status::TimedOut);
}

#[test]
fn clients_that_stall_or_never_read_hold_up_nobody() {
    let rig = two_models(false);
    let mut stalled = rig.both_routes(0, 1);
    for wire in &mut stalled {
        wire.send(&infer(0, &[1.0, 2.0])[..40]);
    }
    let deaf = rig.both_routes(0, 1);
    let flood = infer(0, &[1.0, 2.0]).repeat(1000);
    for wire in &deaf {
        let Connection::Socket(socket) = &wire.0;
        socket
            .set_write_timeout(Some(Duration::from_millis(300)))
            .unwrap();
        // The server stops taking requests from a client that takes no replies.
        assert!((0..1000).any(|_| (&wire.0).write_all(&flood).is_err()));
    }
    rig.both_routes(0, 1);
}

#[test]
fn a_client_that_vanishes_ends_its_stream() {
    let rig = two_models(true);
    for route in 0..2 {
        let mut wire = rig.both_routes(0, 1).into_iter().nth(route).unwrap();
        wire.send(&request(
            0,
            Operation::Stream,
            Dialect::Kirq,
            &[ENDLESS, 0.0],
        ))
        .receive();
        drop(wire);
        rig.connect().expect_echo(0);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn neither_claims_nor_crowds_nor_requests_make_a_worker_grow() {
    let rig = two_models(false);
    let process = format!("/proc/{}", rig.server.process_id(0).unwrap());
    let kilobytes = |field: &str| -> u64 {
        let status = std::fs::read_to_string(format!("{process}/status")).unwrap();
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix(field))
            .unwrap();
        line.trim_matches(|letter: char| !letter.is_ascii_digit())
            .parse()
            .unwrap()
    };
    let crowd = |requests| {
        let mut wires: Vec<_> = (0..200).map(|_| rig.connect()).collect();
        for _ in 0..requests {
            wires.iter_mut().for_each(|wire| wire.expect_echo(0));
        }
        for wire in &mut wires {
            wire.send(&header(0, 1, 1 << 30))
                .expect_error("1073741824 bytes");
            wire.stop_sending().expect_end();
        }
    };
    crowd(1);
    let before = ["VmRSS", "VmPeak"].map(kilobytes);
    (0..5).for_each(|_| crowd(8));
    let after = ["VmRSS", "VmPeak"].map(kilobytes);
    assert!(
        after[0] < before[0] + 512 && after[1] < before[1] + 100_000,
        "{before:?} to {after:?}"
    );
    assert!(
        after[1] < 1 << 20,
        "a claim of 1 GiB was allocated: {after:?}"
    );
    assert!(std::fs::read_dir(format!("{process}/fd")).unwrap().count() < 20);
}
