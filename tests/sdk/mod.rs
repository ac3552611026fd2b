//! The guest SDK, through real guests that are built from the source in `guests/`.

mod abi;
mod assertions;
mod bindgen;
mod by_hand;
mod c_header;
mod cargo_runner;
mod catalogs;
mod compatibility;
mod components;
mod contracts;
mod copies;
mod features;
mod host_calls;
mod hosted;
mod inspect;
pub(crate) mod toolchain;
