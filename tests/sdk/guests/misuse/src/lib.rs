#[cfg(feature = "refused")]
pub mod refused;
