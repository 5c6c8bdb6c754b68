use alloc::vec::Vec;

/// Which slots are taken, and the bytes charged for them. Slots are numbered from 1.
pub struct Ledger {
    bytes: u64,
    /// One bit for each slot, with no zero byte at the end.
    taken: Vec<u8>,
}

impl Ledger {
    pub fn decode(stored: &[u8]) -> Self {
        let (bytes, taken) = stored.split_first_chunk().unwrap_or((&[0; 8], &[]));
        Self { bytes: u64::from_le_bytes(*bytes), taken: taken.into() }
    }

    pub fn encode(&self) -> Vec<u8> {
        [&self.bytes.to_le_bytes(), &*self.taken].concat()
    }

    /// Takes the lowest free slot, if `bytes` more stay within `limit`.
    pub fn take(&mut self, bytes: u64, limit: u64) -> Option<u32> {
        self.bytes = self.bytes.checked_add(bytes).filter(|&total| total <= limit)?;
        let index = self.taken.iter().position(|&bits| bits != u8::MAX).unwrap_or(self.taken.len());
        if index == self.taken.len() {
            self.taken.push(0);
        }
        let bits = self.taken.get_mut(index)?;
        let bit = bits.trailing_ones();
        *bits |= 1 << bit;
        Some(slot_at(index, bit))
    }

    pub fn give_back(&mut self, slot: u32, bytes: u64) {
        self.bytes = self.bytes.saturating_sub(bytes);
        let place = slot.saturating_sub(1);
        if let Some(bits) = self.taken.get_mut(place as usize / 8) {
            *bits &= !(1 << (place % 8));
        }
        while self.taken.pop_if(|bits| *bits == 0).is_some() {}
    }

    /// Every taken slot once, beginning `fraction` of the way through them.
    pub fn slots_from(&self, fraction: f64) -> impl Iterator<Item = u32> {
        let end = slot_at(self.taken.len(), 0);
        let start = ((f64::from(end) * fraction) as u32).max(1);
        (start..end).chain(1..start).filter(|slot| {
            let place = slot.saturating_sub(1);
            self.taken.get(place as usize / 8).is_some_and(|bits| bits >> (place % 8) & 1 == 1)
        })
    }
}

fn slot_at(index: usize, bit: u32) -> u32 {
    (index as u32).saturating_mul(8).saturating_add(bit).saturating_add(1)
}
