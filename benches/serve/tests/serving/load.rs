//! The generator against our server and against scripted ones that stall, fail and lie.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use benchlab_datasets::{hash, tensor_file};
use benchlab_engine::DType;
use benchlab_engine::remote::Address;
use benchlab_kapsl::transport::Listener;
use benchlab_kapsl::wire::{Frame, Request, RequestHeader, Status, read_payload};
use benchlab_measure::check::{Answers, Source};
use benchlab_measure::inputs;
use benchlab_measure::mix::{Arrivals, Traffic};
use benchlab_measure::plan::ExpectedOutput;
use benchlab_measure::supervisor::Interrupt;
use benchlab_record::statistics::median;
use benchlab_record::{self as record, FindingResult, Outcome};
use benchlab_serve::load::{Round, Target};

use crate::rig::{Rig, floats};
use crate::toy;

const BRIEF: Duration = Duration::from_millis(200);
const CLOSED: Traffic = Traffic {
    connections: 1,
    arrivals: Arrivals::Closed,
    sought_p99: None,
};

enum Act {
    Echo,
    Wait(Duration),
    Refuse(&'static str),
    Lie,
}

fn target(address: Address, id: u32, streams: bool) -> Target {
    let remote = toy::remote(address, id, streams);
    Target::new(
        &toy::job(&[1, 2], streams),
        &Answers::Itself,
        remote,
        None,
        None,
    )
    .unwrap()
}

/// A server on a loopback port of its own, which does what `script` says for each request's number.
fn scripted(script: fn(usize) -> Act) -> Target {
    let listener = Listener::bind(&Address::Tcp("127.0.0.1:0".into()), false).unwrap();
    let target = target(listener.address(), 0, false);
    let count = Arc::new(AtomicUsize::new(0));
    thread::spawn(move || {
        while let Ok(mut client) = listener.accept() {
            let (mut header, mut buffer) = ([0; RequestHeader::LEN], Vec::new());
            while client.read_exact(&mut header).is_ok() {
                let payload =
                    read_payload(&client, RequestHeader::decode(&header).size, &mut buffer)
                        .unwrap();
                let (input, lie) = (Request::decode(payload).unwrap().input, floats(&[9.0, 9.0]));
                let frame = match script(count.fetch_add(1, Ordering::Relaxed)) {
                    Act::Echo => Frame::reply(Status::Ok, &input),
                    Act::Wait(time) => {
                        thread::sleep(time);
                        Frame::reply(Status::Ok, &input)
                    }
                    Act::Refuse(text) => Frame::error(text),
                    Act::Lie => Frame::reply(Status::Ok, &lie),
                };
                let _ = frame.write_to(&client);
            }
        }
    });
    target
}

fn measure(models: &[(&Target, Traffic)], duration: Duration) -> Vec<Outcome> {
    Round::new(models, duration, 1, &Interrupt::default())
        .measure()
        .unwrap()
}

fn value(outcome: &Outcome, metric: &str) -> Option<f64> {
    median(
        &outcome
            .measurements()
            .iter()
            .find(|found| found.metric == metric)?
            .samples,
    )
}

#[test]
fn a_pause_of_a_tenth_of_the_run_shows_in_the_open_loop_p99() {
    // The warm-up lasts 400 ms, and so at most 400 requests. The pause comes after it.
    let server = scripted(|number| {
        Act::Wait(Duration::from_millis(if number == 450 {
            200
        } else {
            u64::from(number < 400)
        }))
    });
    let traffic = Traffic {
        arrivals: Arrivals::Constant(500.0),
        ..CLOSED
    };
    let outcome = &measure(&[(&server, traffic)], Duration::from_secs(2))[0];
    assert_eq!(value(outcome, "requests"), Some(1000.0));
    // A hundred requests fell due in the pause, and the tenth of them waited nine tenths of it.
    assert!(value(outcome, "latency.p99").unwrap() >= 178e6);
    assert!(value(outcome, "generator-lag").is_some());
    assert!(outcome.evidence().unwrap().absent["latency.p99.9"].contains("too few"));
}

#[test]
fn an_error_reply_is_never_a_fast_success() {
    let server = scripted(|number| match number % 2 {
        0 => Act::Wait(Duration::from_millis(3)),
        _ => Act::Refuse("System overloaded: try later"),
    });
    let outcome = &measure(
        &[(
            &server,
            Traffic {
                arrivals: Arrivals::Poisson(200.0),
                ..CLOSED
            },
        )],
        BRIEF,
    )[0];
    let latencies = outcome
        .measurements()
        .iter()
        .find(|found| found.metric == "latency")
        .unwrap();
    assert_eq!(latencies.samples.len(), 20);
    assert!(latencies.samples.iter().all(|&time| time >= 3e6));
    assert_eq!(
        value(outcome, "requests").unwrap() - value(outcome, "errors").unwrap(),
        20.0
    );
    let finding = &outcome.evidence().unwrap().findings[0];
    assert!(
        finding.result == FindingResult::Broken && finding.detail.contains("try later"),
        "{finding:?}"
    );
}

#[test]
fn a_model_that_fails_has_no_numbers_and_the_others_keep_theirs() {
    let mut silent = scripted(|_| Act::Wait(Duration::from_secs(3600)));
    silent.timeout = BRIEF;
    let folder = tempfile::tempdir().unwrap();
    let servers = [
        (scripted(|_| Act::Echo), record::Status::Measured),
        (
            scripted(|number| if number == 4 { Act::Lie } else { Act::Echo }),
            record::Status::Wrong,
        ),
        (
            scripted(|_| Act::Refuse("Model 0 not found")),
            record::Status::Invalid,
        ),
        (
            scripted(|_| Act::Refuse("Model not loaded")),
            record::Status::Unavailable,
        ),
        (scripted(|_| Act::Refuse("")), record::Status::Crashed),
        (silent, record::Status::TimedOut),
        (
            target(Address::Socket(folder.path().join("none")), 0, false),
            record::Status::Lost,
        ),
    ];
    let traffic = Traffic {
        arrivals: Arrivals::Constant(100.0),
        ..CLOSED
    };
    let models: Vec<_> = servers
        .iter()
        .map(|(server, _)| (server, traffic))
        .collect();
    for (outcome, (_, status)) in measure(&models, BRIEF).iter().zip(&servers) {
        assert_eq!(outcome.status(), *status, "{outcome:?}");
    }
}

#[test]
fn a_mix_has_slowdowns_and_its_streams_have_token_metrics() {
    let rig = Rig::start([(0, toy::job(&[1, 2], false)), (1, toy::job(&[1, 2], true))]);
    let [plain, streaming] = [0, 1].map(|id| target(rig.server.address(), id, id == 1));
    let traffic = Traffic {
        connections: 3,
        arrivals: Arrivals::Poisson(200.0),
        sought_p99: None,
    };
    let outcomes = measure(&[(&plain, CLOSED), (&streaming, traffic)], BRIEF);
    for outcome in &outcomes {
        assert_eq!(value(outcome, "errors"), Some(0.0), "{outcome:?}");
        assert!(value(outcome, "slowdown").is_some() && value(outcome, "throughput").is_some());
    }
    assert_eq!(
        outcomes[0].evidence().unwrap().details["reply"],
        "float32[1, 2]"
    );
    assert_eq!(value(&outcomes[0], "time-to-first-token"), None);
    assert_eq!(value(&outcomes[1], "requests"), Some(40.0));
    assert_eq!(
        value(&outcomes[1], "output-tokens"),
        Some(toy::WORDS.len() as f64)
    );
    assert!(value(&outcomes[1], "time-to-first-token") <= value(&outcomes[1], "latency"));
}

#[test]
fn a_search_finds_no_rate_beyond_what_the_server_can_take() {
    let server = scripted(|_| Act::Wait(Duration::from_micros(500)));
    let sought = |p99| Traffic {
        connections: 1,
        arrivals: Arrivals::Poisson(4000.0),
        sought_p99: Some(p99),
    };
    let outcome = &measure(&[(&server, sought(Duration::from_secs(5)))], BRIEF)[0];
    // It takes 2,000 a second at most. A random schedule may run a little under its rate.
    assert!(value(outcome, "highest-rate").unwrap() < 2400.0);
    assert!(value(outcome, "latency.p99").unwrap() <= 5e9);

    let outcome = &measure(&[(&server, sought(Duration::from_micros(100)))], BRIEF)[0];
    assert_eq!(value(outcome, "highest-rate"), None);
    assert_eq!(
        outcome.evidence().unwrap().findings[0].result,
        FindingResult::Broken
    );
}

#[test]
fn a_type_that_the_protocol_lacks_is_still_compared_with_its_reference() {
    let mut job = toy::job(&[1, 2], false);
    job.recipe.task.inputs[0].dtype = DType::U32;
    let folder = tempfile::tempdir().unwrap();
    let answer = |set: usize| {
        let path = folder.path().join(format!("{set}.npy"));
        let echo = inputs::tensors(&job, set).unwrap().remove(0);
        tensor_file::write_npy(&path, echo.view()).unwrap();
        vec![ExpectedOutput {
            name: "x".into(),
            file: hash::artifact(&path).unwrap(),
        }]
    };
    let files = Source::Files((0..job.recipe.task.input_sets).map(answer).collect());
    let answers = Answers::new(files, &job, &mut record::Evidence::default()).unwrap();
    for (script, status) in [
        (
            (|_| Act::Echo) as fn(usize) -> Act,
            record::Status::Measured,
        ),
        (|_| Act::Lie, record::Status::Wrong),
    ] {
        let target = Target::new(&job, &answers, scripted(script).remote, None, None).unwrap();
        let outcome = &measure(&[(&target, CLOSED)], BRIEF)[0];
        assert_eq!(outcome.status(), status, "{outcome:?}");
    }
}
