//! Where a user stands among all users: the same on every worker, proxy and restart.

/// Every user falls in one of this many buckets, so a share moves in steps of 0.01%.
pub const BUCKETS: u32 = 10_000;

/// The seed with which Unleash picks a variant.
const SPLIT_SEED: u32 = 86_028_157;

/// The user's bucket. The hundreds are Unleash's bucket less one, so whole percents agree with it.
pub fn bucket(salt: &str, value: &[u8]) -> u32 {
    let hash = murmur3(0, salt, value);
    (hash % 100).saturating_mul(100).saturating_add(hash / 100 % 100)
}

/// Which of several weighted lanes is the user's. It is independent of the bucket, so raising the
/// percentage moves nobody from one of them to another. `None` if no lane has weight.
pub fn split(salt: &str, value: &[u8], mut weights: impl Iterator<Item = u32> + Clone) -> Option<usize> {
    let mut rest = murmur3(SPLIT_SEED, salt, value).checked_rem(weights.clone().fold(0, u32::saturating_add))?;
    weights.position(|weight| rest.checked_sub(weight).map(|less| rest = less).is_none())
}

/// MurmurHash3 (x86, 32 bits) of `salt:value`, without joining them first.
fn murmur3(seed: u32, salt: &str, value: &[u8]) -> u32 {
    let bytes = salt.bytes().chain([b':']).chain(value.iter().copied());
    let scramble = |word: u32| word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
    let (hash, tail, length) = bytes.fold((seed, 0u32, 0u32), |(hash, word, length), byte| {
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
