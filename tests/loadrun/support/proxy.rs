//! A slow or faulty network between a client and a server. It cannot cut a TLS connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{Kind, Server, postgres};

const CHUNK: usize = 256 << 10;
/// Enough that the latency never limits the bandwidth.
const CHUNKS_IN_FLIGHT: usize = 4096;
const HEADER: usize = 4;
/// A first packet this short asks for TLS, after which there are no packets to see.
const TLS_REQUEST: [u8; HEADER] = [32, 0, 0, 1];
const COM_QUERY: u8 = 3;
const POSTGRES_TLS_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

/// Where to cut one connection. Counts run over all connections from when the cut is armed, and
/// the next COMMIT is number 1.
#[derive(Clone, Copy, Debug)]
pub enum Cut {
    /// The server never gets this COMMIT.
    BeforeCommit(usize),
    /// The server gets this COMMIT, and the client never gets the answer.
    AfterCommit(usize),
    /// The server gets this COMMIT that long after the client lost the connection.
    DuringCommit(usize, Duration),
    /// The server gets only this many more bytes.
    AtByte(usize),
}

pub struct Proxy {
    /// The server as seen through the proxy.
    pub server: Server,
    link: Arc<Link>,
}

#[derive(Default)]
struct Link {
    state: Mutex<State>,
    silence_ended: Condvar,
}

#[derive(Default)]
struct State {
    round_trip: Duration,
    silent: bool,
    closed: bool,
    armed: Option<Cut>,
    cuts: usize,
    commits: usize,
    bytes: usize,
}

impl Proxy {
    pub fn start(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let upstream = server.address();
        let url = server.url.replace(&upstream, &listener.local_addr().unwrap().to_string());
        assert_ne!(url, server.url, "the server's URL must name its port");
        let proxy = Self { server: Server { kind: server.kind, url }, link: Arc::default() };
        let (link, kind) = (proxy.link.clone(), server.kind);
        spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !link.state.lock().closed) {
                // With the server down, the client sees its connection close.
                let _ = TcpStream::connect(&upstream)
                    .and_then(|server| join(kind, client, server, &link));
            }
        });
        proxy
    }

    /// Delays each direction by half of `round_trip`.
    pub fn add_latency(&self, round_trip: Duration) {
        self.link.state.lock().round_trip = round_trip;
    }

    /// Arms one cut, in place of any that has not happened yet.
    pub fn cut(&self, cut: Cut) {
        let mut state = self.link.state.lock();
        (state.armed, state.commits, state.bytes) = (Some(cut), 0, 0);
    }

    /// How many cuts have happened.
    pub fn cuts(&self) -> usize {
        self.link.state.lock().cuts
    }

    /// The COMMITs seen since the start, or since a cut was last armed.
    pub fn commits(&self) -> usize {
        self.link.state.lock().commits
    }

    /// The bytes that clients sent in that time.
    pub fn bytes(&self) -> usize {
        self.link.state.lock().bytes
    }

    /// Holds back everything in both directions, on new connections too, and closes nothing.
    pub fn go_silent(&self) {
        self.link.state.lock().silent = true;
    }

    pub fn resume(&self) {
        self.link.state.lock().silent = false;
        self.link.silence_ended.notify_all();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.link.state.lock().closed = true;
        self.resume();
        // Wakes the listening thread, which then ends.
        let _ = TcpStream::connect(self.server.address());
    }
}

impl State {
    /// Counts a client's packet. If the cut falls on it: how many of its bytes still reach the
    /// server, and how late.
    fn cut_in(&mut self, packet: &[u8]) -> Option<(usize, Duration)> {
        let bytes_before = self.bytes;
        self.bytes += packet.len();
        self.commits += usize::from(is_commit(packet));
        let remainder = match self.armed? {
            Cut::BeforeCommit(n) if self.commits >= n => (0, Duration::ZERO),
            Cut::AfterCommit(n) if self.commits >= n => (packet.len(), Duration::ZERO),
            Cut::DuringCommit(n, delay) if self.commits >= n => (packet.len(), delay),
            Cut::AtByte(n) if self.bytes > n => (n - bytes_before, Duration::ZERO),
            _ => return None,
        };
        self.armed = None;
        self.cuts += 1;
        Some(remainder)
    }
}

