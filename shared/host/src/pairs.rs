//! The ABI's form of a header list: a count, each name's and value's length, and then each name
//! and value followed by a zero byte. Numbers are 32 bits, little-endian.

use seawall_core::Headers;

const WORD: usize = size_of::<u32>();

pub fn decode(buffer: Vec<u8>) -> Option<Headers> {
    let (words, _) = buffer.as_chunks::<WORD>();
    let Some((count, words)) = words.split_first() else { return Some(Headers::default()) };
    let lengths = words.get(..(u32::from_le_bytes(*count) as usize).checked_mul(2)?)?;
    let mut next = size_of_val(lengths).checked_add(WORD)?;
    let mut take = |length: &[u8; WORD]| {
        let range = next..next.saturating_add(u32::from_le_bytes(*length) as usize);
        next = range.end.saturating_add(1);
        range
    };
    let fields = lengths.as_chunks().0.iter().map(|[name, value]| (take(name), take(value))).collect();
    (next <= buffer.len()).then(|| Headers::from_buffer(buffer, fields))
}

pub fn encode(headers: &Headers) -> Vec<u8> {
    let texts = || headers.iter().flat_map(|(name, value)| [name, value]);
    let mut buffer = Vec::with_capacity(512);
    buffer.extend((headers.iter().count() as u32).to_le_bytes());
    texts().for_each(|text| buffer.extend((text.len() as u32).to_le_bytes()));
    for text in texts() {
        buffer.extend_from_slice(text);
        buffer.push(0);
    }
    buffer
}
