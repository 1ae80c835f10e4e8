//! What a path says: its folder, its extension, and the numbers of stills, as in `in/%03d.png`.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Pattern {
    folder: PathBuf,
    prefix: String,
    digits: usize,
    suffix: String,
}

/// The folder that `path` is in, which is never the empty path.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The nearest folder above `path` that exists, and so the disk that a new file there would be on.
pub fn existing_folder_of(path: &Path) -> &Path {
    folder_of(path).ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."))
}

/// Whether the name ends with one of `extensions`, in either case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// A name's stem, and its extension with the dot. That of a Plus sequence has two parts, as in `.igs.mha`.
pub fn split_extension(name: &str) -> [&str; 2] {
    let stem = &name[..name.rfind('.').filter(|&dot| dot > 0).unwrap_or(name.len())];
    let stem = stem
        .strip_suffix(".igs")
        .filter(|_| has_extension(Path::new(name), &["mha", "nrrd"]))
        .unwrap_or(stem);
    [stem, &name[stem.len()..]]
}

impl Pattern {
    /// `None` unless the file's name has a `%d` or `%0Nd`.
    pub fn parse(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        name.match_indices('%').find_map(|(at, _)| {
            let (digits, suffix) = name[at + 1..].split_once('d')?;
            let digits =
                if digits.is_empty() { 0 } else { digits.strip_prefix('0')?.parse::<u8>().ok()?.into() };
            Some(Self {
                folder: folder_of(path).to_owned(),
                prefix: name[..at].to_owned(),
                digits,
                suffix: suffix.to_owned(),
            })
        })
    }

    /// `path` with a dash and a number of `digits` digits before its extension.
    pub fn numbering(path: &Path, digits: usize) -> Option<Self> {
        let [stem, extension] = split_extension(path.file_name()?.to_str()?);
        Some(Self {
            folder: folder_of(path).to_owned(),
            prefix: format!("{stem}-"),
            digits,
            suffix: extension.to_owned(),
        })
    }

    pub fn name(&self, number: u64) -> String {
        format!("{}{number:0digits$}{}", self.prefix, self.suffix, digits = self.digits)
    }

    /// The files that match, by rising number. The numbers may start anywhere, and have gaps.
    pub fn existing(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        let mut found = Vec::new();
        for entry in self.folder.read_dir()? {
            let entry = entry?;
            let name = entry.file_name();
            let number = name
                .to_str()
                .and_then(|name| name.strip_prefix(&self.prefix)?.strip_suffix(&self.suffix)?.parse().ok());
            found.extend(
                number.filter(|&number| name == *self.name(number)).map(|number| (number, entry.path())),
            );
        }
        found.sort();
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_printf_numbers_make_a_pattern() {
        let name = |path| Pattern::parse(Path::new(path)).map(|pattern| pattern.name(7));
        assert_eq!(name("in/%03d.png").as_deref(), Some("007.png"));
        assert_eq!(name("50% done %d.png").as_deref(), Some("50% done 7.png"));
        for plain in ["a.png", "100%.png", "%d/a.png", "scan%20data.png", "%0999d.png"] {
            assert_eq!(name(plain), None, "{plain}");
        }
    }
}
