//! Keeps the end of what a program that speaks a protocol writes to its standard error.

use std::io::{self, Write};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::task::JoinHandle;

use super::redact::Redactor;

const TAIL_BYTES: usize = 8192;

pub struct Tail(JoinHandle<String>);

pub fn follow(mut stderr: ChildStderr, redactor: Redactor) -> Tail {
    Tail(tokio::spawn(async move {
        let (mut clean, mut chunk) = (redactor.stream(Latest(Vec::new())), [0; 4096]);
        while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
            let _ = clean.write_all(&chunk[..count]);
        }
        let _ = clean.flush();
        String::from_utf8_lossy(&clean.sink.0).into_owned()
    }))
}

impl Tail {
    /// For when the program is dead. A process that left its group may hold the pipe open for ever.
    pub async fn end(self) -> String {
        tokio::time::timeout(Duration::from_secs(1), self.0).await.ok().and_then(Result::ok).unwrap_or_default()
    }
}

struct Latest(Vec<u8>);

impl Write for Latest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend_from_slice(bytes);
        self.0.drain(..self.0.len().saturating_sub(TAIL_BYTES));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
