//! A TCP proxy on loopback that fails as networks do. It knows nothing of what it carries.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::try_join;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};
use tokio::task::{JoinHandle, JoinSet};

use crate::patience::soon;

/// One address in front of a server. Dropping it closes every connection.
pub struct Proxy {
    pub addr: SocketAddr,
    state: Arc<Mutex<State>>,
    listening: JoinHandle<()>,
}

struct State {
    /// Where new connections go. With none, they are closed at once.
    upstream: Option<SocketAddr>,
    /// One for each connection accepted so far.
    links: Vec<watch::Sender<Link>>,
    trap: Option<Trap>,
    /// The last bytes that were passed on since the last cut, by [`Toward`].
    recent: [Vec<u8>; 2],
}

#[derive(Clone, Copy)]
pub enum Toward {
    Server,
    Client,
}

/// Whether the server gets the bytes that set off a stall.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Before,
    After,
}

struct Trap {
    moment: Moment,
    bytes: &'static [u8],
    sprung: oneshot::Sender<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Flowing,
    Stalled,
    Cut,
}

impl Proxy {
    pub async fn to(upstream: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let addr = listener.local_addr().expect("a bound socket");
        let state =
            State { upstream: Some(upstream), links: Vec::new(), trap: None, recent: Default::default() };
        let state = Arc::new(Mutex::new(state));
        Self { addr, state: state.clone(), listening: tokio::spawn(listen(listener, state)) }
    }

    /// Silences the open connections: they carry nothing, not even a close. New ones work.
    pub fn stall(&self) {
        self.set_links(Link::Stalled);
    }

    /// Stalls the next connection whose client sends `bytes`. The future resolves once one has.
    pub fn stall_at(&self, moment: Moment, bytes: &'static [u8]) -> impl Future<Output = ()> + use<> {
        let (sprung, stalled) = oneshot::channel();
        lock(&self.state).trap = Some(Trap { moment, bytes, sprung });
        async { soon("the bytes to stall at", stalled).await.expect("one trap at a time") }
    }

    /// Lets stalled connections flow again, with nothing lost.
    pub fn resume(&self) {
        self.set_links(Link::Flowing);
    }

    /// Closes the open connections, at both ends. New ones work.
    pub fn cut(&self) {
        self.set_links(Link::Cut);
        lock(&self.state).recent = Default::default();
    }

    /// Closes each new connection at once, until [`Self::forward_to`]. Open ones are left alone.
    pub fn refuse(&self) {
        lock(&self.state).upstream = None;
    }

    pub fn forward_to(&self, upstream: SocketAddr) {
        lock(&self.state).upstream = Some(upstream);
    }

    /// Whether `bytes` are among the last that it has passed on since the last cut.
    pub fn just_carried(&self, toward: Toward, bytes: &[u8]) -> bool {
        lock(&self.state).recent[toward as usize].windows(bytes.len()).any(|part| part == bytes)
    }

    fn set_links(&self, to: Link) {
        for link in lock(&self.state).links.iter().filter(|link| *link.borrow() != Link::Cut) {
            link.send_replace(to);
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().expect("no panic under the lock")
}

fn remember(state: &Mutex<State>, toward: Toward, bytes: &[u8]) {
    const REMEMBERED: usize = 4096;
    let recent = &mut lock(state).recent[toward as usize];
    recent.extend_from_slice(bytes);
    recent.drain(..recent.len().saturating_sub(REMEMBERED));
}

async fn listen(listener: TcpListener, state: Arc<Mutex<State>>) {
    let mut relays = JoinSet::new();
    loop {
        let (client, _) = listener.accept().await.expect("a connection");
        let link = watch::Sender::new(Link::Flowing);
        let mut locked = lock(&state);
        locked.links.push(link.clone());
        if let Some(upstream) = locked.upstream {
            relays.spawn(relay(client, upstream, link, state.clone()));
        }
    }
}

async fn relay(
    mut client: TcpStream,
    upstream: SocketAddr,
    switch: watch::Sender<Link>,
    state: Arc<Mutex<State>>,
) {
    let mut link = switch.subscribe();
    let copy = async {
        let mut server = TcpStream::connect(upstream).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
            (client.split(), server.split());
        let replies = async {
            let mut buffer = vec![0; 8 << 10];
            while let length @ 1.. = from_server.read(&mut buffer).await? {
                to_client.write_all(&buffer[..length]).await?;
                remember(&state, Toward::Client, &buffer[..length]);
            }
            to_client.shutdown().await
        };
        let requests = async {
            let mut buffer = vec![0; 64 << 10];
            while let length @ 1.. = from_client.read(&mut buffer).await? {
                let mut unsent = &buffer[..length];
                let is_set_off =
                    |trap: &mut Trap| unsent.windows(trap.bytes.len()).any(|part| part == trap.bytes);
                let trap = lock(&state).trap.take_if(is_set_off);
                if let Some(trap) = trap {
                    if trap.moment == Moment::After {
                        to_server.write_all(std::mem::take(&mut unsent)).await?;
                    }
                    switch.send_replace(Link::Stalled);
                    let _ = trap.sprung.send(());
                    tokio::task::yield_now().await;
                }
                remember(&state, Toward::Server, unsent);
                to_server.write_all(unsent).await?;
            }
            to_server.shutdown().await
        };
        try_join(replies, requests).await
    };
    tokio::pin!(copy);
    loop {
        let now = *link.borrow_and_update();
        if now == Link::Cut {
            return;
        }
        // A copy that is not polled keeps its sockets and its buffers: that is the stall.
        tokio::select! {
            biased;
            _ = link.changed() => {}
            _ = &mut copy, if now == Link::Flowing => return,
        }
    }
}
