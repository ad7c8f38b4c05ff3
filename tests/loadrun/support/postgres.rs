//! Enough of PostgreSQL's protocol to query a server that trusts us, and to stand between.

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;

use super::NULL;

/// A message as it is on the wire: its tag, its length and its body.
pub fn message(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

/// The body of a message whose tag, if it has one, has been read.
pub fn read_body(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
    from.read_exact(&mut body)?;
    Ok(body)
}

pub fn read_message(from: &mut impl Read) -> io::Result<(u8, Vec<u8>)> {
    let mut tag = [0];
    from.read_exact(&mut tag)?;
    Ok((tag[0], read_body(from)?))
}

pub struct Client(BufReader<TcpStream>);

impl Client {
    /// A session in UTC.
    pub fn connect(address: &str, user: &str, database: &str) -> Result<Self, String> {
        let mut client = Self(BufReader::new(TcpStream::connect(address).map_err(shown)?));
        let startup = format!("\0\x03\0\0user\0{user}\0database\0{database}\0TimeZone\0UTC\0\0");
        client.exchange(&message(0, startup.as_bytes())[1..])?;
        Ok(client)
    }

    /// The rows of every statement, as the server prints them.
    pub fn try_query(&mut self, statements: &str) -> Result<Vec<Vec<String>>, String> {
        self.exchange(&message(b'Q', format!("{statements}\0").as_bytes()))
    }

    #[track_caller]
    pub fn query(&mut self, statements: &str) -> Vec<Vec<String>> {
        match self.try_query(statements) {
            Ok(rows) => rows,
            Err(error) => panic!("{error}\nin: {statements:.500}"),
        }
    }

    fn exchange(&mut self, request: &[u8]) -> Result<Vec<Vec<String>>, String> {
        self.0.get_mut().write_all(request).map_err(shown)?;
        let (mut rows, mut error) = (Vec::new(), None);
        loop {
            match read_message(&mut self.0) {
                Ok((b'D', body)) => rows.push(fields(&body[2..])),
                Ok((b'E', body)) => error = Some(String::from_utf8_lossy(&body).replace('\0', " ")),
                Ok((b'Z', _)) => return error.map_or(Ok(rows), Err),
                Ok(_) => {}
                Err(lost) => return Err(error.unwrap_or(shown(lost))),
            }
        }
    }
}

fn fields(mut body: &[u8]) -> Vec<String> {
    let mut fields = Vec::new();
    while let Some((length, rest)) = body.split_first_chunk() {
        let length = usize::try_from(i32::from_be_bytes(*length)).ok();
        fields.push(length.map_or(NULL.into(), |end| String::from_utf8_lossy(&rest[..end]).into()));
        body = &rest[length.unwrap_or(0)..];
    }
    fields
}

fn shown(error: io::Error) -> String {
    error.to_string()
}
