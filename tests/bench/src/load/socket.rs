//! Just enough HTTP/1.1 to see where a message ends, at a fraction of what Envoy spends on it.

use std::io::{Read, Write};
use std::time::{Duration, Instant};

use memchr::memmem;
use mio::net::TcpStream;

/// A connection that carries one message at a time in each direction.
pub struct Socket {
    stream: TcpStream,
    buffer: Box<[u8]>,
    /// The start of a head that came in pieces.
    partial: Vec<u8>,
    /// The first line of the message being read, and how much of its body is still to come.
    reading: Option<(String, usize)>,
    output: Vec<u8>,
    written: usize,
    last_send: Instant,
}

impl Socket {
    pub fn new(stream: TcpStream) -> Self {
        stream.set_nodelay(true).expect("setting TCP_NODELAY");
        Self {
            stream,
            buffer: vec![0; 64 * 1024].into(),
            partial: Vec::new(),
            reading: None,
            output: Vec::new(),
            written: 0,
            last_send: Instant::now(),
        }
    }

    pub fn send(&mut self, message: &[u8]) {
        self.last_send = Instant::now();
        self.output.clear();
        self.output.extend_from_slice(message);
        self.written = 0;
        self.flush();
    }

    pub fn since_send(&self) -> Duration {
        self.last_send.elapsed()
    }

    /// Writes what the kernel will take now.
    pub fn flush(&mut self) {
        while self.written < self.output.len() {
            let Ok(count) = self.stream.write(&self.output[self.written..]) else {
                return;
            };
            self.written += count;
        }
    }

    /// The first line of a message, once all of the message has come.
    pub fn receive(&mut self) -> Option<String> {
        loop {
            let count = self.stream.read(&mut self.buffer).ok().filter(|&count| count > 0)?;
            if let Some((_, remaining)) = &mut self.reading {
                *remaining -= count;
            } else {
                self.partial.extend_from_slice(&self.buffer[..count]);
                self.reading = parse(&self.partial);
            }
            if let Some((first_line, _)) = self.reading.take_if(|(_, remaining)| *remaining == 0) {
                self.partial.clear();
                return Some(first_line);
            }
        }
    }
}

/// Envoy writes header names in lower case.
fn parse(bytes: &[u8]) -> Option<(String, usize)> {
    const LENGTH: &[u8] = b"\r\ncontent-length: ";
    let head = &bytes[..memmem::find(bytes, b"\r\n\r\n")? + 4];
    let line_from = |start: usize| {
        let length = memchr::memchr(b'\r', &head[start..]).expect("a head ends with a line break");
        String::from_utf8_lossy(&head[start..start + length])
    };
    let length = memmem::find(head, LENGTH).map(|at| line_from(at + LENGTH.len()).parse());
    let length: usize = length.unwrap_or(Ok(0)).expect("a content length");
    Some((line_from(0).into(), head.len() + length - bytes.len()))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_head_tells_how_much_is_still_to_come() {
        assert_eq!(parse(b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n"), None);
        let started = parse(b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nab");
        assert_eq!(started, Some(("HTTP/1.1 200 OK".into(), 3)));
        assert_eq!(parse(b"GET / HTTP/1.1\r\n\r\n"), Some(("GET / HTTP/1.1".into(), 0)));
    }
}
