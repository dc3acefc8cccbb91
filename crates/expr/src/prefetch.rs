//! Loops over many keys wait mostly for memory. They know their next keys, so they ask for that state early.

use std::collections::VecDeque;

/// How many steps ahead a loop asks for what a state points to. It asks for the state itself twice as early.
pub const AHEAD: usize = 12;

/// The bytes that come from memory together.
pub const LINE: usize = 64;

#[inline(always)]
pub fn value<T>(value: &T) {
    at(value);
}

#[inline(always)]
fn at<T>(address: *const T) {
    // SAFETY: a prefetch is only a hint. It changes nothing, and every processor of these kinds has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// As [`value`], for one that may lie across two cache lines.
#[inline(always)]
pub fn item<T>(items: &[T], index: usize) {
    items.iter().skip(index).take(2).for_each(value);
}

/// The first and the last of the items.
#[inline(always)]
pub fn slice<T>(items: &[T]) {
    items.first().into_iter().chain(items.last()).for_each(value);
}

#[inline(always)]
pub fn ends<T>(queue: &VecDeque<T>) {
    if let Some((front, back)) = queue.front().zip(queue.back()) {
        value(front);
        value(back);
    }
}

/// Where the next bytes will be appended.
#[inline(always)]
pub fn room(bytes: &Vec<u8>) {
    let spare = (bytes.len()..bytes.capacity()).step_by(LINE).take(2);
    spare.for_each(|offset| at(bytes.as_ptr().wrapping_add(offset)));
}

/// The state of a slot that is far among the `slots` to come, and what that of a nearer one `points_to`.
#[inline(always)]
pub fn coming<T>(states: &[T], slots: &[u32], points_to: impl FnOnce(&T)) {
    if let Some(far) = slots.get(2 * AHEAD) {
        item(states, *far as usize);
        points_to(&states[slots[AHEAD] as usize]);
    }
}
