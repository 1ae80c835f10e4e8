//! Standard input and output, and FIFOs. Every wait on one looks out for Ctrl-C.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use despeckle_system::{identity, interrupt};

/// The name of standard input, and of standard output.
pub const DASH: &str = "-";
pub(crate) const STDIN: &str = "/dev/stdin";
pub(crate) const STDOUT: &str = "/dev/stdout";
/// How long a wait lasts before it looks for Ctrl-C.
const STEP: Duration = Duration::from_millis(20);
/// The most that Linux allows by default. The usual 64 KiB would wake both ends many times a frame.
const CAPACITY: libc::c_int = 1 << 20;

pub(crate) fn is_fifo(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.file_type().is_fifo())
}

/// Whether `path` names standard input. A file that is redirected there can be read as any other.
pub fn is_stdin(path: &Path) -> bool {
    path == Path::new(DASH) || path == Path::new(STDIN) && !path.is_file()
}

/// Whether `path` names standard output.
pub fn is_stdout(path: &Path) -> bool {
    [DASH, STDOUT].map(Path::new).contains(&path)
        || is_fifo(path) && identity(path) == identity(STDOUT.as_ref())
}

pub(crate) struct Pipe {
    file: File,
    /// The most that can be written without blocking, once there is room.
    max_write: usize,
}

impl Pipe {
    /// It does not wait for a writer; the first read does.
    pub fn open_input(path: &Path) -> io::Result<Self> {
        if is_stdin(path) {
            return Self::inherit(io::stdin().as_fd());
        }
        Ok(Self::new(File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?, usize::MAX))
    }

    /// Waits for a reader.
    pub fn open_output(path: &Path) -> io::Result<Self> {
        if is_stdout(path) {
            return Self::inherit(io::stdout().as_fd());
        }
        loop {
            interrupt::check().map_err(io::Error::other)?;
            match File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path) {
                Err(error) if error.raw_os_error() == Some(libc::ENXIO) => std::thread::sleep(STEP),
                file => return Ok(Self::new(file?, usize::MAX)),
            }
        }
    }

    /// Other processes share the descriptor's flags, so it has to stay a blocking one.
    fn inherit(descriptor: BorrowedFd<'_>) -> io::Result<Self> {
        let file = File::from(descriptor.try_clone_to_owned()?);
        let max_write = if file.metadata()?.is_file() { usize::MAX } else { libc::PIPE_BUF };
        Ok(Self::new(file, max_write))
    }

    fn new(file: File, max_write: usize) -> Self {
        // SAFETY: the descriptor is open, and the call takes no pointer. If it fails, nothing changes.
        unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETPIPE_SZ, CAPACITY) };
        Self { file, max_write }
    }

    /// Whether there is anything to read within `timeout`, be it the end.
    pub fn is_readable(&self, timeout: Duration) -> bool {
        self.poll(libc::POLLIN, timeout)
    }

    fn poll(&self, events: libc::c_short, timeout: Duration) -> bool {
        let mut request = libc::pollfd { fd: self.file.as_raw_fd(), events, revents: 0 };
        // SAFETY: the pointer is to one valid request.
        unsafe { libc::poll(&mut request, 1, timeout.as_millis() as libc::c_int) > 0 }
    }

    fn when_ready(
        &self,
        events: libc::c_short,
        mut transfer: impl FnMut(&File) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            interrupt::check().map_err(io::Error::other)?;
            if self.poll(events, STEP) {
                match transfer(&self.file) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    done => return done,
                }
            }
        }
    }
}

impl Read for Pipe {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.when_ready(libc::POLLIN, |mut file| file.read(bytes))
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(libc::POLLOUT, |mut file| file.write(&bytes[..bytes.len().min(self.max_write)]))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
