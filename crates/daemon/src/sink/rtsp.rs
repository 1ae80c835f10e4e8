//! RTSP, by gstreamer-rtsp-server. Sinks with one address share a server.
//!
//! A sink has one encoder, and each client a media of its own that only packetises. In a shared
//! media, two clients that join at the same moment can stall it for both.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};
use despeckle_media::pipeline::post_error;
use gst::glib;
use gst_rtsp_server::prelude::*;
use gst_rtsp_server::{RTSPAddressPool, RTSPAuth, RTSPMedia, RTSPMediaFactory, RTSPServer, RTSPToken};
use parking_lot::Mutex;

use super::admission::AdmissionControl;
use super::pipeline;
use super::shared_encoder::SharedEncoder;
use super::state::{MAX_CLIENTS, SinkState};
use crate::config::Rtsp;
use crate::threads::StopToken;

/// The role of a client that gave no password.
const ANYONE: &str = "anyone";
/// For RTP over UDP.
const RTP_PORTS: (u16, u16) = (20_000, 29_999);
/// How often the sessions of vanished clients are cleared away.
const CLEANUP_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct RtspServers(Mutex<HashMap<SocketAddr, Weak<Server>>>);

/// It listens for as long as a sink holds it.
struct Server {
    server: RTSPServer,
    auth: RTSPAuth,
    main_loop: glib::MainLoop,
    thread: Option<JoinHandle<()>>,
}

fn token(role: &str) -> RTSPToken {
    RTSPToken::builder().field(gst_rtsp_server::RTSP_TOKEN_MEDIA_FACTORY_ROLE, role).build()
}

impl Server {
    fn start(address: SocketAddr) -> Result<Self> {
        let (server, auth) = (RTSPServer::new(), RTSPAuth::new());
        server.set_address(&address.ip().to_string());
        server.set_service(&address.port().to_string());
        auth.set_default_token(Some(&mut token(ANYONE)));
        server.set_auth(Some(&auth));
        let sessions = server.session_pool().context("the server has no sessions")?;
        sessions.set_max_sessions(MAX_CLIENTS as u32);
        let admission = AdmissionControl::default();
        server.connect_client_connected(move |_, client| admission.admit(client));

        let context = glib::MainContext::new();
        let listener =
            server.create_source(gst_rtsp_server::gio::Cancellable::NONE).context("cannot listen")?;
        listener.attach(Some(&context));
        let clean = move || {
            sessions.cleanup();
            glib::ControlFlow::Continue
        };
        glib::timeout_source_new(CLEANUP_INTERVAL, None, glib::Priority::DEFAULT, clean)
            .attach(Some(&context));
        let main_loop = glib::MainLoop::new(Some(&context), false);
        let run = {
            let main_loop = main_loop.clone();
            move || {
                // Nobody else has the new context, so it can be acquired.
                let _ = context.with_thread_default(|| main_loop.run());
                listener.destroy();
            }
        };
        let thread = Some(std::thread::Builder::new().name("rtsp".into()).spawn(run)?);
        Ok(Self { server, auth, main_loop, thread })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Queued, in case the loop has not begun yet.
        let main_loop = self.main_loop.clone();
        self.main_loop.context().spawn(async move { main_loop.quit() });
        // A source does not keep its context alive, and GLib writes to freed memory if two threads
        // let go of them at once. So the context stays here until the thread has let go of all, which
        // also frees the port for the next server.
        self.thread.take().map(JoinHandle::join);
    }
}

impl RtspServers {
    fn at(&self, address: SocketAddr) -> Result<Arc<Server>> {
        let mut servers = self.0.lock();
        let server = match servers.get(&address).and_then(Weak::upgrade) {
            Some(server) => server,
            None => Arc::new(Server::start(address)?),
        };
        servers.insert(address, Arc::downgrade(&server));
        Ok(server)
    }

    pub(super) fn serve(&self, config: &Rtsp, state: &SinkState, stop: &StopToken) -> Result<()> {
        let (encoder, elements) = SharedEncoder::new()?;
        let shared = self.at(config.address)?;
        let login = config.login.as_ref().map(|(user, password)| RTSPAuth::make_basic(user, password));
        let factory = factory(config.address, encoder.clone())?;
        // A login is its own role, so sinks that share one share that too.
        let role = login.as_ref().map(|login| format!("login-{}", login.replace('=', "")));
        if let Some((login, role)) = login.as_ref().zip(role.as_ref()) {
            shared.auth.add_basic(login, &token(role));
        }
        let permit = |role: &str, granted: bool| {
            let permissions = gst::Structure::builder(role)
                .field(gst_rtsp_server::RTSP_PERM_MEDIA_FACTORY_ACCESS, true)
                .field(gst_rtsp_server::RTSP_PERM_MEDIA_FACTORY_CONSTRUCT, granted);
            factory.add_role_from_structure(&permissions.build());
        };
        // To be seen but not played is what makes the server ask for a password.
        permit(ANYONE, role.is_none());
        role.inspect(|role| permit(role, true));

        let mounts = shared.server.mount_points().context("the server has no mount points")?;
        mounts.add_factory(&config.path, factory);
        let outcome = pipeline::serve(elements, state, stop);
        mounts.remove_factory(&config.path);
        // Clients are told that it has ended, and leave. Closing them from this thread would race
        // with their own.
        encoder.end_streams();
        outcome
    }
}

fn factory(address: SocketAddr, encoder: Arc<SharedEncoder>) -> Result<RTSPMediaFactory> {
    let factory = RTSPMediaFactory::new();
    factory.set_launch("( rtph264pay name=pay0 pt=96 )");
    factory.set_protocols(
        gst_rtsp_server::gst_rtsp::RTSPLowerTrans::UDP | gst_rtsp_server::gst_rtsp::RTSPLowerTrans::TCP,
    );
    if !address.ip().is_unspecified() {
        // Otherwise RTP's own sockets would listen on every address.
        let (pool, ip) = (RTSPAddressPool::new(), address.ip().to_string());
        pool.add_range(&ip, &ip, RTP_PORTS.0, RTP_PORTS.1, 0)?;
        factory.set_address_pool(Some(&pool));
    }
    factory.connect_media_configure(move |_, media| {
        if let Err(error) = connect_to_encoder(media, &encoder) {
            post_error(&media.element(), &error);
        }
    });
    Ok(factory)
}

/// Feeds the media's payloader from `encoder`, until the media is shut down.
fn connect_to_encoder(media: &RTSPMedia, encoder: &Arc<SharedEncoder>) -> Result<()> {
    let bin = media.element().downcast::<gst::Bin>().ok().context("the media is no bin")?;
    let (source, encoder) = (encoder.join(), encoder.clone());
    bin.add(&source)?;
    source.link(&bin.by_name("pay0").context("the media has no payloader")?)?;
    media.connect_unprepared(move |_| encoder.leave(&source));
    Ok(())
}
