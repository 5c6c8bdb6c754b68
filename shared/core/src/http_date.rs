//! Dates as HTTP senders must write them: `Sun, 06 Nov 1994 08:49:37 GMT` (RFC 9110, 5.6.7).

use crate::headers::parse_digits;
use crate::{Duration, UnixTime};

const MONTHS: [&[u8]; 12] =
    [b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec"];
const DAYS_BEFORE_MONTH: [u64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];

#[expect(clippy::arithmetic_side_effects, reason = "every number is checked to be small")]
pub fn parse(text: &[u8]) -> Option<UnixTime> {
    let mut words = text.split(|byte| b" :".contains(byte)).skip(1);
    let number = |word: Option<&[u8]>, least, most| parse_digits(word?).filter(|n| (least..=most).contains(n));
    let day = number(words.next(), 1, 31)?;
    let month = words.next().and_then(|word| MONTHS.iter().position(|name| *name == word))?;
    let year = number(words.next(), 1970, 9999)?;
    let (hour, minute, second) =
        (number(words.next(), 0, 23)?, number(words.next(), 0, 59)?, number(words.next(), 0, 60)?);
    words.next().filter(|zone| *zone == b"GMT")?;

    let leap_days_through = |year: u64| year / 4 - year / 100 + year / 400;
    let leap_days = leap_days_through(if month < 2 { year - 1 } else { year }) - leap_days_through(1969);
    let days = (year - 1970) * 365 + leap_days + DAYS_BEFORE_MONTH.get(month)? + day - 1;
    Some(UnixTime::ZERO + Duration::from_secs(((days * 24 + hour) * 60 + minute) * 60 + second))
}
