//! Plain numbers and dates, read eight bytes at a time. `None` means only that the general reader must decide.
//! Each function may load up to 16 bytes from the start of its cell, whatever the cell's length.

const POWERS: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
const ONES: u64 = 0x0101_0101_0101_0101;

#[inline(always)]
fn word(text: &[u8], start: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*text.get(start..)?.first_chunk()?))
}

/// Whether each byte is below 10.
#[inline(always)]
fn are_digits(values: u64) -> bool {
    (values | values.wrapping_add(0x76 * ONES)) & (0x80 * ONES) == 0
}

/// The number in the first `len` (1 to 8) bytes of `word`.
#[inline(always)]
fn short(word: u64, len: usize) -> Option<u64> {
    let values = (word ^ (0x30 * ONES)) << (64 - 8 * len);
    let pairs = (values.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    are_digits(values).then_some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

#[inline(always)]
fn unsigned(text: &[u8], start: usize, len: usize) -> Option<u64> {
    match len {
        1..=8 => short(word(text, start)?, len),
        9..=16 => Some(short(word(text, start)?, 8)? * POWERS[len - 8] + short(word(text, start + 8)?, len - 8)?),
        _ => None,
    }
}

#[inline(always)]
pub fn integer(text: &[u8], start: usize, len: usize) -> Option<i64> {
    let sign = usize::from(*text.get(start)? == b'-');
    let value = unsigned(text, start + sign, len.wrapping_sub(sign))? as i64;
    Some(if sign == 1 { -value } else { value })
}

/// The digits without the mark, and how many of them follow it.
#[inline(always)]
fn digits_and_places(text: &[u8], start: usize, len: usize, mark: u8) -> Option<(u64, usize)> {
    let head = word(text, start)?;
    let differences = head ^ (u64::from(mark) * ONES);
    let whole = (differences.wrapping_sub(ONES) & !differences & (0x80 * ONES)).trailing_zeros() as usize / 8;
    if whole >= len || whole == 8 {
        return Some((unsigned(text, start, len)?, 0));
    }
    let places = len - whole - 1;
    if whole == 0 || !(1..=8).contains(&places) {
        return None;
    }
    if len <= 8 {
        let before = (1 << (8 * whole)) - 1;
        return Some((short(head & before | (head >> 8) & !before, len - 1)?, places));
    }
    Some((short(head, whole)? * POWERS[places] + short(word(text, start + whole + 1)?, places)?, places))
}

/// The unscaled value.
#[inline(always)]
pub fn decimal(text: &[u8], start: usize, len: usize, mark: u8, places: u8) -> Option<i128> {
    let sign = usize::from(*text.get(start)? == b'-');
    let (digits, written) = digits_and_places(text, start + sign, len.checked_sub(sign)?, mark)?;
    let value = i128::from(digits) * i128::from(*POWERS.get(usize::from(places).checked_sub(written)?)?);
    Some(if sign == 1 { -value } else { value })
}

/// One division of two exact doubles is correctly rounded.
#[inline(always)]
pub fn double(text: &[u8], start: usize, len: usize, mark: u8) -> Option<f64> {
    let sign = usize::from(*text.get(start)? == b'-');
    let (digits, places) = digits_and_places(text, start + sign, len.checked_sub(sign)?, mark)?;
    let value = (digits < 1 << 53).then(|| digits as f64 / POWERS[places] as f64)?;
    Some(if sign == 1 { -value } else { value })
}

/// The ten bytes of `2026-03-01`, as days since 1970.
#[inline(always)]
pub fn date(text: &[u8], start: usize) -> Option<i32> {
    /// For each month, its length and the days between the 1st of March and its start.
    const MONTHS: [(u8, u16); 12] = [
        (31, 306),
        (28, 337),
        (31, 0),
        (30, 31),
        (31, 61),
        (30, 92),
        (31, 122),
        (31, 153),
        (30, 184),
        (31, 214),
        (30, 245),
        (31, 275),
    ];
    let head = word(text, start)? ^ u64::from_le_bytes(*b"0000-00-");
    let tail = (word(text, start + 8)? ^ (0x30 * ONES)) & 0xffff;
    if !are_digits(head) || !are_digits(tail) || head & 0xff00_00ff_0000_0000 != 0 {
        return None;
    }
    let pair = |values: u64, at: u32| (((values * 10 + (values >> 8)) >> (8 * at)) & 0xff) as u32;
    let (year, month, day) = (pair(head, 0) * 100 + pair(head, 2), pair(head, 5), pair(tail, 0));
    let (length, since_march) = *MONTHS.get(month.wrapping_sub(1) as usize)?;
    if day.wrapping_sub(1) >= length.into() {
        return None;
    }
    // Years start in March here, so that the leap day comes last.
    let years = year.checked_sub(u32::from(month < 3))?;
    Some((years * 365 + years / 4 - years / 100 + years / 400 + u32::from(since_march) + day) as i32 - 719_469)
}

/// `2026-03-01T09:30:00Z` as microseconds since 1970, with a space for the T too, and without the Z if `in_utc`.
#[inline(always)]
pub fn datetime(text: &[u8], start: usize, len: usize, in_utc: bool) -> Option<i64> {
    let is_utc = len == 19 && in_utc || len == 20 && text[start + 19] == b'Z';
    if !is_utc || !matches!(text[start + 10], b'T' | b' ') {
        return None;
    }
    let clock = word(text, start + 11)? ^ u64::from_le_bytes(*b"00:00:00");
    if !are_digits(clock) || clock & 0x0000_ff00_00ff_0000 != 0 {
        return None;
    }
    let [hour, _, _, minute, _, _, second, _] = (clock * 10 + (clock >> 8)).to_le_bytes().map(i64::from);
    let seconds = i64::from(date(text, start)?) * 86_400 + hour * 3600 + minute * 60 + second;
    (hour < 24 && minute < 60 && second < 60).then_some(seconds * 1_000_000)
}
