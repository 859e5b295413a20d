//! One request on a link, as a [`Process`].

use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc, oneshot};

use super::frame::{self, Kind};
use super::link::{Event, Link, Manner};
use super::message::Exit;
use crate::error::{self, Cause, Error, Result};
use crate::lock;
use crate::process::{CHUNK, Driver, Input, Output, Process};

/// A request that is on its way. Dropping it cancels the request.
pub struct Opening {
    link: Arc<Link>,
    number: u32,
    inbox: mpsc::UnboundedReceiver<Event>,
    credit: Arc<Semaphore>,
}

pub struct Stream {
    pub process: Process,
    /// Ready once the process has exited.
    pub exit: oneshot::Receiver<Exit>,
}

impl Drop for Opening {
    fn drop(&mut self) {
        self.link.cancel(self.number);
    }
}

impl Opening {
    pub(super) fn new(
        link: Arc<Link>,
        number: u32,
        inbox: mpsc::UnboundedReceiver<Event>,
        credit: Arc<Semaphore>,
    ) -> Self {
        Self { link, number, inbox, credit }
    }

    /// `Some` if the request ended without an acknowledgement. The error is `NotStarted` only where that is certain.
    async fn first_event(&mut self) -> Result<Option<Exit>> {
        let label = &self.link.peer().label;
        match self.inbox.recv().await {
            Some(Event::Started) => Ok(None),
            Some(Event::Exit(exit)) if exit.stale.is_some() => {
                Err(Error::new(error::Kind::NotStarted, "the agent there keeps going stale")
                    .because(Cause::Stale)
                    .at(label))
            }
            Some(Event::Exit(exit)) => Ok(Some(exit)),
            Some(Event::Lost(loss)) if loss.manner == Manner::Orderly => Err(loss.error(error::Kind::NotStarted)),
            Some(Event::Lost(loss)) => Err(loss.error(error::Kind::Unreachable)),
            Some(Event::Output(..)) | None => {
                Err(Error::unreachable("the connection closed").because(Cause::Lost).at(label))
            }
        }
    }

    /// For requests that have no input or output.
    pub async fn finished(mut self) -> Result<Exit> {
        loop {
            if let Some(exit) = self.first_event().await? {
                return Ok(exit);
            }
        }
    }

    pub async fn started(mut self) -> Result<Stream> {
        if let Some(exit) = self.first_event().await? {
            return Err(Error::unreachable(exit.error.unwrap_or_default()).at(&self.link.peer().label));
        }
        let (process, Driver { input, output }) = Process::new();
        let (exited, exit) = oneshot::channel();
        tokio::spawn(async move {
            let sending = send(self.link.clone(), self.number, self.credit.clone(), input);
            tokio::select! {
                () = sending => {}
                () = self.receive(&output, exited) => {}
                () = output.closed() => {}
            }
        });
        Ok(Stream { process, exit })
    }

    async fn receive(&mut self, output: &mpsc::Sender<Output>, exited: oneshot::Sender<Exit>) {
        let mut consumed = 0;
        let last = loop {
            match self.inbox.recv().await {
                Some(Event::Output(kind, unread)) => {
                    let event = if kind == Kind::Data { Output::Stdout } else { Output::Stderr };
                    let mut data = std::mem::take(&mut *lock(&unread)).freeze();
                    while !data.is_empty() {
                        let piece = data.split_to(data.len().min(CHUNK));
                        consumed += piece.len();
                        let _ = output.send(event(piece)).await;
                        if consumed >= frame::WINDOW / 4 {
                            self.link.grant(self.number, std::mem::take(&mut consumed)).await;
                        }
                    }
                }
                Some(Event::Exit(exit)) => {
                    let code = exit.code.unwrap_or(exit.error.is_some().into());
                    if let Some(error) = &exit.error {
                        let _ = output.send(Output::Stderr(error.clone().into())).await;
                    }
                    let _ = exited.send(exit);
                    break Output::Exit(code);
                }
                Some(Event::Lost(loss)) => break Output::Lost(loss.message),
                Some(Event::Started) | None => return,
            }
        };
        let _ = output.send(last).await;
    }
}

/// Never returns: the stream lasts as long as its output.
async fn send(link: Arc<Link>, number: u32, credit: Arc<Semaphore>, mut input: mpsc::Receiver<Input>) {
    while let Some(next) = input.recv().await {
        match next {
            Input::Data(data) => {
                for piece in data.chunks(CHUNK) {
                    if let Ok(permit) = credit.acquire_many(piece.len() as u32).await {
                        permit.forget();
                    }
                    link.send_frame(Kind::Data, number, &[piece]).await;
                }
            }
            Input::Eof => link.send_frame(Kind::Eof, number, &[]).await,
            Input::Resize { columns, rows } => {
                link.send_frame(Kind::Resize, number, &[&frame::window_size(columns, rows)]).await;
            }
            Input::Interrupt => link.send_frame(Kind::Interrupt, number, &[]).await,
            Input::Lend(loan) => link.send_frame(Kind::Lend, number, &[&loan]).await,
        }
    }
    std::future::pending().await
}
