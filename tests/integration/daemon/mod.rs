//! `despeckle serve`, on loopback and with real clients.

mod config;
mod depth;
mod health;
mod http;
mod log;
mod recordings;
mod sinks;
mod sources;
mod streams;
mod tuning;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::support::{BINARY, ROOT, Scratch, python, succeed, text, wait_until};

const SIM: &str = "sim://?size=160x120";

/// One that the system gives nobody else for a minute, since a connection to it has just closed.
fn free_port() -> u16 {
    let probe = TcpListener::bind("127.0.0.1:0").unwrap();
    let _client = std::net::TcpStream::connect(probe.local_addr().unwrap()).unwrap();
    drop(probe.accept().unwrap());
    probe.local_addr().unwrap().port()
}

/// The segments in `folder`, in order.
fn segments(scratch: &Scratch, folder: &str) -> Vec<String> {
    let entries = scratch.path(folder).read_dir().into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display())).collect();
    names.sort();
    names
}

/// A process that ends with the test.
struct Process(Child);

impl Process {
    fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    fn signal(&self, name: &str) {
        succeed(Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.0.id())));
    }

    fn status(&mut self) -> Option<i32> {
        wait_until("the process ends", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

struct Daemon<'a> {
    process: Process,
    scratch: &'a Scratch,
    address: String,
    /// Sent with every request.
    headers: String,
}

impl<'a> Daemon<'a> {
    fn start(scratch: &'a Scratch, line: &str) -> Self {
        Self::spawn(scratch, &mut scratch.command(BINARY, &format!("serve --listen 127.0.0.1:0 {line}")))
    }

    fn with_config(scratch: &'a Scratch, config: &str) -> Self {
        scratch.write("config.toml", config);
        Self::start(scratch, "--config config.toml")
    }

    /// A command for [`Daemon::spawn`], with a C file beside these tests in place of part of the system.
    fn preloading(scratch: &Scratch, mock: &str, line: &str) -> Command {
        let source = format!("{ROOT}/tests/integration/daemon/{mock}");
        succeed(scratch.command("cc", "-shared -fPIC -Wall -o mock.so").arg(source));
        let mut command = scratch.command(BINARY, &format!("serve --listen 127.0.0.1:0 {line}"));
        command.env("LD_PRELOAD", scratch.path("mock.so"));
        command
    }

    fn spawn(scratch: &'a Scratch, command: &mut Command) -> Self {
        let log = std::fs::File::create(scratch.path("log")).unwrap();
        let mut process = Process::start(command.stdout(Stdio::piped()).stderr(log));
        let line = BufReader::new(process.0.stdout.take().unwrap()).lines().next();
        let line = line.unwrap_or_else(|| panic!("{}", text(&scratch.read("log")))).unwrap();
        Self { process, scratch, address: line.split('/').nth(2).unwrap().to_owned(), headers: String::new() }
    }

    fn log(&self) -> String {
        text(&self.scratch.read("log"))
    }

    /// `request` is as in `GET /healthz`. Returns the status and the body.
    fn request(&self, request: &str, headers: &str, body: &str) -> (u16, Vec<u8>) {
        let host =
            if headers.contains("Host:") { String::new() } else { format!("Host: {}\r\n", self.address) };
        let fixed = format!("Connection: close\r\nContent-Length: {}\r\n{}", body.len(), self.headers);
        let (mut socket, mut response) = (TcpStream::connect(&self.address).unwrap(), Vec::new());
        // A refusal may close the connection before all of the request is read.
        let _ =
            socket.write_all(format!("{request} HTTP/1.1\r\n{host}{headers}{fixed}\r\n{body}").as_bytes());
        let _ = socket.read_to_end(&mut response);
        let body = response.windows(4).position(|end| end == b"\r\n\r\n").expect("a response") + 4;
        (text(&response[9..12]).parse().unwrap(), response[body..].to_vec())
    }

    fn get(&self, path: &str) -> (u16, Vec<u8>) {
        self.request(&format!("GET {path}"), "", "")
    }

    /// Returns the status, and the stream or the error.
    fn send(&self, request: &str, body: &str) -> (u16, Value) {
        let (status, body) = self.request(request, "", body);
        (status, serde_json::from_slice(&body).unwrap())
    }

    fn stream(&self, name: &str) -> Value {
        let streams: Vec<Value> = serde_json::from_slice(&self.get("/api/streams").1).unwrap();
        streams.into_iter().find(|stream| stream["name"] == name).unwrap_or_default()
    }

    #[track_caller]
    fn wait_for(&self, name: &str, what: &str, ready: impl Fn(&Value) -> bool) {
        wait_until(&format!("{name}: {what}"), || ready(&self.stream(name)));
    }

    #[track_caller]
    fn wait_for_state(&self, name: &str, state: &str) {
        self.wait_for(name, state, |stream| stream["state"] == state);
    }

    /// Waits until a count has grown by `more`.
    #[track_caller]
    fn wait_for_more(&self, name: &str, count: &str, more: u64) {
        let enough = self.stream(name)[count].as_u64().unwrap() + more;
        self.wait_for(name, count, |stream| stream[count].as_u64().unwrap() >= enough);
    }

    fn snapshot(&self, name: &str, query: &str) -> image::GrayImage {
        image::load_from_memory(&self.get(&format!("/api/streams/{name}/snapshot.png{query}")).1)
            .unwrap()
            .into_luma8()
    }
}

impl Drop for Daemon<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the daemon's log:\n{}", self.log());
        }
    }
}

/// Runs a Python script, which has the helpers of `scripts/` and fails by raising.
fn script(path: &str, arguments: &[&str]) {
    let Some(python) = python() else { return };
    succeed(
        Command::new(python)
            .args(["-B", path])
            .args(arguments)
            .current_dir(ROOT)
            .env("PYTHONPATH", "scripts"),
    );
}

#[test]
fn openigtlink_agrees_with_pyigtl() {
    script("tests/integration/daemon/igtl.py", &[BINARY]);
}

#[test]
fn nothing_but_speckle_is_lost_between_plus_and_slicer() {
    script("tests/integration/daemon/plus.py", &[BINARY]);
}

#[test]
fn the_console_works_in_chromium() {
    script("tests/integration/daemon/console.py", &[BINARY, env!("CARGO_TARGET_TMPDIR")]);
}

#[test]
fn a_short_soak_stays_flat() {
    script("scripts/soak.py", &["--binary", BINARY, "--minutes", "0.7", "--kills", "9"]);
}
