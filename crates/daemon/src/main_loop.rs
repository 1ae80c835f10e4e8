//! The main thread: it starts the streams, reloads and stops them on signals, and reports to systemd.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use despeckle_engine::Lanes;
use parking_lot::{Mutex, RwLock};
use sd_notify::NotifyState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tracing::{error, info, warn};

use crate::config::Config;
use crate::daemon::Daemon;
use crate::devices::Devices;
use crate::http;
use crate::sink::RtspServers;
use crate::stream::{self, Controls, RunningStream};
use crate::threads::POLL_INTERVAL;

/// How long streams get to finish their recordings. Whatever is stuck after that is left behind.
const GRACE: Duration = Duration::from_millis(1500);

/// A failure to inject into a lane.
#[derive(Clone, Copy)]
pub struct Fault {
    pub lane: usize,
    pub frames: u32,
}

/// Keeps the streams that run in step with the settings.
struct StreamManager {
    daemon: Arc<Daemon>,
    rtsp: Arc<RtspServers>,
    running: Vec<RunningStream>,
}

impl StreamManager {
    /// Restarts only the streams whose wiring `config` changes. All keep the tuning that it does not change.
    fn apply(&mut self, config: Config) {
        let Self { daemon, rtsp, running } = self;
        let place = |running: &RunningStream| {
            config.streams.iter().position(|wanted| wanted.wiring == running.stream.config)
        };
        let outdated = Vec::from_iter(running.extract_if(.., |running| place(running).is_none()));
        stream::stop_all(outdated, Instant::now() + GRACE);
        for wanted in &config.streams {
            let earlier = daemon.stream(&wanted.wiring.name);
            earlier.iter().for_each(|stream| stream.controls.lock().reload(&wanted.tuning));
            if earlier.as_ref().is_none_or(|stream| stream.config != wanted.wiring) {
                let controls = earlier
                    .map_or_else(|| Controls::new(&wanted.tuning), |stream| stream.controls.lock().clone());
                running.push(RunningStream::start(wanted.wiring.clone(), controls, &daemon.devices, rtsp));
            }
        }
        running.sort_by_key(place);
        *daemon.streams.write() = running.iter().map(|running| running.stream.clone()).collect();
        *daemon.config.write() = config;
    }

    fn reload(&mut self, load: &dyn Fn() -> Result<Config>) -> Result<()> {
        let daemon = self.daemon.clone();
        let _file = daemon.file.lock();
        let (new, old) = (load()?, self.daemon.config.read().clone());
        anyhow::ensure!(
            (new.listen, &new.device) == (old.listen, &old.device),
            "a new listen, device or threads needs a restart"
        );
        self.apply(new);
        Ok(())
    }
}

/// Runs until SIGINT or SIGTERM. `load` reads the settings, at the start and on SIGHUP. `announce`
/// gets the console's address.
pub fn run(
    load: &dyn Fn() -> Result<Config>,
    fault: Option<Fault>,
    announce: impl FnOnce(SocketAddr) -> Result<()>,
) -> Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    // SAFETY: it only sets an option of the allocator. Left alone, glibc raises this threshold past
    // the size of a frame, and then keeps the frames of every pipeline that has come and gone.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10)
    };
    // SAFETY: it has no preconditions. It makes the files of a user's own pipeline private too.
    unsafe { libc::umask(0o077) };
    // GLib deadlocks if one thread registers this type, as an RTSP sink would, while another sets up a
    // class that names it, as a UDP sink does.
    <gst_rtsp_server::gio::Socket as gst::glib::types::StaticType>::static_type();
    // On a thread of its own, so that a signal is timed even while a reload waits for a stream.
    let (sender, received) = crossbeam_channel::unbounded();
    let forward = move || signals.forever().try_for_each(|signal| sender.send((signal, Instant::now())));
    std::thread::Builder::new().name("signals".into()).spawn(forward)?;
    let config = load()?;
    let listener = std::net::TcpListener::bind(config.listen)
        .with_context(|| format!("cannot listen on {}", config.listen))?;
    let lanes = Lanes::open(&config.device)?;
    if lanes.fallback().is_none() {
        info!("running on {lanes}");
    }
    if let Some(why) = lanes.notice() {
        warn!("{why}");
    }
    if let Some(Fault { lane, frames }) = fault {
        lanes.inject_failure(lane, frames)?;
    }
    let daemon = Arc::new(Daemon {
        config: RwLock::new(config.clone()),
        streams: RwLock::default(),
        devices: Arc::new(Devices::new(lanes)),
        file: Mutex::default(),
    });
    let (devices, address) = (daemon.devices.clone(), listener.local_addr()?);
    std::thread::Builder::new().name("devices".into()).spawn(move || devices.watch())?;
    let mut streams = StreamManager { daemon: daemon.clone(), rtsp: Arc::default(), running: Vec::new() };
    streams.apply(config);
    http::start(listener, daemon)?;
    // With nobody to read it, there is still work to do.
    let _ = announce(address);
    notify(NotifyState::Ready);

    let mut last_ping = Instant::now();
    let ping_interval = sd_notify::watchdog_enabled().map(|limit| limit / 3);
    let asked_to_stop = loop {
        let waiting = received.recv_timeout(POLL_INTERVAL).into_iter().chain(received.try_iter());
        match waiting.min_by_key(|&(signal, _)| signal == SIGHUP) {
            Some((SIGHUP, _)) => match streams.reload(load) {
                Ok(()) => info!("the settings are reloaded"),
                Err(error) => error!("the settings stay as they were: {error:#}"),
            },
            Some((_, time)) => break time,
            None => {}
        }
        // A lost signal is no reason for a restart. A thread that is stuck is.
        if ping_interval.is_some_and(|interval| last_ping.elapsed() >= interval)
            && streams.running.iter().all(|running| running.stream.is_responsive())
        {
            notify(NotifyState::Watchdog);
            last_ping = Instant::now();
        }
    };
    notify(NotifyState::Stopping);
    for stream in streams.running.iter().map(|running| &running.stream) {
        let Controls { live, saved, .. } = stream.controls.lock().clone();
        if !live.differences(&saved).is_empty() {
            warn!("{}: these settings were not saved: {}", stream.config.name, live.describe());
        }
    }
    stream::stop_all(streams.running, (asked_to_stop + GRACE).max(Instant::now() + GRACE / 5));
    info!("stopped");
    // SAFETY: `_exit` has no preconditions. Unlike a return, it runs no library's exit handlers,
    // which would race with any thread that is stuck.
    unsafe { libc::_exit(0) }
}

fn notify(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        warn!("cannot reach systemd: {error}");
    }
}
