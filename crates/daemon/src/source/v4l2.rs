//! What a grabber knows of its input signal. GStreamer's caps do not say.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;

use despeckle_engine::frame::Size;

// The structs of `linux/videodev2.h`, as words.
/// `v4l2_dv_timings`: type, width, height, ...
type Timings = [u32; 33];
/// `v4l2_fmtdesc`: index, type, flags, eight words of description, pixel format, ...
type FormatEntry = [u32; 16];
/// `v4l2_frmsizeenum`: index, pixel format, type, width, height, ...
type SizeEntry = [u32; 11];

const ENUM_FMT: libc::Ioctl = libc::_IOWR::<FormatEntry>(b'V' as u32, 2);
const ENUM_FRAMESIZES: libc::Ioctl = libc::_IOWR::<SizeEntry>(b'V' as u32, 74);
const S_DV_TIMINGS: libc::Ioctl = libc::_IOWR::<Timings>(b'V' as u32, 87);
const QUERY_DV_TIMINGS: libc::Ioctl = libc::_IOR::<Timings>(b'V' as u32, 99);
const VIDEO_CAPTURE: u32 = 1;
const DISCRETE: u32 = 1;

pub(super) struct Device(File);

impl Device {
    pub fn open(path: &str) -> std::io::Result<Self> {
        File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path).map(Self)
    }

    /// The driver's answer to a struct that begins with `fields`, unless it refuses.
    fn ioctl<const WORDS: usize>(&self, request: libc::Ioctl, fields: &[u32]) -> Option<[u32; WORDS]> {
        assert_eq!((request >> 16) as usize & 0x1FFF, 4 * WORDS, "a request states its struct's size");
        let mut words = [0; WORDS];
        words[..fields.len()].copy_from_slice(fields);
        // SAFETY: the struct has the size that the request states, and holds no pointer.
        (unsafe { libc::ioctl(self.0.as_raw_fd(), request, words.as_mut_ptr()) } == 0).then_some(words)
    }

    fn timings(&self) -> Option<Timings> {
        self.ioctl(QUERY_DV_TIMINGS, &[]).filter(|timings: &Timings| timings[1] > 0 && timings[2] > 0)
    }

    /// The size of the signal, if there is one and the grabber measures it.
    pub fn measured_size(&self) -> Option<Size> {
        self.timings().map(|timings| Size { width: timings[1] as usize, height: timings[2] as usize })
    }

    /// A grabber with no scaler offers the signal's size only after this. Others may refuse it.
    pub fn lock_to_signal(&self) {
        let _: Option<Timings> = self.timings().and_then(|timings| self.ioctl(S_DV_TIMINGS, &timings));
    }

    /// USB grabbers report no timings, so their only word on the signal is the size that they list first.
    pub fn signal_size(&self) -> Option<Size> {
        self.measured_size().or_else(|| {
            let format: FormatEntry = self.ioctl(ENUM_FMT, &[0, VIDEO_CAPTURE])?;
            let entries = (0..256).map_while(|index| self.ioctl(ENUM_FRAMESIZES, &[index, format[11]]));
            let sizes = entries
                .filter(|entry: &SizeEntry| entry[2] == DISCRETE)
                .map(|entry| Size { width: entry[3] as usize, height: entry[4] as usize });
            preferred(&Vec::from_iter(sizes))
        })
    }
}

/// The first size, unless it is first only because the list rises, or is a camera's usual default.
fn preferred(sizes: &[Size]) -> Option<Size> {
    let area = |size: &Size| size.width * size.height;
    let least = sizes.iter().map(area).min()?.max(640 * 480);
    sizes.first().copied().filter(|first| area(first) > least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_size_that_was_put_first_is_preferred() {
        for (listed, expected) in [
            ("1280x1024 1920x1080 640x480", Some("1280x1024")),
            ("800x600 1280x720 1920x1080", None),
            ("640x480 320x240 1920x1080", None),
            ("", None),
        ] {
            let sizes = Vec::from_iter(listed.split_whitespace().map(|size| size.parse().unwrap()));
            assert_eq!(preferred(&sizes), expected.map(|size| size.parse().unwrap()), "{listed}");
        }
    }
}
