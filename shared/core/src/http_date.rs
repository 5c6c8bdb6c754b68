//! HTTP's three forms of date (RFC 9110, 5.6.7): `Sun, 06 Nov 1994 08:49:37 GMT`,
//! `Sunday, 06-Nov-94 08:49:37 GMT` and `Sun Nov  6 08:49:37 1994`.

use crate::headers::parse_digits;
use crate::{Duration, UnixTime};
use smallvec::SmallVec;

const MONTHS: [&[u8]; 12] =
    [b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec"];
const DAYS_BEFORE_MONTH: [u64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];

#[expect(clippy::arithmetic_side_effects, reason = "every number is checked to be small")]
pub fn parse(text: &[u8]) -> Option<UnixTime> {
    let words = text.split(|byte| b" :,-".contains(byte)).filter(|word| !word.is_empty());
    let (day, month, year, hour, minute, second) = match *words.skip(1).take(8).collect::<SmallVec<[_; 8]>>() {
        [day, month, year, hour, minute, second, zone] if zone.eq_ignore_ascii_case(b"GMT") => {
            (day, month, year, hour, minute, second)
        }
        [month, day, hour, minute, second, year] => (day, month, year, hour, minute, second),
        _ => return None,
    };
    let number = |word: &[u8], least, most| parse_digits(word).filter(|n| (least..=most).contains(n));
    let month = MONTHS.iter().position(|name| name.eq_ignore_ascii_case(month))?;
    let year = match year.len() {
        2 => 1970 + (number(year, 0, 99)? + 30) % 100,
        _ => number(year, 1970, 9999)?,
    };
    let (day, hour, minute, second) =
        (number(day, 1, 31)?, number(hour, 0, 23)?, number(minute, 0, 59)?, number(second, 0, 60)?);

    let leap_days_through = |year: u64| year / 4 - year / 100 + year / 400;
    let leap_days = leap_days_through(if month < 2 { year - 1 } else { year }) - leap_days_through(1969);
    let days = (year - 1970) * 365 + leap_days + DAYS_BEFORE_MONTH.get(month)? + day - 1;
    Some(UnixTime::ZERO + Duration::from_secs(((days * 24 + hour) * 60 + minute) * 60 + second))
}
