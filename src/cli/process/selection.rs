//! `--include`, `--exclude` and `--copy-rest`: which files of a folder are filtered.

use std::convert::Infallible;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, ensure};
use despeckle_engine::Error;
use gst::glib;

#[derive(clap::Args)]
pub(super) struct Selection {
    /// Filter only those files of a folder whose path inside it matches, as in 'images/*.png'. A pattern
    /// without a slash matches any file's or folder's name. It can be repeated
    #[arg(long, value_name = "GLOB")]
    include: Vec<Glob>,
    /// Leave out the files that match, such as labels. It can be repeated, and outranks --include
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<Glob>,
    /// Copy the files of a folder that are not filtered, byte for byte
    #[arg(long)]
    pub copy_rest: bool,
}

impl Selection {
    pub fn is_given(&self) -> bool {
        self.copy_rest || !self.include.is_empty() || !self.exclude.is_empty()
    }

    /// `place` is the file's path inside its folder.
    pub fn takes(&self, place: &Path) -> bool {
        let any_matches = |globs: &[Glob]| globs.iter().any(|glob| glob.matches(place));
        (self.include.is_empty() || any_matches(&self.include)) && !any_matches(&self.exclude)
    }

    /// A pattern that matches none of the `places` is probably mistyped.
    pub fn check(&self, places: &[&Path]) -> Result<()> {
        let is_idle = |glob: &&Glob| !places.iter().any(|place| glob.matches(place));
        let about = |option: &str, glob: &Glob| {
            let example = places.first().map(|place| format!(", such as {}", place.display()));
            format!(
                "--{option} {} matches no path inside the folder{}",
                glob.text,
                example.unwrap_or_default()
            )
        };
        let idle: Vec<_> = self.include.iter().filter(is_idle).map(|glob| about("include", glob)).collect();
        ensure!(idle.is_empty() || idle.len() < self.include.len(), Error::Setting(idle[0].clone()));
        for warning in
            idle.into_iter().chain(self.exclude.iter().filter(is_idle).map(|glob| about("exclude", glob)))
        {
            tracing::warn!("warning: {warning}");
        }
        Ok(())
    }
}

/// A pattern as `.gitignore` has them, with `{a,b}` too.
#[derive(Clone)]
struct Glob {
    text: String,
    /// For a whole path.
    pattern: String,
}

impl FromStr for Glob {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let pattern = composed(text.trim_end_matches('/'));
        let pattern = match pattern.contains('/') {
            true => pattern.trim_start_matches("./").trim_start_matches('/').to_owned(),
            false => format!("**/{pattern}"),
        };
        Ok(Self { text: text.to_owned(), pattern })
    }
}

impl Glob {
    /// A pattern that matches a folder matches all that is in it.
    fn matches(&self, place: &Path) -> bool {
        let place = composed(&place.to_string_lossy());
        let mut paths = Path::new(&place).ancestors().map(|path| path.as_os_str().as_encoded_bytes());
        paths.any(|path| !path.is_empty() && fast_glob::glob_match(&self.pattern, path))
    }
}

/// macOS stores an accent apart from its letter, and a keyboard types them as one.
fn composed(text: &str) -> String {
    glib::normalize(text, glib::NormalizeMode::DefaultCompose).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_names_paths_and_all_that_is_in_a_folder() {
        for (pattern, place, expected) in [
            ("*.png", "a.png", true),
            ("*.png", "train/images/a.png", true),
            ("*.png", "a.png.txt", false),
            ("*_mask*", "benign/a (1)_mask_1.png", true),
            ("*.{png,jpg}", "x/a.jpg", true),
            ("labels", "train/labels/a.png", true),
            ("labels/", "train/labels/a.png", true),
            ("labels", "train/labels2/a.png", false),
            ("labels/*", "labels/x/a.png", true),
            ("labels/*", "train/labels/a.png", false),
            ("./labels/*.png", "labels/a.png", true),
            ("labels/*.png", "labels/x/a.png", false),
            ("**/labels/**", "labels/a.png", true),
            ("*/images/*", "train/images/a.png", true),
            ("/a.png", "x/a.png", false),
            ("caf\u{e9}*", "cafe\u{301}/a.png", true),
            ("", "a.png", false),
        ] {
            let Ok(glob) = pattern.parse::<Glob>();
            assert_eq!(glob.matches(Path::new(place)), expected, "{pattern} on {place}");
        }
    }
}
