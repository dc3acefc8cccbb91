//! Windows that follow a time zone's clock.

use chrono::{DateTime, MappedLocalTime, Offset, TimeZone};
use chrono_tz::{GapInfo, Tz};
use flowloom_records::scalar_read::MICROS_PER_DAY;

use super::Span;

/// The window of `size` that has `time`, where one starts at `anchor`.
#[inline]
pub fn back_to_back(time: i64, size: i64, anchor: i64) -> Span {
    let start = time.saturating_sub((time - anchor).rem_euclid(size));
    (start, start.saturating_add(size))
}

/// A window starts whenever the zone's clock shows a multiple of `size`, or jumps over one. A time that the clock shows
/// twice starts a second window only if that fits in the repeated stretch.
pub fn aligned(time: i64, size: i64, zone: Tz) -> Span {
    if zone == Tz::UTC {
        return back_to_back(time, size, 0);
    }
    let offset = |time: i64| {
        let offset = zone.offset_from_utc_datetime(&DateTime::from_timestamp_micros(time)?.naive_utc());
        Some(i64::from(offset.fix().local_minus_utc()) * 1_000_000)
    };
    let instants = |local: i64| {
        let Some(local) = DateTime::from_timestamp_micros(local).map(|local| local.naive_utc()) else {
            return [Some(local), None];
        };
        match zone.from_local_datetime(&local).map(|instant| instant.timestamp_micros()) {
            MappedLocalTime::Single(only) => [Some(only), None],
            MappedLocalTime::Ambiguous(first, second) => [Some(first), (size <= second - first).then_some(second)],
            MappedLocalTime::None => {
                [GapInfo::new(&local, &zone).and_then(|gap| Some(gap.end?.timestamp_micros())), None]
            }
        }
    };
    let mut offsets: Vec<i64> =
        [-MICROS_PER_DAY, 0, MICROS_PER_DAY].iter().filter_map(|by| offset(time + by)).collect();
    offsets.dedup();
    let around = |offset: i64| {
        let (start, end) = back_to_back(time + offset, size, 0);
        [start.saturating_sub(size), start, end, end.saturating_add(size)]
    };
    let boundaries = offsets.into_iter().flat_map(around).flat_map(instants).flatten();
    boundaries.fold((i64::MIN, i64::MAX), |(start, end), boundary| match boundary <= time {
        true => (start.max(boundary), end),
        false => (start, end.min(boundary)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::shapes::entry::time_text;

    #[test]
    fn windows_follow_the_clock_when_it_changes() {
        let cases = [
            // The repeated hour is two windows.
            ("Europe/Berlin", 60, "2025-10-26T00:30:00Z", "2025-10-26T00:00:00Z", "2025-10-26T01:00:00Z"),
            ("Europe/Berlin", 60, "2025-10-26T01:30:00Z", "2025-10-26T01:00:00Z", "2025-10-26T02:00:00Z"),
            ("Europe/Berlin", 15, "2025-10-26T00:50:00Z", "2025-10-26T00:45:00Z", "2025-10-26T01:00:00Z"),
            ("Europe/Berlin", 360, "2025-10-26T01:30:00Z", "2025-10-25T22:00:00Z", "2025-10-26T05:00:00Z"),
            ("Europe/Berlin", 1440, "2025-03-30T12:00:00Z", "2025-03-29T23:00:00Z", "2025-03-30T22:00:00Z"),
            ("Europe/Berlin", 120, "2025-03-30T01:00:00Z", "2025-03-30T01:00:00Z", "2025-03-30T02:00:00Z"),
            ("Asia/Kolkata", 60, "2025-01-01T00:00:00Z", "2024-12-31T23:30:00Z", "2025-01-01T00:30:00Z"),
            // Midnight is skipped, and then shown twice.
            ("America/Havana", 1440, "2025-03-09T12:00:00Z", "2025-03-09T05:00:00Z", "2025-03-10T04:00:00Z"),
            ("America/Havana", 1440, "2025-11-02T05:30:00Z", "2025-11-02T04:00:00Z", "2025-11-03T05:00:00Z"),
        ];
        for (zone, minutes, time, start, end) in cases {
            let micros = DateTime::parse_from_rfc3339(time).unwrap().timestamp_micros();
            let span = aligned(micros, minutes * 60_000_000, zone.parse().unwrap());
            assert_eq!([time_text(span.0), time_text(span.1)], [start, end], "{minutes} minutes at {time} in {zone}");
        }
    }
}
