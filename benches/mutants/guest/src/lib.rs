//! A calendar, whose tests expect what the scenarios of `calendar.toml` do.

#[unsafe(no_mangle)]
pub extern "C" fn is_leap(year: u32) -> bool {
    (year & 3 == 0 && !year.is_multiple_of(100)) || year.is_multiple_of(400)
}

#[unsafe(no_mangle)]
pub extern "C" fn days_in_month(year: u32, month: u32) -> u32 {
    match month {
        2 if is_leap(year) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn is_valid(year: u32, month: u32, day: u32) -> bool {
    year > 0 && month > 0 && month < 13 && day > 0 && day <= days_in_month(year, month)
}

/// The first of January of the year 1 is day 1.
#[unsafe(no_mangle)]
pub extern "C" fn day_number(year: u32, month: u32, day: u32) -> u32 {
    let past = year - 1;
    let mut days = past * 365 + past / 4 - past / 100 + past / 400;
    for earlier in 1..month {
        days += days_in_month(year, earlier);
    }
    days + day
}

/// Monday is 0.
#[unsafe(no_mangle)]
pub extern "C" fn weekday(year: u32, month: u32, day: u32) -> u32 {
    (day_number(year, month, day) + 6) % 7
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates() {
        assert!(is_leap(2024) && !is_leap(2023));
        assert!(is_valid(2024, 2, 29) && !is_valid(2023, 2, 29));
        assert_eq!(weekday(2026, 5, 4), 0);
    }
}
