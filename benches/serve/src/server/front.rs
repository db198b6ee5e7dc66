//! One client's connection, from its first request to its end.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use benchlab_kapsl::transport::Connection;
use benchlab_kapsl::wire::{Frame, LARGEST_PAYLOAD, RequestHeader};
use benchlab_record::Outcome;

use super::Front;
use super::process::Process;
use super::relay::Relay;
use crate::ledger::Stage;

/// A connection's place in the ledger, which is free again when this is dropped.
pub(super) struct Slot {
    front: Arc<Front>,
    number: u32,
}

/// Ends, with or without an error, when the connection is of no more use.
pub(super) fn serve(slot: &Slot, client: &Connection) -> io::Result<()> {
    let front = &slot.front;
    // Bytes that a worker read and gave back come before those still in the socket.
    let mut requests = Cursor::new(Vec::new()).chain(client);
    let mut relay = Relay::default();
    #[cfg(unix)]
    let mut may_lend = true;
    loop {
        let mut header_bytes = [0; RequestHeader::LEN];
        requests.read_exact(&mut header_bytes)?;
        let header = RequestHeader::decode(&header_bytes);
        let id = header.model_id;
        if header.size > LARGEST_PAYLOAD {
            let reason = format!(
                "Invalid input: {} bytes are past the limit of 1 GiB",
                header.size
            );
            return Frame::error(&reason).write_to(client);
        }
        let size = header.size as u64;
        let process = match front.models.get(&id) {
            Some(Ok(process)) if process.ending().is_none() => process,
            _ => {
                Frame::error(&front.excuse(id)).write_to(client)?;
                io::copy(&mut (&mut requests).take(size), &mut io::sink())?;
                continue;
            }
        };
        #[cfg(unix)]
        if std::mem::take(&mut may_lend)
            && let Some((stage, unanswered)) = slot.lend(process, client, &header_bytes)?
        {
            requests = Cursor::new(unanswered).chain(client);
            if front.settle(stage, id, process, client)? {
                continue;
            }
            return Ok(());
        }
        let payload = (&mut requests).take(size);
        let stage = relay.exchange(&header_bytes, &process.link, payload, client)?;
        if !front.settle(stage, id, process, client)? {
            return Ok(());
        }
    }
}

impl Slot {
    pub(super) fn take(front: &Arc<Front>) -> Option<Self> {
        let number = front.free_slots.lock().ok()?.pop()?;
        let front = Arc::clone(front);
        Some(Self { front, number })
    }

    /// Waits until the worker is done with the connection, and gives its stage and the bytes that
    /// were read and not answered. Gives nothing if the worker could not be reached.
    #[cfg(unix)]
    fn lend(
        &self,
        process: &Process,
        client: &Connection,
        header: &[u8],
    ) -> io::Result<Option<(Stage, Vec<u8>)>> {
        let Connection::Socket(socket) = client;
        let entry = self.front.ledger.entry(self.number);
        entry.set(Stage::Torn);
        let Ok(mut link) = crate::link::lend(&process.link, socket, self.number, header) else {
            return Ok(None);
        };
        let mut unanswered = Vec::new();
        link.read_to_end(&mut unanswered)?;
        // The worker's descriptor shared this setting with ours.
        socket.set_nonblocking(false)?;
        Ok(Some((entry.get(), unanswered)))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Ok(mut free) = self.front.free_slots.lock() {
            free.push(self.number);
        }
    }
}

impl Front {
    /// Sends the error that a dead worker owes, and says whether the connection can go on.
    fn settle(
        &self,
        stage: Stage,
        id: u32,
        process: &Process,
        client: &Connection,
    ) -> io::Result<bool> {
        if let Stage::Answering | Stage::Streaming = stage {
            process.wait_briefly_for_ending();
            Frame::error(&self.excuse(id)).write_to(client)?;
        }
        // After a broken stream, clients disagree on whether an end frame follows.
        Ok(matches!(stage, Stage::Idle | Stage::Answering))
    }

    /// Why a model gives no answer. The front reads no tokens, so behind one it tells no details.
    fn excuse(&self, id: u32) -> String {
        let (opening, outcome) = match self.models.get(&id) {
            None => return format!("Model {id} not found"),
            Some(Err(outcome)) => ("Model not loaded", Some(outcome.clone())),
            Some(Ok(process)) => ("Backend error", process.ending()),
        };
        let reason = match outcome {
            // The log is for the server's owner, and may hold other clients' data.
            Some(Outcome::Crashed { reason, .. } | Outcome::TimedOut { reason, .. }) => {
                Some(reason)
            }
            other => other.and_then(|outcome| outcome.reason()),
        };
        match reason.filter(|_| !self.has_token) {
            Some(reason) => format!("{opening}: model {id}: {reason}"),
            None => format!("{opening}: model {id} does not answer; see the server's log"),
        }
    }
}
