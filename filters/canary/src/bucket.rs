//! Where a user stands among all users: the same on every worker, proxy and restart.

use seawall_core::Percent;

/// Every user falls in one of this many buckets, so a share moves in steps of 0.01%.
pub const BUCKETS: u32 = 10_000;

/// The user's bucket. The hundreds are Unleash's bucket less one, so whole percents agree with it.
pub fn bucket(salt: &str, value: &[u8]) -> u32 {
    let hash = murmur3(salt.bytes().chain([b':']).chain(value.iter().copied()));
    (hash % 100).saturating_mul(100).saturating_add(hash / 100 % 100)
}

/// The number of buckets in a share, or `None` if it falls between two steps.
pub fn buckets_in(share: Percent) -> Option<u32> {
    let exact = share.0 * 100.0;
    let nearest = (exact + 0.5) as u32;
    ((exact - f64::from(nearest)).abs() < 1e-6).then_some(nearest)
}

/// MurmurHash3, x86 32-bit, with seed 0. It takes an iterator so that the parts need no joining.
fn murmur3(bytes: impl Iterator<Item = u8>) -> u32 {
    let scramble = |word: u32| word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
    let (hash, tail, length) = bytes.fold((0u32, 0u32, 0u32), |(hash, word, length), byte| {
        let word = word | u32::from(byte).wrapping_shl(length.wrapping_mul(8));
        let length = length.wrapping_add(1);
        match length % 4 {
            0 => ((hash ^ scramble(word)).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64), 0, length),
            _ => (hash, word, length),
        }
    });
    let hash = hash ^ scramble(tail) ^ length;
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    hash ^ (hash >> 16)
}
