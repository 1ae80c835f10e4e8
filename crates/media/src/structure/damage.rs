//! Whether a container has a corrupt span or is truncated, from one walk through it.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use parking_lot::Mutex;

use super::corruption;
use super::corruption::Scan;
use super::layout::{Layout, head_at};
use super::truncation::is_truncated;

/// Which file it is, its length, and when it last changed.
type Version = ([u64; 3], [i64; 2]);

/// The result of the last check. A check may read the whole file, and a clip is opened again for its
/// range, for a crop and for each round of a loop.
#[derive(Default)]
pub(crate) struct DamageCache(Mutex<Option<(Version, ContainerDamage)>>);

impl DamageCache {
    /// Reads the file, unless it is the one that was checked last and has not changed since.
    pub fn check(&self, file: &File) -> io::Result<ContainerDamage> {
        let stat = file.metadata()?;
        let version = ([stat.dev(), stat.ino(), stat.len()], [stat.ctime(), stat.ctime_nsec()]);
        let mut last = self.0.lock();
        let damage = match *last {
            Some((known, damage)) if known == version => damage,
            _ => ContainerDamage::walk(file, stat.len())?,
        };
        *last = Some((version, damage));
        Ok(damage)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ContainerDamage {
    /// The offset at which the first corrupt span shows.
    pub corrupt_at: Option<u64>,
    is_truncated: bool,
}

impl ContainerDamage {
    fn walk(file: &File, len: u64) -> io::Result<Self> {
        let layout = Layout::of(&head_at(file, 0, len)?);
        let Scan { corrupt_at, reached } = corruption::scan(file, len, layout)?;
        Ok(Self { corrupt_at, is_truncated: is_truncated(file, len, layout, reached)? })
    }

    /// Each, in words for the user.
    pub fn describe(self) -> impl Iterator<Item = String> {
        let corrupt_at = self.corrupt_at.map(|at| format!("part of the file is damaged, near byte {at}"));
        corrupt_at.into_iter().chain(self.is_truncated.then(|| "the file is truncated".into()))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use despeckle_mutants as mutants;

    use super::*;

    fn verdicts(bytes: &[u8]) -> (bool, bool) {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(bytes, 0).unwrap();
        let container_damage = ContainerDamage::walk(&file, bytes.len() as u64).unwrap();
        (container_damage.is_truncated, container_damage.corrupt_at.is_some())
    }

    #[test]
    fn a_file_is_read_again_only_if_it_has_changed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = DamageCache::default();
        let unreadable = File::options().write(true).open(&file).unwrap();
        unreadable.write_all_at(b"\0\0\0\x30mdat", 0).unwrap();
        assert!(cache.check(file.as_file()).unwrap().is_truncated);
        assert!(cache.check(&unreadable).unwrap().is_truncated);
        unreadable.set_len(0x30).unwrap();
        assert!(!cache.check(file.as_file()).unwrap().is_truncated);
    }

    #[test]
    fn corruption_hides_no_truncation_and_a_trailer_is_neither() {
        let spoilt_page = [&b"OggS"[..], &[0; 22], &[1, 2, 7, 7]].concat();
        assert_eq!(verdicts(&spoilt_page.repeat(3)[..89]), (true, true));
        assert_eq!(verdicts(b"\x1A\x45\xDF\xA3\x80\x18\x53\x80\x67\xAA\0\0\0"), (true, true));
        assert_eq!(verdicts(b"\0\0\0\x08mdatScanner's metadata"), (false, false));
    }

    #[test]
    fn every_cut_inside_an_element_is_noticed_and_any_damage_gets_a_verdict() {
        let filled = |head: &[u8]| [head, &[7; 40]].concat();
        for whole in [
            filled(b"\0\0\0\x30mdat"),
            filled(b"RIFF\x28\0\0\0"),
            filled(b"\x1A\x45\xDF\xA3\x80\x18\x53\x80\x67\xAA\xEC\xA8"),
            filled(b"\x1A\x45\xDF\xA3\x80\x18\x53\x80\x67\xAA\xEC\xA8").repeat(2),
            filled(b"\x1A\x45\xDF\xA3\x80\x18\x53\x80\x67\xFF\x1F\x43\xB6\x75\xAA\xA3\xA8"),
            filled(b"FLV\x01\x01\0\0\0\x09\0\0\0\0\x09\0\0\x24\0\0\0\0\0\0\0"),
            filled(&[&b"OggS"[..], &[0; 18], &0x6584EA95_u32.to_le_bytes(), &[1, 40]].concat()),
            filled(&[&b"\x06\x0E\x2B\x34"[..], &[0; 12], &[0x81, 40]].concat()),
        ] {
            assert_eq!(verdicts(&whole), (false, false), "{whole:?}");
            assert!((1..=40).all(|cut| verdicts(&whole[..whole.len() - cut]).0), "{whole:?}");
            let refused =
                mutants::of(&whole).take(300).filter(|bytes| verdicts(bytes) != (false, false)).count();
            assert!((1..300).contains(&refused), "{whole:?}");
        }
    }
}
