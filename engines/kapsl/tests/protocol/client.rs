//! The client against scripted servers, each on a loopback port of its own.

use std::io::{Read, Write};
use std::ops::ControlFlow;
use std::time::Duration;

use benchlab_engine::remote::client::CallError;
use benchlab_engine::remote::{Address, Dialect};
use benchlab_kapsl::Client;
use benchlab_kapsl::transport::Listener;
use benchlab_kapsl::wire::{Frame, Operation, Packet, Request, Status};

use crate::golden::packet;

/// Each connection in turn takes one request and gets one of `replies`. An empty one is silence.
fn client_of(replies: Vec<Vec<u8>>, timeout: Duration) -> Client {
    let listener = Listener::bind(&Address::Tcp("127.0.0.1:0".into()), false).unwrap();
    let client = Client::new(listener.address(), Some(timeout));
    std::thread::spawn(move || {
        for reply in replies {
            let mut connection = listener.accept().unwrap();
            connection.read_exact(&mut [0; 85]).unwrap();
            (&connection).write_all(&reply).unwrap();
            if reply.is_empty() {
                let _ = connection.read(&mut [0]);
            }
        }
    });
    client
}

fn call(client: &mut Client, operation: Operation) -> Result<(), CallError> {
    let request = Request::new(packet());
    let frame = request.frame(0, operation, Dialect::Kirq);
    match operation {
        Operation::Infer => client
            .infer(&frame)
            .map(|reply| assert_eq!(reply, packet())),
        Operation::Stream => client.stream(&frame, |_| ControlFlow::Continue(())),
    }
}

#[test]
fn a_broken_reply_is_an_error_and_the_next_call_starts_afresh() {
    let good = Frame::reply(Status::Ok, &packet()).to_vec();
    let chunk = Frame::reply(Status::Chunk, &Packet::text(b"Hi")).to_vec();
    let header = |status: u32, size: u32| [status, size].map(u32::to_le_bytes).concat();
    let old_failure = [
        chunk.clone(),
        Frame::error("Backend error: x").to_vec(),
        Frame::end().to_vec(),
    ]
    .concat();
    for (operation, reply, complaint) in [
        (Operation::Infer, header(0, u32::MAX), "past the limit"),
        (Operation::Infer, header(0, 1 << 30), "connection ended"),
        (Operation::Infer, header(9, 0), "its status is 9"),
        (Operation::Infer, good[..30].to_vec(), "connection ended"),
        (Operation::Infer, chunk.clone(), "a stream came"),
        (Operation::Stream, good.clone(), "one tensor came"),
        (Operation::Stream, chunk, "connection ended"),
        (
            Operation::Stream,
            old_failure,
            "the server answered: Backend error: x",
        ),
    ] {
        let mut client = client_of(vec![reply, good.clone()], Duration::from_secs(60));
        let error = call(&mut client, operation).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
        call(&mut client, Operation::Infer).unwrap();
    }
}

#[test]
fn silence_ends_at_the_timeout() {
    let mut client = client_of(vec![Vec::new()], Duration::from_millis(100));
    assert!(matches!(
        call(&mut client, Operation::Infer),
        Err(CallError::TimedOut(_))
    ));
}
