//! Runs a command in a child process, so that a crash in a decoder, a hang or a lack of memory still ends
//! in a clear error and leaves nothing behind. A batch is started again, and goes on from its journal.
//!
//! The supervisor starts no thread, and neither GStreamer nor CUDA. That is what lets it fork.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};

use anyhow::{Result, bail, ensure};
use despeckle_system::interrupt::Interrupted;
use despeckle_system::journal;
use despeckle_system::journal::Entry;

/// How long the child has to stop by itself after Ctrl-C.
const GRACE: libc::timespec = libc::timespec { tv_sec: 3, tv_nsec: 0 };

/// Returns `None` in the child, which is to do the work, and the child's exit code in the supervisor.
/// No other thread may have been started. `stops` are the signals that ask for the work to stop.
pub(super) fn fork(stops: &[libc::c_int]) -> Result<Option<ExitCode>> {
    journal::open()?;
    // SAFETY: the set is initialised before it is used, and the calls take no other pointers.
    let signals = unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        for &signal in stops.iter().chain(&[libc::SIGCHLD]) {
            libc::sigaddset(&mut signals, signal);
        }
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
        signals
    };
    loop {
        let known = journal::entries()?.len();
        let Some(child) = start(&signals)? else { return Ok(None) };
        let (status, was_interrupted) = wait(child, &signals)?;
        if let Some(code) = status.code() {
            return Ok(Some(ExitCode::from(code as u8)));
        }
        let (mut input, mut unfinished) = (None, 0);
        for entry in journal::entries()?.into_iter().skip(known) {
            match entry {
                // Most have gone already.
                Entry::WorkFolder(folder) => drop(std::fs::remove_dir_all(folder)),
                Entry::Reading(path) => input = Some(format!("{}: ", Path::new(&path).display())),
                Entry::Began(_) => (input, unfinished) = (None, unfinished + 1),
                Entry::Ended(..) => (input, unfinished) = (None, unfinished - 1),
                Entry::Crashed(_) => {}
            }
        }
        ensure!(!was_interrupted, Interrupted);
        let cause = match status.signal() {
            Some(libc::SIGKILL | libc::SIGABRT) => "the work was cut off, most likely for lack of memory",
            _ => "the work crashed, most likely in a decoder",
        };
        if unfinished == 0 {
            bail!("{}{cause} ({status})", input.unwrap_or_default());
        }
        journal::add(&Entry::Crashed(format!("{cause} ({status})")));
    }
}

/// Returns the child's id in the supervisor.
fn start(blocked: &libc::sigset_t) -> io::Result<Option<libc::pid_t>> {
    // SAFETY: the process has one thread, so the child inherits no lock that is held.
    unsafe {
        let supervisor = libc::getpid();
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                // `kill -9` of the supervisor ends the child too, even if it has come already.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                if libc::getppid() != supervisor {
                    libc::raise(libc::SIGKILL);
                }
                libc::sigprocmask(libc::SIG_UNBLOCK, blocked, std::ptr::null_mut());
                Ok(None)
            }
            child => Ok(Some(child)),
        }
    }
}

/// Also says whether the user asked to stop. A second request does not wait for the child to do so.
fn wait(child: libc::pid_t, signals: &libc::sigset_t) -> io::Result<(ExitStatus, bool)> {
    let (mut status, mut was_interrupted) = (0, false);
    loop {
        let limit = if was_interrupted { &GRACE } else { std::ptr::null() };
        // SAFETY: each pointer is valid, or null where that is allowed. The child has not been waited
        // for, so its id is still its own.
        unsafe {
            let signal = libc::sigtimedwait(signals, std::ptr::null_mut(), limit);
            let is_spurious = signal < 0 && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted;
            if signal != libc::SIGCHLD && !is_spurious {
                libc::kill(child, if was_interrupted { libc::SIGKILL } else { libc::SIGTERM });
                was_interrupted = true;
            }
            match libc::waitpid(child, &mut status, libc::WNOHANG) {
                -1 => return Err(io::Error::last_os_error()),
                0 => {}
                _ => return Ok((ExitStatus::from_raw(status), was_interrupted)),
            }
        }
    }
}
