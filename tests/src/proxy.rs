//! A TCP proxy on loopback that fails as networks do. It knows nothing of what it carries.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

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
        let state = Arc::new(Mutex::new(State { upstream: Some(upstream), links: Vec::new() }));
        Self { addr, state: state.clone(), listening: tokio::spawn(listen(listener, state)) }
    }

    /// Silences the open connections: they carry nothing, not even a close. New ones work.
    pub fn stall(&self) {
        self.set_links(Link::Stalled);
    }

    /// Lets stalled connections flow again, with nothing lost.
    pub fn resume(&self) {
        self.set_links(Link::Flowing);
    }

    /// Closes the open connections, at both ends. New ones work.
    pub fn cut(&self) {
        self.set_links(Link::Cut);
    }

    /// Closes each new connection at once, until [`Self::forward_to`]. Open ones are left alone.
    pub fn refuse(&self) {
        lock(&self.state).upstream = None;
    }

    pub fn forward_to(&self, upstream: SocketAddr) {
        lock(&self.state).upstream = Some(upstream);
    }

    /// How many connections it has accepted, refused ones included.
    pub fn connections(&self) -> usize {
        lock(&self.state).links.len()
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

async fn listen(listener: TcpListener, state: Arc<Mutex<State>>) {
    let mut relays = JoinSet::new();
    loop {
        let (client, _) = listener.accept().await.expect("a connection");
        let (sender, link) = watch::channel(Link::Flowing);
        let mut state = lock(&state);
        state.links.push(sender);
        if let Some(upstream) = state.upstream {
            relays.spawn(relay(client, upstream, link));
        }
    }
}

async fn relay(mut client: TcpStream, upstream: SocketAddr, mut link: watch::Receiver<Link>) {
    let copy = async {
        let mut server = TcpStream::connect(upstream).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        copy_bidirectional(&mut client, &mut server).await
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
            changed = link.changed() => if changed.is_err() { return },
            _ = &mut copy, if now == Link::Flowing => return,
        }
    }
}
