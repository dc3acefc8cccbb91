//! Numbers that stand for files and names in checkpoints, and so must be the same in every release.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::Read;
use std::path::Path;

use flowloom_model::Result;
use siphasher::sip::SipHasher13;

/// Up to this size a file is known by its contents, so that saving it again unchanged is no change.
const SMALL_FILE: u64 = 1 << 20;

/// A number that changes when the file does. A large one is known by its size and time, unless `read_all` is set.
pub fn fingerprint(path: &Path, read_all: bool) -> Result<u64> {
    let (mut file, mut hasher) = (File::open(path)?, SipHasher13::new());
    let about = file.metadata()?;
    if about.len() > SMALL_FILE && !read_all {
        (about.len(), about.modified()?).hash(&mut hasher);
        return Ok(hasher.finish());
    }
    let mut part = Vec::new();
    while file.by_ref().take(SMALL_FILE).read_to_end(&mut part)? > 0 {
        hasher.write(&part);
        part.clear();
    }
    Ok(hasher.finish())
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = SipHasher13::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    /// The standard library chooses which bytes a value is hashed as, and may change its mind.
    #[test]
    fn stored_hashes_keep_their_values() {
        assert_eq!(hash_of("in/out"), 0x5111_9631_aadc_c307);
        assert_eq!(
            hash_of(vec![Some((7u64, UNIX_EPOCH + Duration::new(1_800_000_000, 5))), None]),
            0xed96_40c5_a3b2_e2df
        );
        assert_eq!(hash_of((Path::new("data/orders.csv"), true)), 0xb17a_9dd1_d1ef_65d7);
    }
}
