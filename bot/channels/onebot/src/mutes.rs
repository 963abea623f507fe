//! Finds out whether the bot may speak in a group.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;
use vicky_chat::{Address, Event};

use crate::{
    client::Client,
    event::text,
    qq::{Qq, number},
};

/// The `user_id` of a ban for everyone.
const EVERYONE: &str = "0";
/// Later events wait while a notice is being read.
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(3);

/// A ban for everyone does not hold for a group's owner and admins.
fn is_exempt(member: &Value) -> bool {
    ["owner", "admin"].contains(&text(member, "role"))
}

/// What a `group_ban` notice means for the bot, if anything.
pub(crate) async fn read_ban(client: &Client, place: &Address, notice: &Value) -> Option<Event> {
    let user = text(notice, "user_id");
    if user != EVERYONE && user != place.account {
        return None;
    }
    if text(notice, "sub_type") == "lift_ban" {
        let is_still_muted = async || {
            let qq = client.qq(Some(&place.account)).ok()?;
            timeout(LOOK_UP_TIMEOUT, is_muted(&qq, place)).await.ok()?
        };
        // The bot's own ban outlasts one for everyone.
        let stays = user == EVERYONE && is_still_muted().await == Some(true);
        return (!stays).then(|| Event::Unmuted(place.clone()));
    }
    if user == EVERYONE
        && let Ok(qq) = client.qq(Some(&place.account))
        && let Ok(Ok(member)) =
            timeout(LOOK_UP_TIMEOUT, qq.member(&place.chat.id, &place.account)).await
        && is_exempt(&member)
    {
        return None;
    }
    let seconds = notice.get("duration").and_then(Value::as_u64).filter(|seconds| *seconds > 0);
    let duration = seconds.filter(|_| user != EVERYONE).map(Duration::from_secs);
    Some(Event::Muted { place: place.clone(), duration })
}

/// Gives none where the implementation does not show both kinds of ban, and one might hold.
pub(crate) async fn is_muted(qq: &Qq, place: &Address) -> Option<bool> {
    let member = qq.member(&place.chat.id, &place.account).await.ok()?;
    let until = member.get("shut_up_timestamp").and_then(Value::as_i64);
    let has_own_ban = until.map(|until| until > chrono::Utc::now().timestamp());
    if has_own_ban == Some(true) || is_exempt(&member) {
        return has_own_ban;
    }
    let params = json!({ "group_id": number(&place.chat.id), "no_cache": true });
    let group = qq.call("get_group_info", params).await.ok()?;
    if group.get("group_all_shut")?.as_i64()? != 0 { Some(true) } else { has_own_ban }
}
