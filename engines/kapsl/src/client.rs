//! A blocking client with one connection, which it opens again after a failure.

use std::io::{self, BufReader, ErrorKind, Read};
use std::ops::ControlFlow;
use std::time::Duration;

use benchlab_engine::remote::client::{CallError, Refusal};
use benchlab_engine::remote::{Address, TOKEN_ADDRESSES_VARIABLE, TOKEN_VARIABLE};

use crate::transport::Connection;
use crate::wire::{
    Frame, LARGEST_PAYLOAD, Malformed, Packet, ResponseHeader, Status, read_payload,
};

/// The most of a server's error text that is kept.
const LONGEST_ERROR: usize = 2000;

pub struct Client {
    address: Address,
    timeout: Option<Duration>,
    /// Present only between whole exchanges, so that a late reply never answers a later request.
    connection: Option<BufReader<Connection>>,
    payload: Vec<u8>,
}

impl Client {
    /// Connects on first use. The timeout is the longest that the server may stay silent.
    pub fn new(address: Address, timeout: Option<Duration>) -> Self {
        Self {
            address,
            timeout,
            connection: None,
            payload: Vec::new(),
        }
    }

    /// Connects now, so that the next call does not have to.
    pub fn connect(&mut self) -> Result<(), CallError> {
        self.connection = Some(self.take_connection()?);
        Ok(())
    }

    /// Sends a frame of operation `Infer`.
    pub fn infer(&mut self, request: &Frame<'_>) -> Result<Packet<'_>, CallError> {
        let mut connection = self.send(request)?;
        let (status, size) = self.receive(&mut connection)?;
        if let Status::Chunk | Status::End = status {
            return Err(Malformed("a stream came in place of one tensor".into()).into());
        }
        self.connection = Some(connection);
        match status {
            Status::Ok => Ok(Packet::decode(&self.payload[..size])?),
            _ => Err(self.refusal(size)),
        }
    }

    /// Sends a frame of operation `Stream`. `Break` abandons the stream by closing the connection.
    pub fn stream(
        &mut self,
        request: &Frame<'_>,
        mut receive: impl FnMut(Packet<'_>) -> ControlFlow<()>,
    ) -> Result<(), CallError> {
        let mut connection = self.send(request)?;
        loop {
            match self.receive(&mut connection)? {
                (Status::Chunk, size) => {
                    if receive(Packet::decode(&self.payload[..size])?).is_break() {
                        return Ok(());
                    }
                }
                (Status::End, _) => {
                    self.connection = Some(connection);
                    return Ok(());
                }
                // Some servers follow this with an end frame and some do not, so we reconnect.
                (Status::Error, size) => return Err(self.refusal(size)),
                (Status::Ok, _) => {
                    return Err(Malformed("one tensor came in place of a stream".into()).into());
                }
            }
        }
    }

    fn take_connection(&mut self) -> Result<BufReader<Connection>, CallError> {
        if let Some(connection) = self.connection.take() {
            return Ok(connection);
        }
        let opened = Connection::open(&self.address, self.timeout);
        opened
            .map(BufReader::new)
            .map_err(|cause| CallError::Unreachable {
                address: self.address.clone(),
                cause,
            })
    }

    fn send(&mut self, request: &Frame<'_>) -> Result<BufReader<Connection>, CallError> {
        let mut connection = self.take_connection()?;
        match request
            .write_to(connection.get_ref())
            .map_err(|error| self.failure(error))
        {
            Ok(()) => Ok(connection),
            // A server that hangs up in the middle of a request may have said why.
            Err(lost @ CallError::Lost(_)) => match self.receive(&mut connection) {
                Ok((Status::Error, size)) => Err(self.refusal(size)),
                _ => Err(lost),
            },
            Err(other) => Err(other),
        }
    }

    /// Leaves the payload at the start of `self.payload`, and gives its size.
    fn receive(&mut self, connection: &mut impl Read) -> Result<(Status, usize), CallError> {
        let mut header = [0; ResponseHeader::LEN];
        (connection.read_exact(&mut header)).map_err(|error| self.failure(error))?;
        let ResponseHeader { status, size } = ResponseHeader::decode(&header);
        let status = status.map_err(|code| Malformed(format!("its status is {code}")))?;
        if size > LARGEST_PAYLOAD {
            return Err(
                Malformed(format!("it claims {size} bytes, past the limit of 1 GiB")).into(),
            );
        }
        match read_payload(connection, size, &mut self.payload) {
            Ok(_) => Ok((status, size)),
            Err(error) => Err(self.failure(error)),
        }
    }

    fn refusal(&self, size: usize) -> CallError {
        let text = match &self.payload[..size.min(LONGEST_ERROR)] {
            [] => "an error with no text".into(),
            text => String::from_utf8_lossy(text).into_owned(),
        };
        let cause = cause_of(&text);
        CallError::Refused { text, cause }
    }

    fn failure(&self, error: io::Error) -> CallError {
        match (error.kind(), self.timeout) {
            (ErrorKind::WouldBlock | ErrorKind::TimedOut, Some(time)) => CallError::TimedOut(time),
            _ => CallError::Lost(error),
        }
    }
}

impl From<Malformed> for CallError {
    fn from(malformed: Malformed) -> Self {
        Self::Malformed(malformed.to_string())
    }
}

/// An error frame has no code, so its text must tell.
fn cause_of(text: &str) -> Refusal {
    let remedy = if text.starts_with("Deserialization error") {
        "check `dialect`: kapsl-ipc 0.4 takes `kirq`, and earlier versions `bare`".into()
    } else if text.starts_with("Unauthorized") {
        format!(
            "set {TOKEN_VARIABLE} to the server's token, and {TOKEN_ADDRESSES_VARIABLE} to its address"
        )
    } else if text.starts_with("Model not loaded") {
        return Refusal::ModelNotLoaded;
    } else if text.starts_with("Model ") && text.ends_with(" not found") {
        "check the model's `id`".into()
    } else if text.starts_with("Invalid input") {
        "check the input's shape and type".into()
    } else {
        return Refusal::ServerFailed;
    };
    Refusal::BadRequest { remedy }
}
