//! Random ids in cookies, so that a visitor who has not signed in stays in one lane.

use alloc::format;
use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;

use seawall_core::config::ensure;
use seawall_core::headers::is_token;
use seawall_core::{ConfigError, Duration, Exchange};

use crate::config::Anonymous;

const DEFAULT_MAX_AGE: Duration = Duration::from_secs(365 * 86_400);

pub struct IdCookie {
    name: String,
    attributes: String,
}

impl IdCookie {
    pub fn new(config: Anonymous) -> Result<Self, ConfigError> {
        ensure(is_token(&config.cookie), "cookie", "not a cookie name; use letters, digits, dashes and underscores")?;
        let max_age = config.max_age.unwrap_or(DEFAULT_MAX_AGE).as_secs();
        ensure(max_age > 0, "max_age", "a browser would drop the cookie at once; use 1s or more")?;
        let mut attributes = format!("Max-Age={max_age}; Path=/; HttpOnly; SameSite=Lax");
        if let Some(domain) = config.domain {
            let is_plain = domain.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
            ensure(is_plain && !domain.is_empty(), "domain", "not a domain; write it like example.com")?;
            attributes = format!("{attributes}; Domain={domain}");
        }
        Ok(Self { name: config.cookie, attributes })
    }
}

struct NewId {
    cookie: Rc<IdCookie>,
    value: String,
    is_secure: bool,
    /// False while only shadow rules have asked for it.
    is_to_be_sent: bool,
}

/// The ids made for one request: one for each cookie name, however many rules ask.
#[derive(Default)]
pub struct NewIds(Vec<NewId>);

impl NewIds {
    /// The id that the visitor sent, or else a new one.
    pub fn id<'a>(
        &'a mut self,
        cookie: &Rc<IdCookie>,
        request: &'a Exchange<'_>,
        is_enforced: bool,
    ) -> Option<&'a [u8]> {
        if let Some(sent) = request.cookie(&cookie.name).filter(|id| !id.is_empty()) {
            return Some(sent);
        }
        if !self.0.iter().any(|id| id.cookie.name == cookie.name) {
            let value = format!("{:032x}", u128::from_le_bytes(request.secure_random()?));
            let is_secure = request.header(":scheme") == Some(b"https");
            self.0.push(NewId { cookie: Rc::clone(cookie), value, is_secure, is_to_be_sent: false });
        }
        let id = self.0.iter_mut().find(|id| id.cookie.name == cookie.name)?;
        if is_enforced && !id.is_to_be_sent {
            (id.cookie, id.is_to_be_sent) = (Rc::clone(cookie), true);
        }
        Some(id.value.as_bytes())
    }

    pub fn send(self, response: &mut Exchange<'_>) {
        for NewId { cookie, value, is_secure, .. } in self.0.into_iter().filter(|id| id.is_to_be_sent) {
            let secure = if is_secure { "; Secure" } else { "" };
            response
                .add_response_header("set-cookie", format!("{}={value}; {}{secure}", cookie.name, cookie.attributes));
        }
    }
}
