//! A configuration file as editors save it.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use despeckle_engine::Error;

const MAX_BYTES: u64 = 4 << 20;
const GARBLED: char = char::REPLACEMENT_CHARACTER;

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.with_context(|| path.display().to_string())? as u64 > MAX_BYTES {
        bail!(Error::Setting(format!("{}: this is too large to be settings", path.display())));
    }
    Ok(bytes)
}

pub(super) fn read(path: &Path) -> Result<String> {
    decode(&read_bytes(path)?).map_err(|line| {
        Error::Setting(format!("{}, line {line}: this is not UTF-8; save the file as that", path.display()))
            .into()
    })
}

#[derive(Clone, Copy)]
enum Units {
    Bytes,
    LittleEndian,
    BigEndian,
}

impl Units {
    fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0xFF, 0xFE, ..] | [_, 0, ..] => Self::LittleEndian,
            [0xFE, 0xFF, ..] | [0, _, ..] => Self::BigEndian,
            _ => Self::Bytes,
        }
    }

    fn decode(self, bytes: &[u8], as_text: fn(&[u8]) -> String) -> String {
        let utf16 = |unit: fn([u8; 2]) -> u16| {
            let (pairs, rest) = bytes.as_chunks();
            let letters = char::decode_utf16(pairs.iter().copied().map(unit));
            letters.map(|letter| letter.unwrap_or(GARBLED)).chain(rest.iter().map(|_| GARBLED)).collect()
        };
        match self {
            Self::Bytes => as_text(bytes),
            Self::LittleEndian => utf16(u16::from_le_bytes),
            Self::BigEndian => utf16(u16::from_be_bytes),
        }
    }
}

/// How a file was saved, so that an edit can leave it so.
pub(super) struct Spelling {
    units: Units,
    mark: &'static str,
    line_end: &'static str,
}

impl Spelling {
    /// Also returns text to edit. Unless it is UTF-16, each byte is a letter there, so any code page survives.
    pub fn of(bytes: &[u8]) -> (Self, String) {
        let units = Units::of(bytes);
        let text = units.decode(bytes, |bytes| bytes.iter().copied().map(char::from).collect());
        let mark =
            ["\u{FEFF}", "\u{EF}\u{BB}\u{BF}"].into_iter().find(|mark| text.starts_with(mark)).unwrap_or("");
        let line_end = ["\r\n", "\r"].into_iter().find(|end| text.contains(end)).unwrap_or("\n");
        (Self { units, mark, line_end }, with_plain_line_ends(&text[mark.len()..]))
    }

    /// All that has been added to the text must be ASCII.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let text = self.mark.to_owned() + &text.replace('\n', self.line_end);
        match self.units {
            Units::Bytes => text.chars().map(|letter| letter as u8).collect(),
            Units::LittleEndian => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Units::BigEndian => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

fn with_plain_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// UTF-8 or UTF-16, with or without a byte order mark, and with any system's line ends. An error is the
/// first line that is neither.
pub(super) fn decode(bytes: &[u8]) -> Result<String, usize> {
    let text = Units::of(bytes).decode(bytes, |bytes| String::from_utf8_lossy(bytes).into_owned());
    let text = with_plain_line_ends(text.trim_start_matches('\u{FEFF}'));
    // A comment in an old code page does no harm. A name or a path in one cannot be guessed.
    let meaning = |text: &str| toml::from_str::<toml::Table>(text).map(|table| format!("{table:?}")).ok();
    if text.contains(GARBLED) && meaning(&text) != meaning(&text.replace(GARBLED, "")) {
        let line =
            text.lines().position(|line| line.contains(GARBLED) && !line.trim_start().starts_with('#'));
        return Err(1 + line.unwrap_or_default());
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_and_line_end_gives_the_same_text() {
        let text = "# Gerät\nname = 'é𝄞'\n";
        for (mark, end) in itertools::iproduct!(["", "\u{FEFF}"], ["\n", "\r\n", "\r"]) {
            let saved = format!("{mark}{}", text.replace('\n', end));
            let utf16 = |bytes: fn(u16) -> [u8; 2]| Vec::from_iter(saved.encode_utf16().flat_map(bytes));
            for bytes in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), saved.clone().into_bytes()] {
                assert_eq!(decode(&bytes).as_deref(), Ok(text));
                let (spelling, to_edit) = Spelling::of(&bytes);
                assert!(
                    spelling.encode(&to_edit) == bytes && to_edit.parse::<toml_edit::DocumentMut>().is_ok()
                );
            }
        }
        assert!(decode(b"# Ger\xE4t\nname = 'a'").is_ok());
        assert_eq!(decode(b"# Ger\xE4t\nname = '#1 Ger\xE4t'"), Err(2));
    }

    #[test]
    fn any_damage_gets_an_answer() {
        let sample = include_str!("../../../../samples/lab.toml");
        let damaged =
            despeckle_mutants::of(sample.as_bytes()).take(500).filter_map(|bytes| decode(&bytes).ok());
        let refused = damaged.filter(|text| super::super::file::parse(text).is_err()).count();
        assert!((1..500).contains(&refused), "{refused}");
    }
}
