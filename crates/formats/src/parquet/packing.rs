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

/// `head` and then the values as 16 big-endian bytes each, in Snappy's format. A decimal mostly repeats the leading
/// bytes of the one before it, so that is the only match looked for. `head` has 1 to 65,536 bytes.
pub fn snappy_decimals(head: &[u8], values: &[i128]) -> Vec<u8> {
    const LITERAL_WITH_TWO_LENGTH_BYTES: u8 = 61 << 2;
    const COPY_WITH_TWO_OFFSET_BYTES: u8 = 2;
    let mut out = Vec::with_capacity(head.len() + values.len() * 8 + 32);
    push_varint(&mut out, head.len() + size_of_val(values));
    out.push(LITERAL_WITH_TWO_LENGTH_BYTES);
    out.extend_from_slice(&(head.len() as u16 - 1).to_le_bytes());
    out.extend_from_slice(head);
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
