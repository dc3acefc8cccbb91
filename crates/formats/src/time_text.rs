//! Times of day and durations have no type of their own, so they are text.

/// `09:30:00`, `10 days, 15:10:10` or `-00:00:01.500`.
pub fn span_text(nanos: i128) -> String {
    let (seconds, fraction) = (nanos.unsigned_abs() / 1_000_000_000, nanos.unsigned_abs() % 1_000_000_000);
    let days = match seconds / 86_400 {
        0 => String::new(),
        1 => "1 day, ".into(),
        days => format!("{days} days, "),
    };
    let mut fraction = format!(".{fraction:09}");
    while fraction.ends_with("000") {
        fraction.truncate(fraction.len() - 3);
    }
    let sign = if nanos < 0 { "-" } else { "" };
    let (hour, minute, second) = (seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    format!("{sign}{days}{hour:02}:{minute:02}:{second:02}{}", fraction.trim_end_matches('.'))
}
