//! Seeded damage to sound input, for the parsers' property tests.

use rand::prelude::*;

/// What parsers trip over.
const SCRAPS: [&[u8]; 14] = [
    b"",
    b"0",
    b"7",
    b"-1",
    b"99999999999",
    b"\n",
    b" ",
    b"nan",
    b"1e999",
    b":",
    b")",
    b"\0",
    b"\xC3\xA9",
    b"\xFF\xFF\xFF\xFF",
];

/// Copies of `sound` with one or two pieces replaced. The same input gives the same copies.
pub fn of(sound: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    (0..2000).map(move |_| {
        let mut bytes = sound.to_vec();
        for _ in 0..random.random_range(1..=2) {
            let (at, scrap) =
                (random.random_range(0..=bytes.len()), SCRAPS[random.random_range(0..SCRAPS.len())]);
            let len = if random.random() { scrap.len() } else { random.random_range(0..4) };
            bytes.splice(at..bytes.len().min(at + len), scrap.iter().copied());
        }
        bytes
    })
}

pub fn of_text(sound: &str) -> impl Iterator<Item = String> {
    of(sound.as_bytes()).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}
