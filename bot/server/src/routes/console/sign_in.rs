//! Signing a browser in and out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    access::digest,
    error::ApiError,
    route::{Call, Nothing, Reply, Route},
    sessions::is_id,
    sign_in,
};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(
            "POST /api/console/sign-in",
            "Trade the token of a sign-in link for a key, which replaces any that is sent",
            sign_in,
        )
        .open(),
        Route::new("POST /api/console/sign-out", "End such a key", sign_out).open(),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Link {
    #[serde(default)]
    token: String,
}

#[derive(Serialize, JsonSchema)]
struct SignIn {
    /// It works for seven days.
    key: String,
    /// It can end the key, and do nothing else. A browser that signs out while Vicky is down keeps
    /// only this.
    id: String,
}

async fn sign_in(call: Call, Link { token }: Link) -> Reply<SignIn> {
    let store = &**call.agent().state();
    let Some(key) = sign_in::redeem(store, &token).await? else {
        let advice = "the link is used or has expired; `vicky console` prints another";
        return Err(ApiError::new(401, "unauthorized", advice));
    };
    sign_in::sign_out(store, &call.credential).await?;
    Ok(SignIn { id: digest(&key), key })
}

#[derive(Deserialize, JsonSchema)]
struct SignOut {
    /// Without it, the key that is sent is ended.
    id: Option<String>,
}

async fn sign_out(call: Call, SignOut { id }: SignOut) -> Reply<Nothing> {
    let id = id.as_ref().unwrap_or(&call.credential);
    // Anyone may call this, so it writes only if there is something to end.
    if is_id(id) && sign_in::is_signed_in(&**call.agent().state(), id).await? {
        sign_in::sign_out(&**call.agent().state(), id).await?;
    }
    Ok(Nothing {})
}
