//! A TCP relay on loopback that is slow, stops or breaks on demand.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Open,
    Frozen,
    Cut,
}

pub struct Relay {
    pub port: u16,
    pub state: watch::Sender<State>,
    /// For the client and for the server: the longest chain of crossings behind anything that it has been given.
    heard: Arc<[AtomicU32; 2]>,
}

impl Relay {
    /// `delay` applies in each direction.
    pub async fn to(target: u16, delay: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, state) = (listener.local_addr().unwrap().port(), watch::Sender::new(State::Open));
        let heard = Arc::<[AtomicU32; 2]>::default();
        let (watcher, counts) = (state.subscribe(), heard.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let server = TcpStream::connect(("127.0.0.1", target)).await.unwrap();
                client.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
                let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), server.into_split());
                let (mut watcher, counts) = (watcher.clone(), counts.clone());
                tokio::spawn(async move {
                    let both = async {
                        let [client, server] = &*counts;
                        tokio::join!(
                            copy(from_client, to_server, delay, client, server),
                            copy(from_server, to_client, delay, server, client)
                        );
                    };
                    tokio::pin!(both);
                    tokio::select! {
                        biased;
                        _ = watcher.wait_for(|&state| state != State::Open) => {}
                        () = &mut both => return,
                    }
                    let _ = watcher.wait_for(|&state| state == State::Cut).await;
                });
            }
        });
        Self { port, state, heard }
    }

    /// How often the client has had an answer to something that it sent after the last one. This needs a delay.
    pub fn round_trips(&self) -> u32 {
        self.heard[0].load(Relaxed).div_ceil(2)
    }

    /// Later connections work. The tests' runtime has one thread, so the yield lets each open one see the change.
    pub async fn freeze_open_connections(&self) {
        self.state.send_replace(State::Frozen);
        tokio::task::yield_now().await;
        self.state.send_replace(State::Open);
    }
}

async fn copy(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, delay: Duration, source: &AtomicU32, sink: &AtomicU32) {
    let (sender, mut receiver) = mpsc::channel::<(Instant, u32, Vec<u8>)>(64);
    let reading = async move {
        let mut data = Vec::with_capacity(65536);
        while from.read_buf(&mut data).await.unwrap_or(0) > 0 {
            let _ = sender.send((Instant::now() + delay, source.load(Relaxed) + 1, data.split_off(0))).await;
        }
    };
    let writing = async move {
        while let Some((due, crossings, data)) = receiver.recv().await {
            sleep_until(due).await;
            sink.fetch_max(crossings, Relaxed);
            let _ = to.write_all(&data).await;
        }
    };
    tokio::join!(reading, writing);
}
