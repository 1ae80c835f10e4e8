//! The HTTP server: the console, the API and the metrics.

mod access;
mod console;
mod control;
mod metrics;
mod preview;
mod response;
mod routes;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::daemon::Daemon;
use crate::threads::POLL_INTERVAL;

const MAX_CONNECTIONS: usize = 64;
/// For a request's head. It also ends a connection that is idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(5);
const HEAD_BYTES: usize = 16 << 10;
/// A connection is asked to close at the first age, and is closed after the second more, so that
/// a client that stops reading cannot keep its slot.
const CONNECTION_AGE: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(15);

/// Serves on a thread of its own until the process ends.
pub(super) fn start(listener: std::net::TcpListener, daemon: Arc<Daemon>) -> Result<()> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    std::thread::Builder::new()
        .name("http".into())
        .spawn(move || runtime.block_on(accept(listener, routes::router(daemon))))?;
    Ok(())
}

async fn accept(listener: tokio::net::TcpListener, router: axum::Router) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Out of descriptors, most likely.
            tokio::time::sleep(POLL_INTERVAL).await;
            continue;
        };
        let Ok(slot) = slots.clone().try_acquire_owned() else {
            // A courtesy; the socket closes either way.
            let busy = b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
            let _ = socket.into_std().and_then(|mut socket| std::io::Write::write(&mut socket, busy));
            continue;
        };
        let _ = socket.set_nodelay(true);
        let connection = hyper::server::conn::http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_buf_size(HEAD_BYTES)
            .serve_connection(TokioIo::new(socket), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            let (mut connection, _slot) = (std::pin::pin!(connection), slot);
            if timeout(CONNECTION_AGE, connection.as_mut()).await.is_err() {
                connection.as_mut().graceful_shutdown();
                // A client's errors are its own.
                let _ = timeout(CLOSE_TIMEOUT, connection).await;
            }
        });
    }
}
