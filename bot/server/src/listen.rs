//! Takes connections, within bounds that `axum::serve` does not have.

use std::{convert::Infallible, io, net::SocketAddr, sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, sync::Semaphore};
use tokio_util::sync::CancellationToken;

const MAX_CONNECTIONS: usize = 4096;
const NEARBY_PORTS: u16 = 20;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// It also ends an idle connection.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const CLOSING_GRACE: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(200);

/// Takes the first free port after that of `address`, so that a restart mostly gets the same again.
/// A browser is signed in for one port only.
pub(crate) async fn bind_near(address: SocketAddr) -> io::Result<TcpListener> {
    for port in (1..=NEARBY_PORTS).filter_map(|step| address.port().checked_add(step)) {
        if let Ok(listener) = TcpListener::bind((address.ip(), port)).await {
            return Ok(listener);
        }
    }
    TcpListener::bind((address.ip(), 0)).await
}

/// Dropping it ends the connections too, once they have had a moment to finish an answer.
pub(crate) async fn accept(listener: TcpListener, router: Router) -> Infallible {
    let (places, stop) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), CancellationToken::new());
    let _stop_on_drop = stop.clone().drop_guard();
    loop {
        let place = Arc::clone(&places).acquire_owned().await;
        let socket = match listener.accept().await {
            Ok((socket, _)) => socket,
            Err(error) => {
                tracing::warn!("cannot take an HTTP connection: {error}");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            }
        };
        socket.set_nodelay(true).ok();
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(socket), TowerToHyperService::new(router.clone()));
        let stop = stop.clone();
        tokio::spawn(async move {
            let mut connection = std::pin::pin!(connection);
            if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                // One of them may have asked for the new address.
                connection.as_mut().graceful_shutdown();
                tokio::time::timeout(CLOSING_GRACE, connection).await.ok();
            }
            drop(place);
        });
    }
}
