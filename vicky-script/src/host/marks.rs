//! What the host remembers about a script over restarts.

use vicky_core::StateStore;

const NAMESPACE: &str = "scripts";

#[derive(Clone, Copy)]
pub(crate) enum Mark {
    /// The script once ignored its interrupt while it ran on a thread.
    Isolated,
    /// An admin unloaded it. The value is the text's fingerprint, so a new save loads.
    Unloaded,
    /// A script from chat has taken the name of one whose file was away. The value is the id of
    /// that one's storage, which the name gets back when the newcomer is deleted.
    Displaced,
}

/// A mark is never worth failing a script for, so faults are only logged.
impl Mark {
    fn key(self, script: &str) -> String {
        let kind = match self {
            Self::Isolated => "isolated",
            Self::Unloaded => "unloaded",
            Self::Displaced => "displaced",
        };
        format!("{kind}/{script}")
    }

    pub(crate) async fn get(self, store: &dyn StateStore, script: &str) -> Option<String> {
        let read = store.get(NAMESPACE, &self.key(script)).await;
        read.inspect_err(|error| tracing::error!("cannot read the state of {script}: {error}"))
            .ok()?
    }

    pub(crate) async fn set(self, store: &dyn StateStore, script: &str, value: Option<&str>) {
        if let Err(error) = store.put(NAMESPACE, &self.key(script), value).await {
            tracing::error!("cannot store the state of {script}: {error}");
        }
    }
}
