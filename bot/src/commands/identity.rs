//! `/whoami` and `/pair`. The chat layer lets even strangers use these two in private.

use std::sync::Arc;

use vicky_core::{ConversationKind, Role, Texts, Tool, ToolContext, ToolError, ToolSpec};
use vicky_server::redeem_pairing_code;

use crate::{config::Overrides, live_config::LiveConfig};

pub(crate) const OPEN_COMMANDS: &[&str] = &["whoami", "pair"];

pub(super) fn commands(live: Arc<LiveConfig>) -> [Arc<dyn Tool>; 2] {
    let whoami_spec = ToolSpec::own_command("whoami", Texts::help_whoami).rarely_used();
    let pair_spec = ToolSpec::own_command("pair", Texts::help_pair).rarely_used();
    [
        super::command(whoami_spec, |context, _| async move { Ok(whoami(&context)) }),
        super::command(pair_spec, move |context, code| pair(Arc::clone(&live), context, code)),
    ]
}

fn whoami(context: &ToolContext) -> String {
    let (language, id, role) = (context.language(), context.user_id(), context.speaker().role);
    let role = match role {
        Role::Admin => language.texts().role_admin(),
        Role::Moderator => language.texts().role_moderator(),
        _ => language.texts().role_member(),
    };
    let mut answer = language.texts().whoami(id, role);
    if let Some(group) = context.conversation().group_id() {
        answer += &language.texts().whoami_group(group);
    }
    answer
}

async fn pair(
    live: Arc<LiveConfig>,
    context: ToolContext,
    code: String,
) -> Result<String, ToolError> {
    let texts = context.texts();
    let refuse = |reason| Err(ToolError::public(reason));
    // The code is used up in any chat, because in a group others have read it.
    let is_valid =
        redeem_pairing_code(&**context.agent().state(), &code).await.map_err(ToolError::new)?;
    if context.conversation().kind() != ConversationKind::Private {
        return refuse(texts.pair_only_in_private());
    }
    if !is_valid {
        return refuse(texts.pair_wrong_code());
    }
    let user = context.user_id();
    live.set(&Overrides::admin_key(user.as_str()), Some(&true.into()))
        .await
        .map_err(ToolError::new)?;
    tracing::warn!("{user} has become an admin with a pairing code");
    Ok(texts.pair_done().to_owned())
}
