//! One cell of a [`Table`](super::Table), edited in the buffer that the host handed over.

use alloc::vec::Vec;
use core::marker::PhantomData;

use zerocopy::little_endian::U16;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Record;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Head {
    depth: u8,
    is_splitting: u8,
    count: U16,
}

const HEAD: usize = size_of::<Head>();

/// A head, then entries of a 64-bit fingerprint and a record, then any padding.
///
/// Page `number` at `depth` holds the keys whose fingerprints end in the low `depth` bits of `number`.
pub(super) struct Page<R> {
    pub depth: u32,
    /// While set, nothing else may change, and whoever sees it finishes the split.
    pub is_splitting: bool,
    count: usize,
    bytes: Vec<u8>,
    record: PhantomData<R>,
}

/// The page that holds `fingerprint` if that page is at `depth`.
pub(super) fn page_at(depth: u32, fingerprint: u64) -> u32 {
    fingerprint as u32 & !u32::MAX.unbounded_shl(depth)
}

/// The page that splits off from page `number` as it leaves `depth`.
pub(super) fn sibling(number: u32, depth: u32) -> u32 {
    number | 1u32.unbounded_shl(depth)
}

/// The depth at which a page comes into being.
pub(super) fn first_depth(number: u32) -> u32 {
    u32::BITS.saturating_sub(number.leading_zeros())
}

impl<R: Record> Page<R> {
    pub(super) const ENTRY: usize = size_of::<u64>() + size_of::<R>();

    /// Bytes that are no page make an empty one.
    pub(super) fn open(number: u32, bytes: Vec<u8>) -> Self {
        let head = Head::read_from_prefix(&bytes).ok().map(|(head, _)| head);
        match head.filter(|head| Self::size(head.count.get().into()) <= bytes.len()) {
            Some(head) => Self {
                depth: head.depth.into(),
                is_splitting: head.is_splitting != 0,
                count: head.count.get().into(),
                bytes,
                record: PhantomData,
            },
            None => Self::empty(first_depth(number)),
        }
    }

    fn empty(depth: u32) -> Self {
        Self { depth, is_splitting: false, count: 0, bytes: Vec::new(), record: PhantomData }
    }

    /// The bytes that `entries` take, with the head.
    pub(super) fn size(entries: usize) -> usize {
        HEAD.saturating_add(entries.saturating_mul(Self::ENTRY))
    }

    pub(super) fn len(&self) -> usize {
        self.count
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (u64, R)> {
        self.raw_entries().filter_map(|(fingerprint, record)| Some((fingerprint, R::read_from_bytes(record).ok()?)))
    }

    fn raw_entries(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let entries = self.bytes.get(HEAD..Self::size(self.count)).unwrap_or_default().chunks_exact(Self::ENTRY);
        entries
            .filter_map(<[u8]>::split_first_chunk)
            .map(|(fingerprint, record)| (u64::from_le_bytes(*fingerprint), record))
    }

    pub(super) fn find(&self, fingerprint: u64) -> Option<(usize, R)> {
        let (place, (_, record)) = self.raw_entries().enumerate().find(|(_, (found, _))| *found == fingerprint)?;
        Some((place, R::read_from_bytes(record).ok()?))
    }

    /// Overwrites the entry at `place`, or appends if `place` is [`len`](Self::len).
    pub(super) fn put(&mut self, place: usize, fingerprint: u64, record: &R) {
        self.count = self.count.max(place.saturating_add(1));
        self.grow_to(self.count);
        if let Some((start, rest)) = self.bytes.get_mut(Self::size(place)..).and_then(<[u8]>::split_first_chunk_mut) {
            *start = fingerprint.to_le_bytes();
            let _ = record.write_to_prefix(rest);
        }
    }

    /// A copy at `depth` with only the entries that `keep` accepts.
    pub(super) fn filtered(&self, depth: u32, keep: impl Fn(u64) -> bool) -> Self {
        let mut page = Self::empty(depth);
        for (fingerprint, record) in self.entries().filter(|(fingerprint, _)| keep(*fingerprint)) {
            page.put(page.count, fingerprint, &record);
        }
        page
    }

    /// The bytes to store, with room for at least `padded_to` entries.
    pub(super) fn close(mut self, padded_to: usize) -> Vec<u8> {
        self.grow_to(padded_to);
        let head =
            Head { depth: self.depth as u8, is_splitting: self.is_splitting.into(), count: (self.count as u16).into() };
        let _ = head.write_to_prefix(&mut self.bytes);
        self.bytes
    }

    fn grow_to(&mut self, entries: usize) {
        if self.bytes.len() < Self::size(entries) {
            self.bytes.resize(Self::size(entries), 0);
        }
    }
}
