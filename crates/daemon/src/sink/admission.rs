//! Limits the RTSP clients of a port. When it is full, those that are playing keep their connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gst::glib;
use gst::glib::translate::{ToGlibPtr, from_glib_none};
use gst_rtsp_server::gst_rtsp::{self, RTSPStatusCode};
use gst_rtsp_server::prelude::*;
use gst_rtsp_server::{RTSPClient, RTSPFilterResult, RTSPSession, RTSPSessionPool, gio};
use parking_lot::Mutex;
use tracing::debug;

use super::state::MAX_CLIENTS;

/// Clients are asked for a sign of life within this many seconds.
const KEEP_ALIVE: u32 = 10;
/// One that gives none keeps its session for this many more, unless its place is needed.
const GRACE: u32 = 55;

struct Connection {
    client: RTSPClient,
    has_played: Arc<AtomicBool>,
    /// A second handle, since the client's own is closed on another thread.
    socket: std::net::TcpStream,
}

impl Connection {
    fn is_watching(&self) -> bool {
        self.has_played.load(Ordering::Relaxed) && self.client.session_filter(None).iter().any(is_alive)
    }
}

fn is_alive(session: &RTSPSession) -> bool {
    session.next_timeout_usec(glib::monotonic_time()) > 1000 * GRACE as i32
}

/// A port's clients, the oldest first.
#[derive(Clone, Default)]
pub(super) struct AdmissionControl(Arc<Mutex<Vec<Connection>>>);

impl AdmissionControl {
    /// Call it as `client` connects. If every place is taken, the oldest client that does not watch is
    /// sent away, which may be this one.
    pub fn admit(&self, client: &RTSPClient) {
        let Some(socket) = socket_of(client) else {
            // The client is attached only after this signal, and cannot be closed until then.
            let client = client.clone();
            glib::MainContext::ref_thread_default().spawn(async move { client.close() });
            return;
        };
        if let (Ok(local), Ok(peer)) = (socket.local_addr(), socket.peer_addr()) {
            debug!("rtsp://{local}: {peer} joined");
            client.connect_closed(move |_| debug!("rtsp://{local}: {peer} left"));
        }
        let has_played = Arc::<AtomicBool>::default();
        client.connect_play_request({
            let has_played = has_played.clone();
            move |_, _| has_played.store(true, Ordering::Relaxed)
        });
        client.connect_new_session(|_, session| {
            session.set_timeout(KEEP_ALIVE);
            session.set_extra_timeout(GRACE);
        });
        let admission = self.clone();
        client.connect_pre_setup_request(move |client, _| {
            client.session_pool().inspect(|sessions| admission.free_sessions(sessions));
            RTSPStatusCode::Ok
        });
        let admission = self.clone();
        client.connect_closed(move |client| admission.0.lock().retain(|other| other.client != *client));

        let mut connections = self.0.lock();
        connections.push(Connection { client: client.clone(), has_played, socket });
        if connections.len() > MAX_CLIENTS
            && let Some(idle) = connections.iter().position(|connection| !connection.is_watching())
        {
            // Its own thread sees the end, and closes it. An error means that it has ended already.
            let _ = connections.remove(idle).socket.shutdown(std::net::Shutdown::Both);
        }
    }

    /// A session outlives its connection. If they are all taken, those that nobody uses are ended.
    fn free_sessions(&self, sessions: &RTSPSessionPool) {
        if sessions.n_sessions() < sessions.max_sessions() {
            return;
        }
        let held = Vec::from_iter(self.0.lock().iter().flat_map(|it| it.client.session_filter(None)));
        sessions.filter(Some(&mut |_, session| match held.contains(session) && is_alive(session) {
            true => RTSPFilterResult::Keep,
            false => RTSPFilterResult::Remove,
        }));
    }
}

/// `None` if there is no descriptor to spare.
fn socket_of(client: &RTSPClient) -> Option<std::net::TcpStream> {
    use std::os::fd::AsFd;
    // SAFETY: a client that is being announced has a connection with a socket, and no other thread
    // has it yet. Neither call gives a reference away.
    let socket: gio::Socket = unsafe {
        let connection = gst_rtsp_server::ffi::gst_rtsp_client_get_connection(client.to_glib_none().0);
        from_glib_none(gst_rtsp::ffi::gst_rtsp_connection_get_read_socket(connection))
    };
    socket.as_fd().try_clone_to_owned().ok().map(Into::into)
}
