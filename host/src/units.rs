//! Durations and sizes, as specs and flags spell them.

use std::time::Duration;

const SIZES: [(&str, u64); 4] = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10), ("", 1)];

fn scaled(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (_, scale) = units.iter().find(|(name, _)| *name == unit.trim())?;
    match number.parse::<u64>() {
        Ok(whole) => whole.checked_mul(*scale),
        Err(_) => Some(number.parse::<f64>().ok()? * *scale as f64).filter(|x| *x < u64::MAX as f64).map(|x| x as u64),
    }
}

pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    let micros = scaled(text, &[("ms", 1_000), ("s", 1_000_000), ("m", 60_000_000)]).filter(|&micros| micros > 0);
    micros
        .map(Duration::from_micros)
        .ok_or(format!("`{text}` is not a duration: write a number above 0 with `ms`, `s` or `m`"))
}

pub(crate) fn parse_size(text: &str) -> Result<u64, String> {
    scaled(text, &SIZES).ok_or(format!("`{text}` is not a size: write bytes, or a number with `KiB`, `MiB` or `GiB`"))
}

/// Text that `parse_duration` reads back.
pub(crate) fn duration_text(duration: Duration) -> String {
    if duration.subsec_nanos() == 0 {
        format!("{}s", duration.as_secs())
    } else {
        format!("{}ms", duration.as_micros() as f64 / 1000.0)
    }
}

/// Text that `parse_size` reads back.
pub(crate) fn size_text(bytes: u64) -> String {
    let (unit, scale) =
        SIZES.into_iter().find(|(_, scale)| bytes >= *scale && bytes.is_multiple_of(*scale)).unwrap_or(("", 1));
    format!("{}{unit}", bytes / scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_read_and_round_trip() {
        assert_eq!(parse_duration("1.5s"), Ok(Duration::from_millis(1500)));
        assert_eq!(parse_duration("2 m"), Ok(Duration::from_secs(120)));
        assert_eq!(parse_size("64KiB"), Ok(65536));
        for bad in ["5", "0s", "-1s", "1h", "s", "99999999999999999999m"] {
            assert!(parse_duration(bad).is_err(), "{bad}");
        }
        for bad in ["1MB", "", "1e3", "99999999999999GiB"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
        for bytes in [0, 1000, 3 << 20, 4 << 30] {
            assert_eq!(parse_size(&size_text(bytes)), Ok(bytes));
        }
        for duration in [Duration::from_micros(1500), Duration::from_secs(60)] {
            assert_eq!(parse_duration(&duration_text(duration)), Ok(duration));
        }
    }
}
