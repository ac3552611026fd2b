//! Where a guest's standard streams lead.

use super::Console;
use super::input::{GivenInput, GrantedStdin, Stdin};
use crate::diagnostic::Diagnostic;
use crate::expr::eval::Stop;
use crate::expr::tree::Stream;
use crate::limits::{CAPTURED_OUTPUT, Limit, LimitReached};
use crate::runtime::lock;
use crate::units::size_text;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use tokio::io::AsyncWrite;
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

/// WASI cuts a blocking write into pieces of this size.
const LARGEST_WRITE: usize = 4096;
/// How much of the end of its output a failure shows.
const TAIL_LINES: usize = 12;
const TAIL_BYTES: usize = 1800;

#[derive(Clone)]
pub(super) struct Streams {
    /// With none, standard input is empty.
    console: Option<Arc<dyn Console>>,
    pub input: GivenInput,
    /// With none, the output goes straight to the console.
    pub captured: Option<[MemoryOutputPipe; 2]>,
    /// The end of what has gone straight to the console's standard error.
    stderr_tail: Arc<Mutex<Vec<u8>>>,
}

impl Streams {
    /// With no console the output is always captured.
    pub(super) fn new(console: Option<Arc<dyn Console>>, steps_read_output: bool) -> Streams {
        let captures = console.is_none() || steps_read_output;
        Streams {
            console,
            input: GivenInput::default(),
            stderr_tail: Arc::default(),
            captured: captures.then(|| std::array::from_fn(|_| MemoryOutputPipe::new(CAPTURED_OUTPUT))),
        }
    }

    pub(super) fn granted_stdin(&self, text: Option<&str>) -> GrantedStdin {
        match text {
            None if self.console.is_some() => Arc::new(std::io::stdin()),
            _ => Arc::new(MemoryInputPipe::new(text.unwrap_or_default().to_owned())),
        }
    }

    pub(super) fn connect(&self, wasi: &mut WasiCtxBuilder, granted: GrantedStdin) {
        wasi.stdin(Stdin { given: self.input.clone(), granted });
        match self.clone() {
            Streams { captured: Some([stdout, stderr]), .. } => _ = wasi.stdout(stdout).stderr(stderr),
            Streams { console: Some(console), stderr_tail, .. } => {
                let stdout = ToConsole { console, tail: None };
                wasi.stderr(ToConsole { tail: Some(stderr_tail), ..stdout.clone() }).stdout(stdout);
            }
            _ => {}
        }
    }

    /// The last lines of a stream, as far as they are known.
    pub(super) fn tail(&self, stream: Stream) -> String {
        let bytes = match &self.captured {
            Some(pipes) => pipes[stream as usize].contents(),
            None if stream == Stream::Stderr => lock(&self.stderr_tail).clone().into(),
            None => return String::new(),
        };
        let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        let lines: Vec<_> = text.lines().collect();
        lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
    }

    /// A guest that is refused more output could go on trying until its timeout.
    pub(super) fn check_room(&self) -> Result<(), LimitReached> {
        let has_room = |mut pipe: MemoryOutputPipe| pipe.check_write().is_ok_and(|room| room >= LARGEST_WRITE);
        if self.captured.clone().into_iter().flatten().all(has_room) {
            return Ok(());
        }
        let limit = size_text(CAPTURED_OUTPUT as u64);
        Err(LimitReached(Limit::Output, format!("the guest's output to one stream is over the limit of {limit}")))
    }
}

/// A failed write to standard output ends the run, since a guest gets no SIGPIPE and may well ignore an error.
#[derive(Clone)]
struct ToConsole {
    console: Arc<dyn Console>,
    /// Set for standard error.
    tail: Option<Arc<Mutex<Vec<u8>>>>,
}

impl IsTerminal for ToConsole {
    fn is_terminal(&self) -> bool {
        if self.tail.is_some() { std::io::stderr().is_terminal() } else { std::io::stdout().is_terminal() }
    }
}

impl StdoutStream for ToConsole {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

impl AsyncWrite for ToConsole {
    fn poll_write(mut self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = OutputStream::write(&mut *self, bytes::Bytes::copy_from_slice(bytes));
        Poll::Ready(written.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl OutputStream for ToConsole {
    fn write(&mut self, bytes: bytes::Bytes) -> StreamResult<()> {
        if let Some(mut tail) = self.tail.as_deref().map(lock) {
            tail.extend(&bytes);
            let excess = tail.len().saturating_sub(TAIL_BYTES);
            tail.drain(..excess);
            self.console.output(Stream::Stderr, &bytes);
            return Ok(());
        }
        let lost = || Stop::failed(Diagnostic::new("the guest was stopped, since its output is being lost"));
        self.console.output(Stream::Stdout, &bytes).then_some(()).ok_or_else(|| StreamError::Trap(lost().into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(1 << 16)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for ToConsole {
    async fn ready(&mut self) {}
}
