//! Removes passwords from the text of the log and the API.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::LazyLock;

use parking_lot::Mutex;
use regex_lite::Regex;

const HIDDEN: &str = "***";

/// Passwords seen in the settings. GStreamer may quote one outside its URI.
static SECRETS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Each has one group, which is the password: in a URI's authority, or as a parameter or property.
static PASSWORDS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        r"://[^/:@\s]*:(\S+)@",
        r#"(?i)\b[\w-]*(?:pass|pwd|-pw|secret|token|key|streamid)[\w]*=("[^"]*"|'[^']*'|[^&\s"']+)"#,
    ]
    .map(|pattern| Regex::new(pattern).expect("the patterns are valid"))
});

fn passwords(text: &str) -> impl Iterator<Item = regex_lite::Match<'_>> {
    PASSWORDS.iter().flat_map(move |pattern| pattern.captures_iter(text)).filter_map(|found| found.get(1))
}

/// Notes the passwords in a URI or a pipeline, so that they are hidden wherever they turn up.
pub(super) fn register_secrets(text: &str) {
    // Hiding every "1" or "no" in the log would hide no password, and ruin the log.
    const SHORTEST: usize = 4;
    for password in passwords(text).map(|found| found.as_str().trim_matches(['"', '\''])) {
        let decoded = percent_encoding::percent_decode_str(password).decode_utf8_lossy().into_owned();
        SECRETS
            .lock()
            .extend([password.to_owned(), decoded].into_iter().filter(|secret| secret.len() >= SHORTEST));
    }
}

/// `text` with `***` in place of each password.
pub fn redact(text: impl Display) -> String {
    let mut text = text.to_string();
    for pattern in PASSWORDS.iter() {
        let ranges: Vec<_> =
            pattern.captures_iter(&text).filter_map(|found| Some(found.get(1)?.range())).collect();
        ranges.into_iter().rev().for_each(|range| text.replace_range(range, HIDDEN));
    }
    SECRETS.lock().iter().rev().fold(text, |text, secret| text.replace(secret, HIDDEN))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_hidden_in_uris_pipelines_and_stray_quotes() {
        for (text, expected) in [
            ("rtsp://me:p@s/s@host:554/a", "rtsp://me:***@host:554/a"),
            (
                "srt://h:1?mode=caller&passphrase=abc&latency=20",
                "srt://h:1?mode=caller&passphrase=***&latency=20",
            ),
            (
                "rtspsrc user-pw=\"a b\" ! x264enc key-int-max=30",
                "rtspsrc user-pw=*** ! x264enc key-int-max=30",
            ),
            ("rtsp://host:554/a", "rtsp://host:554/a"),
        ] {
            assert_eq!(redact(text), expected);
        }
        register_secrets("rtsp://me:sw%6Frdfish@host/a");
        assert_eq!(redact("'swordfish' was refused"), "'***' was refused");
    }
}
