//! The buffer for text that goes to the host.

#[cfg(feature = "std")]
pub(crate) type Text = std::string::String;
#[cfg(not(feature = "std"))]
pub(crate) type Text = Bounded<1024>;

/// Text on the stack. A write that does not fit keeps the characters that do, and fails.
#[cfg(any(not(feature = "std"), test))]
pub(crate) struct Bounded<const CAPACITY: usize> {
    bytes: [u8; CAPACITY],
    len: usize,
}

#[cfg(any(not(feature = "std"), test))]
impl<const CAPACITY: usize> Bounded<CAPACITY> {
    pub fn new() -> Self {
        Self { bytes: [0; CAPACITY], len: 0 }
    }

    pub fn as_str(&self) -> &str {
        core::str::from_utf8(&self.bytes[..self.len]).unwrap_or_default()
    }
}

#[cfg(any(not(feature = "std"), test))]
impl<const CAPACITY: usize> core::fmt::Write for Bounded<CAPACITY> {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        let fits = text.floor_char_boundary(CAPACITY - self.len);
        self.bytes[self.len..][..fits].copy_from_slice(&text.as_bytes()[..fits]);
        self.len += fits;
        if fits == text.len() { Ok(()) } else { Err(core::fmt::Error) }
    }
}
