//! The client and the upstream, on one thread that never sleeps.
//!
//! Waking a sleeping peer would be charged to Envoy, and varies more than the filters do.

mod socket;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::Range;
use std::time::{Duration, Instant};

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};
use seawall_harness::{PATIENCE, Port};

use self::socket::Socket;
use crate::workload::Workload;

/// Enough requests in flight that Envoy's worker always has one to work on.
pub const CONNECTIONS: usize = 16;
const LISTENER: Token = Token(usize::MAX);

/// The connections to one Envoy.
pub struct Target {
    sockets: Range<usize>,
    sent: u64,
}

#[derive(Default)]
pub struct Batch {
    pub latencies: Vec<Duration>,
    pub statuses: BTreeMap<u16, u64>,
}

pub struct Load {
    workload: Workload,
    response: String,
    poll: Poll,
    listener: TcpListener,
    port: Port,
    sockets: Vec<Socket>,
}

impl Load {
    pub fn new(workload: Workload) -> Self {
        let port = Port::reserve();
        let poll = Poll::new().expect("epoll");
        let mut listener = TcpListener::bind(port.address()).expect("listening");
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE).expect("epoll");
        Self { workload, response: (workload.response)(), poll, listener, port, sockets: Vec::new() }
    }

    pub fn upstream(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn connect(&mut self, envoy: SocketAddr) -> Target {
        let first = self.sockets.len();
        for _ in 0..CONNECTIONS {
            self.add(TcpStream::connect(envoy).expect("connecting"));
        }
        Target { sockets: first..self.sockets.len(), sent: 0 }
    }

    fn add(&mut self, mut stream: TcpStream) {
        let (token, interest) = (Token(self.sockets.len()), Interest::READABLE | Interest::WRITABLE);
        self.poll.registry().register(&mut stream, token, interest).expect("epoll");
        self.sockets.push(Socket::new(stream));
    }

    /// Sends `count` requests, each connection's next as soon as its last is answered.
    pub fn run(&mut self, target: &mut Target, count: u64) -> Batch {
        let end = target.sent + count;
        for index in target.sockets.clone().take(count as usize) {
            self.request(index, target);
        }
        let mut batch = Batch::default();
        let mut events = Events::with_capacity(256);
        let mut last_answer = Instant::now();
        while batch.latencies.len() < count as usize {
            assert!(last_answer.elapsed() < PATIENCE, "Envoy stopped answering");
            // An interrupted poll gives no events, and is simply repeated.
            let _ = self.poll.poll(&mut events, Some(Duration::ZERO));
            for token in events.iter().map(|event| event.token()) {
                if token == LISTENER {
                    while let Ok((stream, _)) = self.listener.accept() {
                        self.add(stream);
                    }
                } else if let Some((status, latency)) = self.serve(token.0, target) {
                    last_answer = Instant::now();
                    batch.latencies.push(latency);
                    *batch.statuses.entry(status).or_default() += 1;
                    if target.sent < end {
                        self.request(token.0, target);
                    }
                }
            }
        }
        batch
    }

    fn request(&mut self, index: usize, target: &mut Target) {
        self.sockets[index].send((self.workload.request)(target.sent).as_bytes());
        target.sent += 1;
    }

    /// Answers a whole request, or gives the status and latency of a whole response.
    fn serve(&mut self, index: usize, target: &Target) -> Option<(u16, Duration)> {
        let socket = &mut self.sockets[index];
        socket.flush();
        let head = socket.receive()?;
        if !target.sockets.contains(&index) {
            socket.send(self.response.as_bytes());
            return None;
        }
        let status = head.split(' ').nth(1).and_then(|status| status.parse().ok());
        Some((status.expect("a status line"), socket.since_send()))
    }
}
