//! The apostrophe that keeps a spreadsheet from running text as a formula.

use flowloom_records::scalar_read;

#[inline]
pub fn needs_escape(text: &str) -> bool {
    let first = text.bytes().find(|byte| *byte != b'\'');
    matches!(first, Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r')) && scalar_read::double(text).is_none()
}

pub fn unescaped(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| needs_escape(rest)).unwrap_or(text)
}
