//! A guest's standard input, arguments and variables, which `start` can replace while its instance lives.

use crate::expr::eval::CommandInput;
use crate::runtime::lock;
use bytes::Bytes;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use tokio::io::{AsyncRead, ReadBuf};
use wasmtime_wasi::cli::{IsTerminal, StdinStream};
use wasmtime_wasi::p2::{InputStream, Pollable, StreamError, StreamResult};

/// What a step has given.
#[derive(Clone, Default)]
pub(super) struct GivenInput {
    /// What is still unread.
    stdin: Arc<Mutex<Option<Bytes>>>,
    /// A step cannot reach the store's data, so this waits for the guest's next call of WASI.
    change: Arc<Mutex<Option<CommandInput>>>,
}

impl GivenInput {
    pub(super) fn set(&self, mut input: CommandInput) {
        *lock(&self.stdin) = input.stdin.take().map(Bytes::from_owner);
        *lock(&self.change) = Some(input);
    }

    pub(super) fn take_change(&self) -> Option<CommandInput> {
        lock(&self.change).take()
    }

    fn has_stdin(&self) -> bool {
        lock(&self.stdin).is_some()
    }
}

/// What a step has given, or else what the host grants. A guest keeps its stream, so each read chooses.
pub(super) struct Stdin<S> {
    pub given: GivenInput,
    pub granted: S,
}

pub(super) type GrantedStdin = Arc<dyn StdinStream + Sync>;

impl IsTerminal for Stdin<GrantedStdin> {
    fn is_terminal(&self) -> bool {
        !self.given.has_stdin() && (*self.granted).is_terminal()
    }
}

impl StdinStream for Stdin<GrantedStdin> {
    fn p2_stream(&self) -> Box<dyn InputStream> {
        Box::new(Stdin { given: self.given.clone(), granted: (*self.granted).p2_stream() })
    }

    fn async_stream(&self) -> Box<dyn AsyncRead + Send + Sync> {
        Box::new(Stdin { given: self.given.clone(), granted: Box::into_pin((*self.granted).async_stream()) })
    }
}

impl AsyncRead for Stdin<Pin<Box<dyn AsyncRead + Send + Sync>>> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, room: &mut ReadBuf) -> Poll<std::io::Result<()>> {
        if let Some(rest) = &mut *lock(&self.given.stdin) {
            room.put_slice(&rest.split_to(room.remaining().min(rest.len())));
            return Poll::Ready(Ok(()));
        }
        self.granted.as_mut().poll_read(context, room)
    }
}

impl InputStream for Stdin<Box<dyn InputStream>> {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        match &mut *lock(&self.given.stdin) {
            Some(rest) if rest.is_empty() => Err(StreamError::Closed),
            Some(rest) => Ok(rest.split_to(size.min(rest.len()))),
            None => self.granted.read(size),
        }
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Stdin<Box<dyn InputStream>> {
    async fn ready(&mut self) {
        if !self.given.has_stdin() {
            self.granted.ready().await;
        }
    }
}
