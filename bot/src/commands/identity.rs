//! `/whoami` and `/pair`. The chat layer lets even strangers use these two in private.

use std::sync::Arc;

use vicky_core::{ConversationKind, Role, Tool, ToolContext, ToolError, ToolSpec};
use vicky_server::redeem_pairing_code;

use crate::{config::Overrides, live_config::LiveConfig};

pub(crate) const OPEN_COMMANDS: &[&str] = &["whoami", "pair"];

pub(super) fn commands(live: Arc<LiveConfig>) -> [Arc<dyn Tool>; 2] {
    let whoami_spec = ToolSpec::command("whoami", "Show your id and your role");
    let pair_spec = ToolSpec::command("pair", "Become an admin, in private: /pair CODE");
    [
        super::command(whoami_spec, |context, _| async move { Ok(whoami(&context)) }),
        super::command(pair_spec, move |context, code| pair(Arc::clone(&live), context, code)),
    ]
}

fn whoami(context: &ToolContext) -> String {
    let (language, id, role) = (context.language(), context.user_id(), context.speaker().role);
    let chinese_role = if role >= Role::Admin { "管理员" } else { "成员" };
    let mut answer = language.pick(
        format!("Your id: {id}\nYour role: {role}"),
        format!("你的 ID：{id}\n你的身份：{chinese_role}"),
    );
    if let Some(group) = context.conversation().group_id() {
        answer += &language.pick(format!("\nThis group: {group}"), format!("\n本群 ID：{group}"));
    }
    answer
}

async fn pair(
    live: Arc<LiveConfig>,
    context: ToolContext,
    code: String,
) -> Result<String, ToolError> {
    let language = context.language();
    let refuse = |english, chinese| Err(ToolError::public(language.pick(english, chinese)));
    // The code is used up in any chat, because in a group others have read it.
    let is_valid =
        redeem_pairing_code(&**context.agent().state(), &code).await.map_err(ToolError::new)?;
    if context.conversation().kind() != ConversationKind::Private {
        return refuse(
            "/pair works only in a private chat. That code is void now.",
            "/pair 只能在私聊中使用。这个配对码已作废。",
        );
    }
    if !is_valid {
        return refuse(
            "That code is wrong, used or expired. `vicky pair` prints a new one.",
            "配对码错误、已用过或已过期。可运行 `vicky pair` 获取新的配对码。",
        );
    }
    let user = context.user_id();
    live.set(&Overrides::admin_key(user.as_str()), Some(&true.into()))
        .await
        .map_err(ToolError::new)?;
    tracing::warn!("{user} has become an admin with a pairing code");
    Ok(language.pick("You are an admin now.", "你现在是管理员了。").to_owned())
}
