//! Server-sent events, with their exact bytes.

use serde_json::Value;

use crate::MAX_RECORD_BYTES;

pub(crate) struct Event {
    raw: Vec<u8>,
    name: Option<String>,
    /// Null unless the data is JSON.
    pub json: Value,
    /// Whether it is Chat's `[DONE]`.
    pub is_done: bool,
}

impl Event {
    pub fn parse(raw: &[u8]) -> Self {
        let mut name = None;
        let mut data = Vec::new();
        for line in raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(raw).split(|byte| matches!(byte, b'\n' | b'\r')) {
            if let Some(value) = line.strip_prefix(b"data:") {
                data.extend_from_slice(value);
                data.push(b'\n');
            } else if let Some(value) = line.strip_prefix(b"event:") {
                name = Some(String::from_utf8_lossy(value.trim_ascii()).into_owned());
            }
        }
        let json = serde_json::from_slice(&data).unwrap_or_default();
        Self { raw: raw.to_vec(), name, json, is_done: data.trim_ascii() == b"[DONE]" }
    }

    pub fn pass(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.raw);
    }

    /// Writes the event with this data.
    pub fn pass_as(&self, json: &Value, out: &mut Vec<u8>) {
        if *json == self.json { self.pass(out) } else { write(self.name.as_deref(), json, out) }
    }
}

pub(crate) fn write(name: Option<&str>, json: &Value, out: &mut Vec<u8>) {
    let name = name.map(|name| format!("event: {name}\n")).unwrap_or_default();
    out.extend_from_slice(format!("{name}data: {json}\n\n").as_bytes());
}

/// Cuts bytes into events, wherever the chunks end. Each byte is scanned once.
#[derive(Default)]
pub(crate) struct Framer {
    buffer: Vec<u8>,
    /// Where the next event starts.
    event: usize,
    /// Where its last line so far starts.
    line: usize,
    scanned: usize,
    ended: bool,
}

impl Framer {
    pub fn feed(&mut self, chunk: Option<&[u8]>) -> Option<()> {
        self.buffer.drain(..self.event);
        self.line -= self.event;
        self.scanned -= self.event;
        self.event = 0;
        self.ended = chunk.is_none();
        (self.buffer.len() <= MAX_RECORD_BYTES).then(|| self.buffer.extend_from_slice(chunk.unwrap_or_default()))
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    pub fn next(&mut self) -> Option<Event> {
        while let Some(&byte) = self.buffer.get(self.scanned) {
            let line_break = match (byte, self.buffer.get(self.scanned + 1)) {
                (b'\r', Some(b'\n')) => 2,
                (b'\r', None) if !self.ended => return None,
                (b'\r' | b'\n', _) => 1,
                _ => {
                    self.scanned += 1;
                    continue;
                }
            };
            let is_blank = self.line == self.scanned;
            self.scanned += line_break;
            self.line = self.scanned;
            if is_blank {
                return Some(self.cut());
            }
        }
        (self.ended && self.event < self.scanned).then(|| self.cut())
    }

    fn cut(&mut self) -> Event {
        self.line = self.scanned;
        Event::parse(&self.buffer[std::mem::replace(&mut self.event, self.scanned)..self.scanned])
    }

    /// The bytes that no event has taken.
    pub fn rest(&self) -> &[u8] {
        &self.buffer[self.event..]
    }
}
