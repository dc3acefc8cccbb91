//! The byte layouts inside a Parquet page.

use arrow::buffer::BooleanBuffer;

fn push_varint(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Starts a run of bit-packed values, which come in eights.
fn begin_packed_run(out: &mut Vec<u8>, count: usize) {
    push_varint(out, count.div_ceil(8) << 1 | 1);
}

/// The definition levels of an optional column, after their length. `present` starts at its buffer's first bit.
pub fn levels(present: &BooleanBuffer) -> Vec<u8> {
    let mut runs = Vec::new();
    if present.count_set_bits() == present.len() {
        push_varint(&mut runs, present.len() << 1);
        runs.push(1);
    } else {
        begin_packed_run(&mut runs, present.len());
        runs.extend_from_slice(&present.values()[..present.len().div_ceil(8)]);
    }
    [&(runs.len() as u32).to_le_bytes(), &runs[..]].concat()
}

pub fn push_indices(out: &mut Vec<u8>, indices: &[u32], dictionary_len: u32) {
    let width = (u32::BITS - (dictionary_len - 1).leading_zeros()).max(1) as usize;
    out.push(width as u8);
    if indices.is_empty() {
        return;
    }
    begin_packed_run(out, indices.len());
    let end = out.len() + indices.len().div_ceil(8) * width;
    let (mut bits, mut count) = (0u64, 0);
    for index in indices {
        bits |= u64::from(*index) << count;
        count += width;
        if count >= 32 {
            out.extend_from_slice(&(bits as u32).to_le_bytes());
            (bits, count) = (bits >> 32, count - 32);
        }
    }
    out.extend_from_slice(&bits.to_le_bytes());
    out.resize(end, 0);
}

const COPY_WITH_TWO_OFFSET_BYTES: u8 = 2;

/// `head` has 1 to 65,536 bytes, and `len` more will follow it.
fn begin_snappy(head: &[u8], len: usize) -> Vec<u8> {
    const LITERAL_WITH_TWO_LENGTH_BYTES: u8 = 61 << 2;
    let mut out = Vec::with_capacity(head.len() + len + 32);
    push_varint(&mut out, head.len() + len);
    out.push(LITERAL_WITH_TWO_LENGTH_BYTES);
    out.extend_from_slice(&(head.len() as u16 - 1).to_le_bytes());
    out.extend_from_slice(head);
    out
}

/// `head` and then the values as 16 big-endian bytes each, in Snappy's format. A decimal mostly repeats the leading
/// bytes of the one before it, so that is the only match looked for.
pub fn snappy_decimals(head: &[u8], values: &[i128]) -> Vec<u8> {
    let mut out = begin_snappy(head, size_of_val(values));
    let mut previous = values.first().map_or(0, |first| !first);
    for &value in values {
        let same = (((value ^ previous).leading_zeros() / 8) as u8).min(15);
        if same > 0 {
            out.extend_from_slice(&[(same - 1) << 2 | COPY_WITH_TWO_OFFSET_BYTES, 16, 0]);
        }
        out.push((15 - same) << 2);
        out.extend_from_slice(&(value << (8 * same)).to_be_bytes());
        out.truncate(out.len() - usize::from(same));
        previous = value;
    }
    out
}

/// `head` and then plain texts in Snappy's format, if they are distinct codes of one length from 8 to 12 bytes. The
/// only matches looked for are the code before, and the last one that differs in no more than its ending.
pub fn snappy_codes(head: &[u8], texts: &[u8]) -> Option<Vec<u8>> {
    const STARTS: usize = 1 << 12;
    const ENDING: usize = 3;
    let len = usize::from(*texts.first()?) + size_of::<u32>();
    let has_that_length = |text: &[u8]| text.len() == len && text[..4] == [texts[0], 0, 0, 0];
    if !(12..=16).contains(&len) || !texts.chunks(len).all(has_that_length) {
        return None;
    }
    let padded = [texts, &[0; 32]].concat();
    let bytes_at = |at: usize| *padded[at..].first_chunk::<16>().expect("the texts are padded");
    let word_at = |at: usize| u128::from_le_bytes(bytes_at(at));
    let (mut starts, start_bits) = (vec![0u32; STARTS], u128::MAX >> (128 - 8 * (len - ENDING)));
    let mut out = begin_snappy(&[head, &texts[..len]].concat(), texts.len() - len);
    let (mut end, mut before) = (out.len(), word_at(0));
    out.resize(end + texts.len() + 16, 0);
    for at in (len..texts.len()).step_by(len) {
        let (word, start) = (word_at(at), word_at(at) & start_bits);
        let hash = (start as u64 ^ (start >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - STARTS.ilog2());
        let earlier = std::mem::replace(&mut starts[hash as usize], at as u32) as usize;
        let is_alike = (at - earlier <= u16::MAX.into()) & (word_at(earlier) & start_bits == start);
        let as_before = ((word ^ std::mem::replace(&mut before, word)).trailing_zeros() as usize / 8).min(len - 1);
        let is_better = is_alike & (as_before < len - ENDING);
        let (same, back) = std::hint::select_unpredictable(is_better, (len - ENDING, at - earlier), (as_before, len));
        let ([low, high], rest) = ((back as u16).to_le_bytes(), len - same);
        let (tags, literal) = out[end..][..20].split_at_mut(4);
        tags.copy_from_slice(&[(same as u8 - 1) << 2 | COPY_WITH_TWO_OFFSET_BYTES, low, high, (rest as u8 - 1) << 2]);
        literal.copy_from_slice(&bytes_at(at + same));
        end += tags.len() + rest;
    }
    out.truncate(end);
    // Where that finds little, the library finds more.
    (end - head.len() <= texts.len() * 5 / 8).then_some(out)
}

#[cfg(test)]
mod tests {
    use flowloom_records::mix;

    use super::*;

    fn plain(texts: impl IntoIterator<Item = String>) -> Vec<u8> {
        texts.into_iter().flat_map(|text| [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat()).collect()
    }

    #[test]
    fn codes_unpack_as_they_were_and_pack_about_as_well_as_in_the_library() {
        let kinds: [fn(u64) -> String; 4] = [
            |row| format!("C{:08}", mix(1, row) % 1_000_000),
            |row| format!("{:08}", row * 7),
            |row| format!("order-{row:06}"),
            |row| if row.is_multiple_of(9000) { "far apart".into() } else { format!("{row:09}") },
        ];
        for (text, rows) in kinds.into_iter().flat_map(|text| [5000, 20_000].map(|rows| (text, rows))) {
            let texts = plain((0..rows).map(text));
            let packed = snappy_codes(b"head", &texts).unwrap();
            assert_eq!(snap::raw::Decoder::new().decompress_vec(&packed).unwrap(), [b"head", &texts[..]].concat());
            let library = snap::raw::Encoder::new().compress_vec(&texts).unwrap();
            assert!(packed.len() <= 16 + library.len() * 5 / 4, "{}: {} {}", text(0), packed.len(), library.len());
        }
    }

    #[test]
    fn other_texts_are_left_to_the_library() {
        let random = plain((0..20_000).map(|row| format!("{:08x}", mix(3, row) >> 32)));
        assert_eq!(snappy_codes(b"head", &random), None);
        for lengths in [&[][..], &[7, 7], &[13, 13], &[9, 8, 10], &[8, 0, 0, 0], &[264]] {
            assert_eq!(snappy_codes(b"head", &plain(lengths.iter().map(|len| "\0".repeat(*len)))), None);
        }
    }
}
