//! The calls of `wit/guest.wit`. Where the SDK is inactive nothing reaches them.

pub(crate) use calls::*;

/// Whether this build talks to a host.
pub const ACTIVE: bool = cfg!(all(feature = "enabled", target_family = "wasm"));

#[cfg(all(feature = "enabled", target_family = "wasm"))]
mod calls {
    /// The world `imports` as a binary WIT package, from which linkers make a component: a header, the string
    /// encoding, the interface with a line for each function, and the world around it.
    const WORLD: &[u8] = b"\
        \x00asm\x0d\x00\x01\x00\
        \x00\x19\x16wit-component-encoding\x04\x00\
        \x07\x8c\x02\x01\x41\x02\x01\x41\x02\x01\x42\x0f\x01\x70\x7d\
        \x01\x40\x03\x05entry\x00\x09condition\x7f\x07details\x73\x01\x00\x04\x00\x03hit\x01\x01\
        \x01\x40\x01\x05entry\x00\x01\x00\x04\x00\x07declare\x01\x02\
        \x01\x40\x02\x05entry\x00\x04data\x73\x01\x00\x04\x00\x05guide\x01\x03\
        \x01\x40\x02\x04name\x73\x07details\x73\x01\x00\x04\x00\x05event\x01\x04\
        \x01\x40\x01\x07details\x73\x01\x00\x04\x00\x0esetup-complete\x01\x05\
        \x01\x40\x00\x00\x77\x04\x00\x06random\x01\x06\
        \x01\x40\x01\x07message\x73\x01\x00\x04\x00\x05panic\x01\x07\
        \x03\x00\x18proviso:guest/host@1.0.0\x05\x00\
        \x04\x00\x1bproviso:guest/imports@1.0.0\x04\x00\
        \x0b\x0d\x01\x00\x07imports\x03\x00\x00";

    // The linker keeps this with the object file of this module, so no function here may be inlined elsewhere.
    // Sections of one name are joined, so each copy of the crate has its own.
    #[unsafe(link_section = concat!("component-type:wasm-proviso-guest:", wasm_proviso_guest_macros::crate_id!()))]
    #[allow(dead_code)]
    static COMPONENT_TYPE: [u8; WORLD.len()] = *WORLD.first_chunk().unwrap();

    mod raw {
        #[link(wasm_import_module = "proviso:guest/host@1.0.0")]
        unsafe extern "C" {
            pub fn hit(entry: *const u8, entry_len: usize, condition: bool, details: *const u8, details_len: usize);
            #[cfg(feature = "std")]
            pub fn declare(entry: *const u8, entry_len: usize);
            pub fn guide(entry: *const u8, entry_len: usize, data: *const u8, data_len: usize);
            pub fn event(name: *const u8, name_len: usize, details: *const u8, details_len: usize);
            #[link_name = "setup-complete"]
            pub fn setup_complete(details: *const u8, details_len: usize);
            pub fn random() -> u64;
            pub fn panic(message: *const u8, message_len: usize);
        }
    }

    // SAFETY, for all of these: the host only reads the ranges it is given, and only during the call.

    #[inline(never)]
    pub fn hit(entry: &[u8], condition: bool, details: &str) {
        unsafe { raw::hit(entry.as_ptr(), entry.len(), condition, details.as_ptr(), details.len()) }
    }

    #[cfg(feature = "std")]
    #[inline(never)]
    pub fn declare(entry: &[u8]) {
        unsafe { raw::declare(entry.as_ptr(), entry.len()) }
    }

    #[inline(never)]
    pub fn guide(entry: &[u8], data: &str) {
        unsafe { raw::guide(entry.as_ptr(), entry.len(), data.as_ptr(), data.len()) }
    }

    #[inline(never)]
    pub fn event(name: &str, details: &str) {
        unsafe { raw::event(name.as_ptr(), name.len(), details.as_ptr(), details.len()) }
    }

    #[inline(never)]
    pub fn setup_complete(details: &str) {
        unsafe { raw::setup_complete(details.as_ptr(), details.len()) }
    }

    #[inline(never)]
    pub fn random() -> Option<u64> {
        Some(unsafe { raw::random() })
    }

    #[inline(never)]
    pub fn panic(message: &str) {
        unsafe { raw::panic(message.as_ptr(), message.len()) }
    }
}

#[cfg(not(all(feature = "enabled", target_family = "wasm")))]
mod calls {
    pub fn hit(_entry: &[u8], _condition: bool, _details: &str) {}
    #[cfg(feature = "std")]
    pub fn declare(_entry: &[u8]) {}
    pub fn guide(_entry: &[u8], _data: &str) {}
    pub fn event(_name: &str, _details: &str) {}
    pub fn setup_complete(_details: &str) {}
    pub fn random() -> Option<u64> {
        None
    }
    pub fn panic(_message: &str) {}
}
