//! Stands on loopback between the binary and a store's server, and makes faults.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::folder::{self, Folder};
use crate::sandbox::{CONFIG, Process, Run, Sandbox};

/// The head of an HTTP request.
#[derive(Clone)]
pub struct Request(String);

impl Request {
    /// With its body. `None` if the client sends nothing.
    pub fn receive(client: &TcpStream) -> io::Result<Option<(Self, Vec<u8>)>> {
        let mut reader = BufReader::new(client);
        let lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let request = Self(lines.map(|line| line + "\r\n").collect());
        let mut body = vec![0; request.header("content-length").map_or(0, |it| it.parse().unwrap())];
        reader.read_exact(&mut body)?;
        Ok((!request.0.is_empty()).then_some((request, body)))
    }

    pub fn has(&self, text: &str) -> bool {
        self.0.contains(text)
    }

    pub fn is_listing(&self) -> bool {
        self.has("list-type=2")
    }

    pub fn is_write(&self) -> bool {
        !self.0.starts_with("GET ") && !self.0.starts_with("HEAD ")
    }

    /// The method and the target.
    pub fn line(&self) -> &str {
        self.0.lines().next().unwrap()
    }

    /// `name` is in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// The last part of the key.
    pub fn name(&self) -> String {
        self.0.split(' ').nth(1).and_then(|target| target.rsplit('/').next()).unwrap().to_owned()
    }
}

pub enum Action {
    Pass,
    /// Answers with this status and body.
    Refuse(&'static str, &'static str),
    /// Closes the connection in the middle of the body.
    Cut,
    /// Says nothing until the client gives up.
    Stall,
    /// Has the server do it, and closes the connection without an answer.
    Lose,
    /// Makes the objects of a listing a thousand years older.
    Age,
    /// Marks the answer's ETag as weak.
    Weaken,
    /// Sends the answer in ten pieces, with half a second after each.
    Trickle,
}

pub const BUSY: Action = Action::Refuse("503 Service Unavailable", "<Error><Code>SlowDown</Code></Error>");
pub const EXPIRED: Action = Action::Refuse(
    "400 Bad Request",
    "<Error><Code>ExpiredToken</Code><Message>The provided token has expired.</Message>\
     <Token-0>dummy-token</Token-0></Error>",
);

/// Of an S3 server.
pub struct Proxy {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
}

pub fn listen(serve: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(client));
        }
    });
    address
}

impl Proxy {
    pub fn new(folder: &Folder, decide: impl FnMut(&Request) -> Action + Send + 'static) -> Self {
        let (server, decide) = (folder.server, Arc::new(Mutex::new(decide)));
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let seen = requests.clone();
        let address = listen(move |mut client| {
            let Some((request, body)) = Request::receive(&client)? else { return Ok(()) };
            seen.lock().unwrap().push(request.clone());
            let action = decide.lock().unwrap()(&request);
            let reply = match action {
                Action::Pass => forward(server, &request, &body)?,
                Action::Refuse(status, body) => format!(
                    "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                    body.len()
                )
                .into(),
                Action::Cut => {
                    let reply = forward(server, &request, &body)?;
                    let body = reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4;
                    reply[..body.midpoint(reply.len())].to_vec()
                }
                Action::Stall => return client.read(&mut [0]).map(drop),
                Action::Lose => return forward(server, &request, &body).map(drop),
                Action::Weaken => {
                    let reply = String::from_utf8(forward(server, &request, &body)?).unwrap();
                    reply.replace("ETag: ", "ETag: W/").into()
                }
                Action::Trickle => {
                    let reply = forward(server, &request, &body)?;
                    return reply.chunks(reply.len().div_ceil(10)).try_for_each(|piece| {
                        client.write_all(piece).map(|()| thread::sleep(Duration::from_millis(500)))
                    });
                }
                Action::Age => {
                    let listing = String::from_utf8(forward(server, &request, &body)?).unwrap();
                    listing.replace("<LastModified>2", "<LastModified>1").into()
                }
            };
            client.write_all(&reply)
        });
        Self { address, requests }
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// The binary with the config and these arguments.
    pub fn command(&self, sandbox: &Sandbox, args: &[&str]) -> Command {
        folder::command(sandbox, &[&["--config", CONFIG], args].concat(), self.address)
    }

    pub fn once(&self, sandbox: &Sandbox) -> Run {
        Process::spawn(&mut self.command(sandbox, &["--once"])).wait()
    }
}

fn forward(server: SocketAddr, request: &Request, body: &[u8]) -> io::Result<Vec<u8>> {
    let (mut server, mut reply) = (TcpStream::connect(server)?, Vec::new());
    server.write_all(&[request.0.as_bytes(), b"Connection: close\r\n\r\n", body].concat())?;
    server.read_to_end(&mut reply)?;
    Ok(reply)
}

/// Passes any protocol on to `server`, but for those of the client's bytes that it `withholds`. Where `cuts` says so of
/// some of the server's bytes, it sends half of them and closes the connection.
pub fn relay(
    server: SocketAddr,
    withholds: impl Fn(&[u8]) -> bool + Clone + Send + 'static,
    cuts: impl Fn(&mut [u8]) -> bool + Clone + Send + 'static,
) -> SocketAddr {
    listen(move |mut client| {
        let mut server = TcpStream::connect(server)?;
        let (mut from, mut to, withholds) = (client.try_clone()?, server.try_clone()?, withholds.clone());
        thread::spawn(move || {
            let mut bytes = vec![0; 64 << 10];
            while let Ok(len @ 1..) = from.read(&mut bytes) {
                if !withholds(&bytes[..len]) {
                    to.write_all(&bytes[..len])?;
                }
            }
            to.shutdown(Shutdown::Write)
        });
        let mut bytes = vec![0; 64 << 10];
        loop {
            let len = server.read(&mut bytes)?;
            if len == 0 || cuts(&mut bytes[..len]) {
                client.write_all(&bytes[..len / 2])?;
                return client.shutdown(Shutdown::Both);
            }
            client.write_all(&bytes[..len])?;
        }
    })
}

/// A name node that sends its clients through a relay to the data node, which `cuts`. Returns the folder's URL there.
pub fn with_data_relay(folder: &Folder, cuts: impl Fn(&mut [u8]) -> bool + Clone + Send + 'static) -> String {
    let data_node = SocketAddr::new(folder.server.ip(), folder.server.port() + 1);
    // The port as Protocol Buffers spell it in a data node's id. Both are above 2^14, and so take three bytes.
    let field = |port: u16| [4 << 3, port as u8 | 0x80, (port >> 7) as u8 | 0x80, (port >> 14) as u8];
    let [real, relayed] = [data_node, relay(data_node, |_| false, cuts)].map(|address| field(address.port()));
    let redirect = move |bytes: &mut [u8]| {
        while let Some(start) = memchr::memmem::find(bytes, &real) {
            bytes[start..][..real.len()].copy_from_slice(&relayed);
        }
        false
    };
    format!("hdfs://{}/{}", relay(folder.server, |_| false, redirect), folder.name)
}

pub fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}
