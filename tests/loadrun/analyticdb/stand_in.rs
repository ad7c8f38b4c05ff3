//! AnalyticDB as its manual describes it: a front that holds each statement to the documented
//! limits, rewrites it, and passes it to MariaDB.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::dialect::{self, State};
use crate::support::{Case, Kind, Server, execute, wait_until};

const QUERY: u8 = 0x03;
const PREPARE: u8 = 0x16;

/// What happens to a statement.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// The connection ends before it runs.
    Lost,
    /// It runs, and the connection ends before the answer.
    Unanswered,
    /// It is answered and not run.
    Swallowed,
    /// It waits until [`State::holds`] is off, and is then lost.
    Held,
}

pub struct StandIn {
    pub case: Case,
    state: Arc<Mutex<State>>,
}

impl StandIn {
    /// With a table `t`, given in AnalyticDB's own words.
    pub fn with_table(definition: &str) -> Self {
        let case = Case::new(&Server::shared(Kind::Mariadb));
        case.sql(&dialect::own_table(&format!("CREATE TABLE t {definition}")));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let front = listener.local_addr().unwrap().to_string();
        case.use_url(case.url().replace(&case.server.address(), &front));
        let state = Arc::new(Mutex::new(State::new(case.connect())));
        let (shared, address) = (Arc::downgrade(&state), case.server.address());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(state) = shared.upgrade() else { return };
                let server = TcpStream::connect(&address).unwrap();
                std::thread::spawn(move || {
                    relay(&client, &server, &state);
                    let _ = [client, server].map(|side| side.shutdown(Shutdown::Both));
                });
            }
        });
        Self { case, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Befalls the statement with `text` in it that comes after `spared` others.
    pub fn arrange(&self, mishap: Mishap, text: &'static str, spared: usize) {
        let mut state = self.state();
        state.holds |= mishap == Mishap::Held;
        state.mishaps.push((mishap, text, spared));
    }

    pub fn wait_for_mishaps(&self) {
        wait_until("the statement comes", || self.state().mishaps.is_empty());
    }

    pub fn count_of(&self, text: &str) -> usize {
        self.state().log.iter().filter(|sql| sql.contains(text)).count()
    }

    #[track_caller]
    pub fn has_only_its_tables(&self) {
        let mut tables = self.case.query("SHOW TABLES").concat();
        tables.retain(|table| !table.starts_with("odps_"));
        assert_eq!(tables, ["loadrun_ledger", "t"]);
    }
}

impl std::ops::Deref for StandIn {
    type Target = Case;

    fn deref(&self) -> &Case {
        &self.case
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let breaches = std::mem::take(&mut self.state().breaches);
        assert!(
            breaches.is_empty() || std::thread::panicking(),
            "not for AnalyticDB: {breaches:?}"
        );
    }
}

fn relay(mut client: &TcpStream, mut server: &TcpStream, state: &Mutex<State>) -> Option<()> {
    let _ = [client, server].map(|side| side.set_nodelay(true));
    let (mut from, mut to) = (server.try_clone().ok()?, client.try_clone().ok()?);
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Both)
    });
    loop {
        let mut header = [0; 4];
        client.read_exact(&mut header).ok()?;
        let mut packet = vec![0; u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize];
        client.read_exact(&mut packet).ok()?;
        if let (0, [command @ (QUERY | PREPARE), sql @ ..]) = (header[3], &packet[..]) {
            let verb = if *command == PREPARE { "PREPARE " } else { "" };
            let sql = answer(&format!("{verb}{}", String::from_utf8_lossy(sql)), state)?;
            packet = [&[QUERY], sql.as_bytes()].concat();
        }
        header[..3].copy_from_slice(&(packet.len() as u32).to_le_bytes()[..3]);
        server.write_all(&[&header[..], &packet].concat()).ok()?;
    }
}

/// What MariaDB is to run. `None` ends the connection.
fn answer(sql: &str, shared: &Mutex<State>) -> Option<String> {
    let mut state = shared.lock();
    state.log.push(sql.to_owned());
    let mut due = None;
    state.mishaps.retain_mut(|(mishap, text, spared)| {
        if !sql.contains(*text) || due.is_some() {
            return true;
        }
        due = (*spared == 0).then_some(*mishap);
        *spared = spared.saturating_sub(1);
        due.is_none()
    });
    match due {
        None => return Some(state.translate(sql)),
        Some(Mishap::Swallowed) => return Some("DO 0".to_owned()),
        Some(Mishap::Lost) => {}
        Some(Mishap::Unanswered) => {
            let sql = state.translate(sql);
            execute(&mut state.backend, &sql);
        }
        Some(Mishap::Held) => {
            drop(state);
            wait_until("the test lets go", || !shared.lock().holds);
        }
    }
    None
}
