//! Opens connections.

use std::time::Duration;

use mysql::{Conn, DriverError, OptsBuilder, SslOpts};

use super::classify::{Passing, classify};
use crate::manifest::{self, Address, Job, Tls};
use crate::target::{Fault, Outcome, account};

#[derive(Clone)]
pub struct Connector {
    target: manifest::Target,
    /// How long the server may take to answer a question that costs it nothing.
    pub silence: Duration,
    pub passing: Passing,
}

impl Connector {
    pub fn new(job: &Job) -> Self {
        let silence = account::silence(job);
        Self { target: job.target.clone(), silence, passing: Passing::NONE }
    }

    /// The same account on another server.
    pub fn at(&self, address: Address) -> Self {
        Self { target: manifest::Target { address, ..self.target.clone() }, ..*self }
    }

    pub fn place(&self) -> String {
        account::place(&self.target)
    }

    /// A connection that gives up on any answer that takes longer than `silence`.
    pub fn connect(&self) -> Outcome<Conn> {
        self.connect_with(Some(self.silence))
    }

    pub fn connect_with(&self, timeout: Option<Duration>) -> Outcome<Conn> {
        let connected = match Conn::new(self.options(self.target.tls, timeout)) {
            Err(mysql::Error::DriverError(DriverError::TlsNotSupported))
                if self.target.tls == Tls::Preferred =>
            {
                Conn::new(self.options(Tls::Off, timeout))
            }
            connected => connected,
        };
        connected.map_err(|error| account::unreachable(&self.target, self.classify(error)))
    }

    fn options(&self, tls: Tls, timeout: Option<Duration>) -> OptsBuilder {
        let target = &self.target;
        let tls = match tls {
            Tls::Off => None,
            Tls::Verify => Some(SslOpts::default().with_root_cert_path(target.tls_ca.clone())),
            Tls::Required | Tls::Preferred => Some(
                SslOpts::default()
                    .with_danger_accept_invalid_certs(true)
                    .with_danger_skip_domain_validation(true),
            ),
        };
        let options = match &target.address {
            Address::Tcp { host, port } => {
                OptsBuilder::new().ip_or_hostname(Some(host)).tcp_port(*port)
            }
            Address::Socket(path) => OptsBuilder::new().socket(Some(path.to_string_lossy())),
        };
        options
            .user(Some(&target.user))
            .pass(account::password(target))
            .db_name(Some(&target.database))
            .ssl_opts(tls)
            // Behind a tunnel, the socket that the server names may be another server's.
            .prefer_socket(false)
            // Saves a round trip. Statements are sized to the server's own limit.
            .max_allowed_packet(Some(1 << 30))
            .tcp_connect_timeout(Some(self.silence))
            .tcp_keepalive_time_ms(Some(self.silence.as_millis() as u32))
            .read_timeout(timeout)
            .write_timeout(timeout)
    }

    pub fn classify(&self, error: mysql::Error) -> Fault {
        classify(error, self.passing, |message| self.mask(message))
    }

    pub fn mask(&self, text: &str) -> String {
        account::mask(&self.target, text)
    }
}
