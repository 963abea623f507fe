//! The console's links, which work once, the sign-ins that they turn into, and pairing codes.

use std::net::{Ipv4Addr, SocketAddr};

use chrono::{TimeDelta, Utc};
use vicky_core::{StateStore, StoreError};

use crate::access::digest;

/// In all three, keys are digests, and values are the second at which they expire.
const LINKS: &str = "console-links";
const SIGN_INS: &str = "console-sign-ins";
const PAIRING_CODES: &str = "pairing-codes";
const SECRET_BYTES: usize = 24;
/// Someone may have to type a pairing code. Each guess costs a chat message, so 48 bits are plenty.
const PAIRING_CODE_BYTES: usize = 6;
const LINK_LIFE: TimeDelta = TimeDelta::minutes(10);
const SIGN_IN_LIFE: TimeDelta = TimeDelta::days(7);

fn is_current(expiry: &str) -> bool {
    expiry.parse().is_ok_and(|second: i64| second > Utc::now().timestamp())
}

async fn issue(
    store: &dyn StateStore,
    kind: &str,
    life: TimeDelta,
    length: usize,
) -> Result<String, StoreError> {
    for (old, _) in store.list(kind, "").await?.iter().filter(|(_, expiry)| !is_current(expiry)) {
        store.put(kind, old, None).await?;
    }
    let mut bytes = vec![0; length];
    getrandom::fill(&mut bytes).map_err(|error| StoreError::backend(error.to_string()))?;
    let secret = hex::encode(bytes);
    store.put(kind, &digest(&secret), Some(&(Utc::now() + life).timestamp().to_string())).await?;
    Ok(secret)
}

/// A link that signs one browser in as an admin, within ten minutes. The secret is in its fragment,
/// which reaches no proxy's log.
pub async fn sign_in_link(
    store: &dyn StateStore,
    mut address: SocketAddr,
) -> Result<String, StoreError> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Ok(format!("http://{address}/#token={}", issue(store, LINKS, LINK_LIFE, SECRET_BYTES).await?))
}

/// Uses a link's secret up, and gives a key for it.
pub(crate) async fn redeem(
    store: &dyn StateStore,
    secret: &str,
) -> Result<Option<String>, StoreError> {
    if !use_up(store, LINKS, secret).await? {
        return Ok(None);
    }
    issue(store, SIGN_INS, SIGN_IN_LIFE, SECRET_BYTES).await.map(Some)
}

/// A code with which one person in a chat can become an admin, within ten minutes.
pub async fn pairing_code(store: &dyn StateStore) -> Result<String, StoreError> {
    issue(store, PAIRING_CODES, LINK_LIFE, PAIRING_CODE_BYTES).await
}

/// Uses a pairing code up, and says whether it was valid.
pub async fn redeem_pairing_code(store: &dyn StateStore, code: &str) -> Result<bool, StoreError> {
    use_up(store, PAIRING_CODES, &code.trim().to_lowercase()).await
}

/// Of several callers with the same valid secret, exactly one gets `true`.
async fn use_up(store: &dyn StateStore, kind: &str, secret: &str) -> Result<bool, StoreError> {
    let key = digest(secret);
    match store.get(kind, &key).await?.filter(|expiry| is_current(expiry)) {
        Some(expiry) => store.swap(kind, &key, Some(&expiry), None).await,
        None => Ok(false),
    }
}

pub(crate) async fn is_signed_in(store: &dyn StateStore, digest: &str) -> Result<bool, StoreError> {
    Ok(store.get(SIGN_INS, digest).await?.is_some_and(|it| is_current(&it)))
}

pub(crate) async fn sign_out(store: &dyn StateStore, digest: &str) -> Result<(), StoreError> {
    store.put(SIGN_INS, digest, None).await
}
