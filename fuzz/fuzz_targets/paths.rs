//! Every spelling of a path comes to one that has nothing left to normalise.

#![no_main]

use seawall_core::path::{normalise, split_target};

seawall_fuzz::target!(check, ["/a/../%61pi//x/./?q#f", "/%2e%2E/%2F/%25/café/100%", "*"]);

fn check(target: &[u8]) {
    let (path, _) = split_target(target);
    let once = normalise(path);
    assert_eq!(normalise(&once), once);
    if path.starts_with(b"/") {
        assert!(once.starts_with(b"/") && !once.windows(2).any(|pair| pair == b"//"));
        assert!(once.iter().all(|byte| byte.is_ascii_graphic() && !b"?#".contains(byte)));
        assert!(!once.split(|&byte| byte == b'/').any(|segment| matches!(segment, b"." | b"..")));
        assert_eq!(normalise(&[b"/x/..", path].concat()), once);
    }
}