/// A query whose last word is COMMIT, which may follow other statements.
fn is_commit(packet: &[u8]) -> bool {
    let ([b'Q', 0, _, _, _, text @ .., 0] | [_, _, _, 0, COM_QUERY, text @ ..]) = packet else {
        return false;
    };
    let mut words = text.rsplit(|&byte| byte <= b' ' || byte == b';').filter(|w| !w.is_empty());
    words.next().is_some_and(|word| word.eq_ignore_ascii_case(b"COMMIT"))
}

fn join(kind: Kind, client: TcpStream, server: TcpStream, link: &Arc<Link>) -> io::Result<()> {
    let to_client = Wire::to(client.try_clone()?, link.clone())?;
    let to_server = Wire::to(server.try_clone()?, link.clone())?;
    let link = link.clone();
    spawn(move || carry_requests(kind, &client, &to_server, &link));
    spawn(move || carry(&server, &to_client));
    Ok(())
}

fn carry_requests(kind: Kind, client: &TcpStream, wire: &Wire, link: &Link) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(CHUNK, client);
    let mut packets = Vec::new();
    let first = reader.fill_buf()?;
    if first.starts_with(&TLS_REQUEST) || first.starts_with(&POSTGRES_TLS_REQUEST) {
        return carry(reader, wire);
    }
    if kind == Kind::Postgres {
        // The first message has no tag.
        wire.send(postgres::message(0, &postgres::read_body(&mut reader)?).split_off(1))?;
    }
    loop {
        let start = packets.len();
        if kind == Kind::Postgres {
            let (tag, body) = postgres::read_message(&mut reader)?;
            packets.extend(postgres::message(tag, &body));
        } else {
            let mut header = [0; HEADER];
            reader.read_exact(&mut header)?;
            packets.extend(header);
            let length = u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize;
            packets.resize(start + HEADER + length, 0);
            reader.read_exact(&mut packets[start + HEADER..])?;
        }

        let cut = link.state.lock().cut_in(&packets[start..]);
        if let Some((kept, delay)) = cut {
            client.shutdown(Shutdown::Both)?;
            sleep(delay);
            packets.truncate(start + kept);
            return wire.send(packets);
        }
        if reader.buffer().is_empty() || packets.len() >= CHUNK {
            wire.send(std::mem::take(&mut packets))?;
        }
    }
}

fn carry(mut from: impl Read, wire: &Wire) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => wire.send(buffer[..length].to_vec())?,
        }
    }
}

/// One direction of a connection. Dropping it closes that direction, once all is delivered.
struct Wire(SyncSender<(Instant, Vec<u8>)>);

impl Wire {
    fn to(mut peer: TcpStream, link: Arc<Link>) -> io::Result<Self> {
        peer.set_nodelay(true)?;
        let (sender, in_flight) = sync_channel::<(Instant, Vec<u8>)>(CHUNKS_IN_FLIGHT);
        spawn(move || {
            let one_way_unless_silent = || {
                let mut state = link.state.lock();
                link.silence_ended.wait_while(&mut state, |state| state.silent);
                state.round_trip / 2
            };
            for (sent, bytes) in in_flight {
                sleep(one_way_unless_silent().saturating_sub(sent.elapsed()));
                if peer.write_all(&bytes).is_err() {
                    break;
                }
            }
            one_way_unless_silent();
            peer.shutdown(Shutdown::Write)
        });
        Ok(Self(sender))
    }

    fn send(&self, bytes: Vec<u8>) -> io::Result<()> {
        self.0.send((Instant::now(), bytes)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}
