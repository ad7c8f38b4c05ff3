//! Answers that only a cluster gives, which the one-node engine cannot be made to.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{JoinHandle, spawn};

use crate::support::Server;

const MORE_RESULTS: u8 = 8;

fn packet(sequence: u8, body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_le_bytes()[..3], &[sequence], body].concat()
}

fn error(sequence: u8, code: u16, message: &str) -> Vec<u8> {
    packet(sequence, &[&[0xff][..], &code.to_le_bytes(), b"#HY000", message.as_bytes()].concat())
}

/// A whole packet, with its header.
fn read_packet(from: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut packet = vec![0; 4];
    from.read_exact(&mut packet)?;
    packet.resize(4 + u32::from_le_bytes([packet[0], packet[1], packet[2], 0]) as usize, 0);
    from.read_exact(&mut packet[4..]).map(|()| packet)
}

/// Turns one client away. The thread returns the user name that it gave.
pub fn oracle_tenant() -> (SocketAddr, JoinHandle<String>) {
    const USER_AT: usize = 36;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let login = spawn(move || {
        let mut client = listener.accept().unwrap().0;
        let greeting = b"\x0a5.7.25\0\x01\0\0\0salt8byt\0\x09\xa2\x2d\x02\0\x08\0\x15\
            \0\0\0\0\0\0\0\0\0\0salt-12-more\0mysql_native_password\0";
        client.write_all(&packet(0, greeting)).unwrap();
        let login = read_packet(&mut client).unwrap();
        let refusal = "Oracle tenant for current client driver is not supported";
        client.write_all(&error(2, 1235, refusal)).unwrap();
        String::from_utf8_lossy(login[USER_AT..].split(|&byte| byte == 0).next().unwrap()).into()
    });
    (address, login)
}

/// Stands before `server`, and answers the `nth` commit with `code`, which the server gets only if
/// `commits`. Returns its URL, and how many commits it has seen.
pub fn failing_a_commit(
    server: &Server,
    nth: usize,
    code: u16,
    commits: bool,
) -> (String, Arc<AtomicUsize>) {
    let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.address());
    let url = server.url.replace(&upstream, &listener.local_addr().unwrap().to_string());
    let seen = Arc::new(AtomicUsize::new(0));
    let counter = seen.clone();
    spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, counter) = (TcpStream::connect(&upstream).unwrap(), counter.clone());
            spawn(move || {
                let is_due = || counter.fetch_add(1, SeqCst) + 1 == nth;
                let _ = relay(&client, &server, is_due, code, commits);
                server.shutdown(Shutdown::Both)
            });
        }
    });
    (url, seen)
}

fn relay(
    client: &TcpStream,
    server: &TcpStream,
    is_due: impl Fn() -> bool,
    code: u16,
    commits: bool,
) -> io::Result<()> {
    [client, server].iter().try_for_each(|socket| socket.set_nodelay(true))?;
    let spoils = Arc::new(AtomicBool::new(false));
    let (mut answers, mut back, spoiled) =
        (server.try_clone()?, client.try_clone()?, spoils.clone());
    spawn(move || {
        while let Ok(mut answer) = read_packet(&mut answers) {
            if spoiled.load(SeqCst) {
                // The low bits of an OK packet's status, whose counts are short here.
                if answer[7] & MORE_RESULTS != 0 {
                    continue;
                }
                spoiled.store(false, SeqCst);
                answer = error(1, code, "the cluster is in trouble");
            }
            back.write_all(&answer)?;
        }
        back.shutdown(Shutdown::Both)
    });
    let (mut requests, mut onward) = (client.try_clone()?, server);
    loop {
        let mut request = read_packet(&mut requests)?;
        if request.ends_with(b"; COMMIT") && is_due() {
            if !commits {
                request = packet(0, b"\x03ROLLBACK");
            }
            spoils.store(true, SeqCst);
        }
        onward.write_all(&request)?;
    }
}
