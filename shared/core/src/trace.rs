//! The steps of a decision, for `seawall explain`. A real host ignores them.

use core::fmt::Display;

use crate::{Instant, Key};

#[derive(Clone, Copy)]
pub enum Trace<'a> {
    /// A rule's `match` holds. One inside another rule, such as an override, has no `section`.
    Matched {
        section: Option<&'static str>,
        rule: &'a str,
    },
    Key {
        key: &'a Key,
        value: Option<&'a dyn Display>,
    },
    Lane(&'a [u8]),
    Deadline(Instant),
}
