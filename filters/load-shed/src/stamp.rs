//! Reads the time at which an earlier hop received a request.
//!
//! | Written by | Setting | Example |
//! |---|---|---|
//! | nginx | `t=${msec}` | `t=1700000000.123` |
//! | Envoy | `t=%START_TIME(%s.%3f)%` | `t=1700000000.123` |
//! | Apache | `%t` | `t=1700000000123456` |
//! | HAProxy | `t=%Ts%ms` | `t=1700000000123` |
//! | Heroku | always | `1700000000123` |

use seawall_core::UnixTime;
use seawall_core::headers::parse_digits;

/// Every date from 2001 to 2286 has ten digits of seconds, so the digits after those are a
/// fraction, whatever the unit and wherever the point.
const SECOND_DIGITS: usize = 10;
const NANOSECOND_DIGITS: usize = 19;

/// Of a list, which several hops appended to, the first counts.
pub fn parse(value: &[u8]) -> Option<UnixTime> {
    let first = value.trim_ascii().split(|byte| matches!(byte, b',' | b' ')).next()?;
    let mut parts = first.strip_prefix(b"t=").unwrap_or(first).splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
    let is_unit = (SECOND_DIGITS..=NANOSECOND_DIGITS).step_by(3).any(|digits| digits == whole.len());
    let digits = whole.iter().chain(fraction);
    if !is_unit || whole.starts_with(b"0") || !digits.clone().all(u8::is_ascii_digit) {
        return None;
    }
    // A stamp in whole seconds would make a fresh request look up to a second old.
    let unknown = if digits.clone().count() == SECOND_DIGITS { b'9' } else { b'0' };
    let mut nanos = [unknown; NANOSECOND_DIGITS];
    nanos.iter_mut().zip(digits).for_each(|(place, digit)| *place = *digit);
    parse_digits(&nanos).map(UnixTime::from_nanos)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    #[cfg(target_arch = "wasm32")]
    use wasm_bindgen_test::wasm_bindgen_test as test;

    use super::*;

    #[test]
    fn reads_every_proxy_s_unit() {
        for (stamp, nanos) in [
            ("t=1700000000.123", 1_700_000_000_123_000_000),
            ("t=1700000000123456", 1_700_000_000_123_456_000),
            ("t=1700000000123", 1_700_000_000_123_000_000),
            ("1700000000123", 1_700_000_000_123_000_000),
            ("1700000000123.5", 1_700_000_000_123_500_000),
            ("t=1700000000", 1_700_000_000_999_999_999),
            ("1700000000123456789", 1_700_000_000_123_456_789),
            ("1700000000.1234567891234", 1_700_000_000_123_456_789),
            ("t=1700000000123456 D=3775", 1_700_000_000_123_456_000),
            (" t=1700000000.5, t=1700000001.5", 1_700_000_000_500_000_000),
        ] {
            assert_eq!(parse(stamp.as_bytes()), Some(UnixTime::from_nanos(nanos)), "{stamp}");
        }
    }

    #[test]
    fn refuses_what_is_no_date() {
        let nines = "9".repeat(22);
        for stamp in
            ["", "t=", "soon", "0", "42", "-1700000000", "17000000001", "0000000001", "1.7e9", "1700000000.1.2", &nines]
        {
            assert_eq!(parse(stamp.as_bytes()), None, "{stamp}");
        }
    }

    proptest! {
        #[test]
        fn never_panics(stamp in "(t=)?[0-9]{0,22}[.,x ]?[0-9]{0,12}", bytes: alloc::vec::Vec<u8>) {
            parse(stamp.as_bytes());
            parse(&bytes);
        }
    }
}
