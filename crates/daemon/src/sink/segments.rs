//! The files of one recording: their names, and the proof of which files are its own.
//!
//! A name proves nothing, since other files may fit the pattern. So each segment carries a tag near
//! its start, which is made from the place where it was written and holds for no other.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use despeckle_system::Access;
use despeckle_system::pattern::{Pattern, folder_of, split_extension};
use regex_lite::Regex;

/// As in 20261225143000.
const TIME_DIGITS: usize = 14;
/// A tag is within this many bytes of a file's start or end.
const TAG_SEARCH_BYTES: u64 = 4096;
/// The whole tag of version 0.1.0, which does not say where the segment was written.
const BARE_TAG: &[u8] = b"despeckle-0.1.0\0";

static CRC: crc::Crc<u64> = crc::Crc::<u64>::new(&crc::CRC_64_ECMA_182);

pub(super) struct Segments<'a> {
    path: &'a Path,
    pattern: Pattern,
    /// If segments are named for their start: finds the time, and the count within that second.
    /// Otherwise the user's own pattern numbers them.
    timed: Option<Regex>,
}

/// Where a segment comes in its recording: its number or time, and its count within that second.
type SortKey = (u64, u64);

impl<'a> Segments<'a> {
    pub fn new(path: &'a Path) -> Result<Self> {
        let segments = match Pattern::parse(path) {
            Some(pattern) => Self { path, pattern, timed: None },
            None => {
                let pattern = Pattern::numbering(path, TIME_DIGITS).context("the name is not UTF-8")?;
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let [stem, extension] = split_extension(&name).map(regex_lite::escape);
                let timed = Regex::new(&format!(r"^{stem}-(\d{{{TIME_DIGITS}}})(?:_(\d+))?{extension}$"))?;
                Self { path, pattern, timed: Some(timed) }
            }
        };
        segments.make_folder()?;
        Ok(segments)
    }

    fn make_folder(&self) -> Result<()> {
        let folder = folder_of(self.path);
        Access::OWNER.make_folder(folder).context(folder.display().to_string())
    }

    /// The files whose names fit, whoever wrote them, in order.
    pub fn list(&self) -> Result<Vec<(SortKey, PathBuf)>> {
        let Some(timed) = &self.timed else {
            return Ok(self
                .pattern
                .existing()?
                .into_iter()
                .map(|(number, path)| ((number, 0), path))
                .collect());
        };
        let key = |name: &str| {
            let parts = timed.captures(name)?;
            Some((parts[1].parse().ok()?, parts.get(2).map_or(Ok(0), |count| count.as_str().parse()).ok()?))
        };
        let mut found = Vec::new();
        for entry in folder_of(self.path).read_dir()? {
            let entry = entry?;
            found.extend(entry.file_name().to_str().and_then(key).map(|key| (key, entry.path())));
        }
        found.sort();
        Ok(found)
    }

    fn name(&self, (number, count): SortKey) -> String {
        let name = self.pattern.name(number);
        let [stem, extension] = split_extension(&name);
        if count > 0 { format!("{stem}_{count:03}{extension}") } else { name }
    }

    /// Makes an empty, private file for a segment that begins at `start`. No file that exists is
    /// ever written to.
    pub fn create(&self, start: SystemTime) -> Result<PathBuf> {
        self.make_folder()?;
        let mut latest = self.list()?.into_iter().rev();
        let keys: Box<dyn Iterator<Item = SortKey>> = if self.timed.is_some() {
            let start =
                gst::glib::DateTime::from_unix_utc(start.duration_since(UNIX_EPOCH)?.as_secs() as i64)?;
            let time = start.format("%Y%m%d%H%M%S")?.parse()?;
            let last = latest.find(|(key, _)| key.0 == time);
            Box::new((last.map_or(0, |(key, _)| key.1.saturating_add(1))..u64::MAX).map(move |n| (time, n)))
        } else {
            // A longer number is a date, or part of another recording's name, unless the count got there.
            let has_usual_width = |key| self.name(key).len() == self.name((0, 0)).len();
            let last = latest.find(|(key, path)| has_usual_width(*key) || self.wrote(path).unwrap_or(false));
            Box::new((last.map_or(0, |(key, _)| key.0.saturating_add(1))..u64::MAX).map(|n| (n, 0)))
        };
        for path in keys.map(|key| folder_of(self.path).join(self.name(key))) {
            match File::options().write(true).create_new(true).mode(0o600).open(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                created => return Ok(created.map(|_| path)?),
            }
        }
        bail!("no number is left for a segment")
    }

