//! Divides a batch among tasks that cannot talk to each other.

use std::path::{Path, PathBuf};
use std::str::FromStr;

/// A number that stands for a path, and is the same on every machine and in every release.
pub(super) fn digest(path: &Path) -> u64 {
    static CRC: crc::Crc<u64> = crc::Crc::<u64>::new(&crc::CRC_64_XZ);
    CRC.checksum(path.as_os_str().as_encoded_bytes())
}

#[derive(Clone, Copy)]
pub(super) struct Shard {
    index: u64,
    count: u64,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(i, n)| Some((i.parse().ok()?, n.parse().ok()?)));
        let shard = numbers.filter(|&(index, count)| count > 0 && index <= count);
        shard.map(|(index, count)| Self { index, count }).ok_or("it takes I/N, as in 3/8, with I at most N")
    }
}

impl Shard {
    /// It goes by the name alone, so tasks that list the folder at different times still agree.
    pub fn has(self, name: &Path) -> bool {
        // A CRC is linear, and would deal numbered names unevenly. This is SplitMix64's finaliser.
        let mix = |bits: u64, shift: u32, factor: u64| (bits ^ bits >> shift).wrapping_mul(factor);
        let mixed = mix(mix(digest(name), 30, 0xBF58_476D_1CE4_E5B9), 27, 0x94D0_49BB_1331_11EB);
        mix(mixed, 31, 1) % self.count == self.index % self.count
    }

    /// Its own version of a file that covers a whole batch: `review.3.html` for `review.html`.
    pub fn own(self, path: &Path) -> PathBuf {
        path.with_extension(self.index.to_string()).with_added_extension(path.extension().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_cover_each_name_once_and_evenly_counted_from_0_or_from_1() {
        let names: Vec<PathBuf> = (0..4000).map(|number| format!("ward/IM{number:04}").into()).collect();
        for (count, first) in itertools::iproduct!([1, 2, 3, 8, 16], [0, 1]) {
            let shards: Vec<Shard> =
                (first..first + count).map(|i| format!("{i}/{count}").parse().unwrap()).collect();
            assert!(names.iter().all(|name| shards.iter().filter(|shard| shard.has(name)).count() == 1));
            for shard in shards {
                let share = names.iter().filter(|name| shard.has(name)).count();
                assert!(share.abs_diff(4000 / count) < 1000 / count, "{share} in one of {count}");
            }
        }
    }

    #[test]
    fn malformed_shards_are_refused() {
        for text in ["", "1", "1/0", "0/0", "3/2", "-1/2", "1/2/3", "a/b"] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }
}
