//! A guest can see the sign and payload of a NaN, so a value keeps them.

const SIGN: u64 = 1 << 63;
const EXPONENT: u64 = 0x7ff << 52;
const PAYLOAD: u64 = (1 << 52) - 1;
/// The payload of a NaN that nothing has marked.
const QUIET: u64 = 1 << 51;
/// How many more bits of payload an f64 has than an f32.
const WIDER: u32 = 29;

/// `NaN`, `-NaN` or `NaN:0x1`, which `parse` reads back.
pub(crate) fn text(nan: f64) -> String {
    let sign = if nan.is_sign_negative() { "-" } else { "" };
    match nan.to_bits() & PAYLOAD {
        QUIET => format!("{sign}NaN"),
        payload => format!("{sign}NaN:{payload:#x}"),
    }
}

pub(super) fn parse(text: &str) -> Option<f64> {
    let (sign, rest) = text.strip_prefix('-').map_or((0, text), |rest| (SIGN, rest));
    let payload = match rest.strip_prefix("NaN")? {
        "" => QUIET,
        rest => u64::from_str_radix(rest.strip_prefix(":0x")?, 16).ok()?,
    };
    (1..=PAYLOAD).contains(&payload).then(|| f64::from_bits(sign | EXPONENT | payload))
}

/// Processors differ in the NaN that arithmetic gives.
pub(super) fn plain(x: f64) -> f64 {
    if x.is_nan() { f64::from_bits(EXPONENT | QUIET) } else { x }
}

/// Unlike a cast, it leaves a signalling NaN as it is.
pub(crate) fn widen(x: f32) -> f64 {
    let bits = u64::from(x.to_bits());
    if x.is_nan() { f64::from_bits((bits >> 31) << 63 | EXPONENT | (bits << WIDER) & PAYLOAD) } else { x.into() }
}

/// The inverse of `widen`.
pub(crate) fn narrow(x: f64) -> f32 {
    let payload = ((x.to_bits() & PAYLOAD) >> WIDER) as u32;
    let sign = u32::from(x.is_sign_negative()) << 31;
    if x.is_nan() && payload != 0 { f32::from_bits(sign | 0xff << 23 | payload) } else { x as f32 }
}