    /// What `segment` must carry to count as this recording's. It does not give the path away.
    pub fn tag(&self, segment: &Path) -> Result<String> {
        let place = segment.canonicalize()?.join(self.path.file_name().unwrap_or_default());
        Ok(format!("segment-{:016x}", CRC.checksum(place.as_os_str().as_bytes())))
    }

    /// Whether this recording provably wrote `path`, which comes from [`Segments::list`].
    pub fn wrote(&self, path: &Path) -> Result<bool> {
        let metadata = path.symlink_metadata()?;
        if !metadata.is_file() {
            return Ok(false);
        }
        let (file, mut part) = (File::open(path)?, vec![0; metadata.len().min(TAG_SEARCH_BYTES) as usize]);
        let end = metadata.len() - part.len() as u64;
        let mut holds = |at, tag: &[u8]| {
            file.read_exact_at(&mut part, at).map(|()| part.windows(tag.len()).any(|found| found == tag))
        };
        // A name with a time in it fits one recording only. Matroska has its tags at the end.
        Ok(holds(0, self.tag(path)?.as_bytes())?
            || self.timed.is_some() && (holds(0, BARE_TAG)? || holds(end, BARE_TAG)?))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rand::prelude::*;

    use super::*;

    /// 2026-12-25 14:30:59.
    const CHRISTMAS: Duration = Duration::from_secs(1_798_209_059);

    fn record(segments: &Segments<'_>, after: Duration) -> PathBuf {
        let path = segments.create(UNIX_EPOCH + after).unwrap();
        std::fs::write(&path, segments.tag(&path).unwrap()).unwrap();
        path
    }

    #[test]
    fn segments_that_begin_in_one_second_keep_its_time_and_their_order() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.b.mp4");
        let segments = Segments::new(&path).unwrap();
        let mut paths = Vec::from_iter((0..12).map(|_| record(&segments, CHRISTMAS)));
        std::fs::remove_file(paths.remove(0)).unwrap();
        paths.extend([0, 1].map(|later| record(&segments, CHRISTMAS + Duration::from_secs(later))));
        assert!(paths[0].ends_with("a.b-20261225143059_001.mp4"), "{paths:?}");
        assert!(paths[11].ends_with("a.b-20261225143059_012.mp4"));
        assert!(paths[12].ends_with("a.b-20261225143100.mp4") && paths.is_sorted());
        assert!(segments.list().unwrap().into_iter().map(|found| found.1).eq(paths));
    }

    #[test]
    fn a_count_goes_on_from_files_of_its_own_width() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["00007.mp4", "20240317.mp4", "18446744073709551615.mp4"] {
            std::fs::write(folder.path().join(name), "other").unwrap();
        }
        let path = folder.path().join("%05d.mp4");
        assert!(record(&Segments::new(&path).unwrap(), CHRISTMAS).ends_with("00008.mp4"));
    }

    #[test]
    fn recordings_whose_names_overlap_own_exactly_what_they_wrote() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), rand_chacha::ChaCha8Rng::seed_from_u64(0));
        let paths = ["r%d.ts", "r%02d.ts", "r1%d.ts", "r1%02d.ts", "r12%d.ts", "r.ts", "r-%d.ts", "x/r%d.ts"]
            .map(|name| folder.path().join(name));
        let recordings = paths.each_ref().map(|path| Segments::new(path).unwrap());
        let mut written = vec![Vec::new(); paths.len()];
        for second in 0..200 {
            let which = random.random_range(0..paths.len());
            written[which].push(record(&recordings[which], CHRISTMAS + Duration::from_secs(second / 9)));
        }
        // Neither a copy nor a link is the segment itself.
        std::fs::copy(&written[0][0], folder.path().join("r900.ts")).unwrap();
        std::os::unix::fs::symlink(&written[0][0], folder.path().join("r901.ts")).unwrap();
        for (segments, written) in recordings.iter().zip(written) {
            let found = segments.list().unwrap().into_iter().map(|found| found.1);
            assert_eq!(Vec::from_iter(found.filter(|path| segments.wrote(path).unwrap())), written);
        }
    }
}
