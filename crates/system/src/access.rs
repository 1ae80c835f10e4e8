//! Who may use a file. An output is never open to more people than what it was made from.

use std::ffi::CString;
use std::fs::{DirBuilder, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

/// The most that people other than the owner may do, as the bits `rwx`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    group: u32,
    others: u32,
    /// Which group is meant. It is `None` when that makes no difference.
    gid: Option<u32>,
}

impl Access {
    pub const ANYONE: Self = Self { group: 7, others: 7, gid: None };
    pub const OWNER: Self = Self { group: 0, others: 0, gid: None };

    fn new(group: u32, others: u32, gid: Option<u32>) -> Self {
        Self { group, others, gid: gid.filter(|_| group != others) }
    }

    /// What is not there sets no limit.
    pub fn of(path: &Path) -> Self {
        let Ok(file) = path.metadata() else { return Self::ANYONE };
        let access = Self::new(file.mode() >> 3 & 7, file.mode() & 7, Some(file.gid()));
        // With an access list, the group's bits are the most that anyone on the list may do.
        if access.gid.is_some() && has_access_list(path) { access.for_any_group() } else { access }
    }

    /// The limit that `path` sets on a copy of what it holds, be it a file or a folder.
    pub fn to_contents(path: &Path) -> Self {
        let access = Self::of(path);
        if path.is_dir() { access.map(|bits| if bits & 1 == 1 { 7 } else { 0 }) } else { access }
    }

    fn map(self, change: impl Fn(u32) -> u32) -> Self {
        Self::new(change(self.group), change(self.others), self.gid)
    }

    fn for_any_group(self) -> Self {
        self.map(|_| self.group & self.others)
    }

    /// What both allow.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        if self.gid.zip(other.gid).is_some_and(|(own, other)| own != other) {
            return self.for_any_group().and(other.for_any_group());
        }
        Self::new(self.group & other.group, self.others & other.others, self.gid.or(other.gid))
    }

    /// For a folder of such files: whoever may read them may enter it.
    #[must_use]
    pub(crate) fn for_folder(self) -> Self {
        self.map(|bits| bits | bits >> 2)
    }

    /// Takes from a file of ours whatever it allows beyond this.
    pub(crate) fn restrict(self, path: &Path) -> io::Result<()> {
        let file = path.metadata()?;
        let is_in_group = |gid| file.gid() == gid || std::os::unix::fs::chown(path, None, Some(gid)).is_ok();
        let Self { group, others, .. } =
            if self.gid.is_none_or(is_in_group) { self } else { self.for_any_group() };
        let mode = file.mode() & (0o7700 | group << 3 | others);
        match std::fs::set_permissions(path, Permissions::from_mode(mode)) {
            // A disk such as a FAT stick has no permissions to set.
            Err(error) if matches!(error.raw_os_error(), Some(libc::EPERM | libc::EOPNOTSUPP)) => Ok(()),
            outcome => outcome,
        }
    }

    /// Makes `folder`, and those above it, unless they are there.
    pub fn make_folder(self, folder: &Path) -> io::Result<()> {
        let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.is_dir();
        for folder in Vec::from_iter(folder.ancestors().take_while(is_missing)).into_iter().rev() {
            match DirBuilder::new().mode(0o700 | self.group << 3 | self.others).create(folder) {
                Ok(()) => self.restrict(folder)?,
                Err(_) if folder.is_dir() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn has_access_list(path: &Path) -> bool {
    CString::new(path.as_os_str().as_bytes()).is_ok_and(|path| {
        // SAFETY: both strings end in NUL, and with a size of 0 nothing is written.
        unsafe {
            libc::getxattr(path.as_ptr(), c"system.posix_acl_access".as_ptr(), std::ptr::null_mut(), 0) > 0
        }
    })
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    #[test]
    fn what_two_files_allow_together_is_allowed_by_each_to_everyone() {
        let all = || {
            iproduct!(0..8, 0..8, [1, 2]).map(|(group, others, gid)| Access::new(group, others, Some(gid)))
        };
        for (a, b, groups) in iproduct!(all(), all(), [&[][..], &[1], &[2], &[1, 2]]) {
            let may = |access: Access| match access.gid {
                Some(gid) if groups.contains(&gid) => access.group,
                _ => access.others,
            };
            assert_eq!(may(a.and(b)) & !(may(a) & may(b)), 0, "{a:?} {b:?} {groups:?}");
            assert_eq!((a.and(a), a.and(Access::ANYONE)), (a, a));
        }
    }
}
