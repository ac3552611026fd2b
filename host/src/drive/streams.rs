//! Where a guest's standard streams lead.

use super::Console;
use crate::diagnostic::Diagnostic;
use crate::expr::eval::Stop;
use crate::expr::tree::Stream;
use crate::limits::CAPTURED_OUTPUT;
use crate::runtime::LimitReached;
use crate::units::size_text;
use std::sync::Arc;
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

/// WASI cuts a blocking write into pieces of this size.
const LARGEST_WRITE: usize = 4096;

#[derive(Clone)]
pub(super) struct Streams {
    /// With none, standard input is empty.
    console: Option<Arc<dyn Console>>,
    /// With none, the output goes straight to the console.
    pub captured: Option<[MemoryOutputPipe; 2]>,
}

impl Streams {
    /// With no console the output is always captured.
    pub(super) fn new(console: Option<Arc<dyn Console>>, steps_read_output: bool) -> Streams {
        let captures = console.is_none() || steps_read_output;
        Streams { console, captured: captures.then(|| std::array::from_fn(|_| MemoryOutputPipe::new(CAPTURED_OUTPUT))) }
    }

    pub(super) fn connect(&self, wasi: &mut WasiCtxBuilder, input: Option<&str>) {
        match input {
            Some(text) => _ = wasi.stdin(MemoryInputPipe::new(text.to_owned())),
            None if self.console.is_some() => _ = wasi.inherit_stdin(),
            None => {}
        }
        match self.clone() {
            Streams { captured: Some([stdout, stderr]), .. } => _ = wasi.stdout(stdout).stderr(stderr),
            Streams { console: Some(console), .. } => _ = wasi.stdout(ToConsole(console)).inherit_stderr(),
            _ => {}
        }
    }

    /// A guest that is refused more output could go on trying until its timeout.
    pub(super) fn check_room(&self) -> Result<(), LimitReached> {
        let has_room = |mut pipe: MemoryOutputPipe| pipe.check_write().is_ok_and(|room| room >= LARGEST_WRITE);
        if self.captured.clone().into_iter().flatten().all(has_room) {
            return Ok(());
        }
        let limit = size_text(CAPTURED_OUTPUT as u64);
        Err(LimitReached(format!("the guest's output to one stream is over the limit of {limit}")))
    }
}

/// Standard output. A failed write ends the run, since a guest gets no SIGPIPE and may well ignore an error.
#[derive(Clone)]
struct ToConsole(Arc<dyn Console>);

impl IsTerminal for ToConsole {
    fn is_terminal(&self) -> bool {
        std::io::stdout().is_terminal()
    }
}

impl StdoutStream for ToConsole {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 uses it.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        std::io::stdout().async_stream()
    }
}

impl OutputStream for ToConsole {
    fn write(&mut self, bytes: bytes::Bytes) -> StreamResult<()> {
        let lost = || Stop::failed(Diagnostic::new("the guest was stopped, since its output is being lost"));
        self.0.output(Stream::Stdout, &bytes).then_some(()).ok_or_else(|| StreamError::Trap(lost().into()))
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
