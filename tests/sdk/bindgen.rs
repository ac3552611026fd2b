//! `#[contract]` on a `#[wasm_bindgen]` function.

use proviso_tests::{Ran, proviso};

use crate::sdk::toolchain::{BARE, cargo, guests, rust};

#[test]
fn clauses_see_rust_parameters_as_values_in_either_order_of_attributes() {
    let Some(guest) = rust("bound", BARE, &[]) else { return };
    Ran::of(proviso().arg("test").arg(guests().join("bound/bound.toml")).arg("--guest").arg(&guest.path)).exits(0);
}

#[test]
fn a_type_with_no_known_convention_is_a_compile_error() {
    let Some(mut command) = cargo("build", "bound", BARE) else { return };
    Ran::of(command.arg("--features=refused")).exits(101).says("cannot derive how wasm-bindgen passes `&mut [u8]`");
}
