//! Loops that gain from instructions which not every processor has.

use arrow::buffer::BooleanBuffer;

/// Runs `work` compiled with wide vectors and bit-counting instructions, where the processor has them.
#[inline(always)]
pub fn with_wide_instructions<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("popcnt") {
        #[target_feature(enable = "avx2,bmi1,popcnt")]
        fn run<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has these features.
        return unsafe { run(work) };
    }
    work()
}

/// A bit for each value.
#[inline]
pub fn bits_where<A: Copy>(values: &[A], test: impl Fn(A) -> bool) -> BooleanBuffer {
    bits_where_both(values, values, |value, _| test(value))
}

/// A bit for each row of two columns of one length. Blocks of a fixed size let the test run on vectors.
#[inline]
pub fn bits_where_both<A: Copy, B: Copy>(left: &[A], right: &[B], test: impl Fn(A, B) -> bool) -> BooleanBuffer {
    #[inline(always)]
    fn word<A: Copy, B: Copy>(left: &[A], right: &[B], test: &impl Fn(A, B) -> bool) -> u64 {
        let mut word = 0;
        for bit in 0..left.len() {
            word |= u64::from(test(left[bit], right[bit])) << bit;
        }
        word.to_le()
    }
    let ((lefts, left_rest), (rights, right_rest)) = (left.as_chunks::<64>(), right[..left.len()].as_chunks::<64>());
    let mut words = vec![word(left_rest, right_rest, &test); lefts.len() + 1];
    with_wide_instructions(
        #[inline(always)]
        || {
            for ((out, left), right) in words.iter_mut().zip(lefts).zip(rights) {
                *out = word(left, right, &test);
            }
        },
    );
    BooleanBuffer::new(words.into(), 0, left.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_gives_the_bits_of_a_plain_loop() {
        for len in [0, 1, 63, 64, 65, 128, 200] {
            let (left, right): (Vec<i64>, Vec<f64>) = (0..len).map(|row| (row * 7 % 11, (row % 13) as f64)).unzip();
            let plain: BooleanBuffer = left.iter().zip(&right).map(|(a, b)| (*a as f64) < *b).collect();
            assert_eq!(bits_where_both(&left, &right, |a, b| (a as f64) < b), plain);
            assert_eq!(bits_where(&left, |a| a > 4), left.iter().map(|a| *a > 4).collect());
        }
    }
}
