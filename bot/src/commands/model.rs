//! `/model` and `/think`

use std::sync::Arc;

use vicky_core::{
    Language, Model, Role, Texts, Thinking, ThinkingSent, Tool, ToolContext, ToolError, ToolSpec,
};

const RESET: [&str; 3] = ["default", "reset", "默认"];

pub(super) fn commands() -> [Arc<dyn Tool>; 2] {
    let model = ToolSpec::own_command("model", Texts::help_model);
    let think = ToolSpec::own_command("think", Texts::help_think);
    [
        super::command(model.with_role(Role::Admin), async |context, text| {
            choose_model(&context, &text).await
        }),
        super::command(think.with_role(Role::Admin), async |context, text| {
            choose_level(&context, &text).await
        }),
    ]
}

async fn choose_model(context: &ToolContext, text: &str) -> Result<String, ToolError> {
    let (agent, chat, language) = (context.agent(), context.conversation(), context.language());
    let (settings, wanted) = (context.settings(), text.to_lowercase());
    let others = settings.models.iter().filter(|it| it.name != settings.model.name);
    let models: Vec<_> = [&settings.model].into_iter().chain(others).collect();
    let name = match models.iter().position(|it| it.name.to_lowercase() == wanted) {
        Some(0) => None,
        Some(position) => models.get(position).map(|it| it.name.clone()),
        None if RESET.contains(&wanted.as_str()) => None,
        None => {
            let choice = agent.choice(chat).await.map_err(ToolError::new)?;
            let line = |model: &&Model| {
                let mark = if model.name == choice.model_in(settings).name { "▶" } else { "·" };
                let has_failed = model.is_cooling_down(settings.cool_down);
                format!(
                    "\n{mark} {}{}",
                    model.name,
                    if has_failed { language.texts().model_has_failed() } else { "" }
                )
            };
            let list: String = models.iter().map(line).collect();
            return match text {
                "" => Ok(language.texts().model_list().to_owned() + &list),
                _ => Err(ToolError::public(language.texts().model_unknown().to_owned() + &list)),
            };
        }
    };
    let choice =
        agent.choose(chat, |it| it.model.clone_from(&name)).await.map_err(ToolError::new)?;
    let name = &choice.model_in(settings).name;
    Ok(language.texts().model_chosen(name))
}

async fn choose_level(context: &ToolContext, text: &str) -> Result<String, ToolError> {
    let (agent, chat, language) = (context.agent(), context.conversation(), context.language());
    let choice = match text.to_lowercase().as_str() {
        "" => agent.choice(chat).await.map_err(ToolError::new)?,
        text => {
            let level = match text {
                _ if RESET.contains(&text) => None,
                "关" => Some(Thinking::Off),
                "on" | "开" => Some(Thinking::Medium),
                _ => Some(text.parse().map_err(|_| {
                    let levels = "off | minimal | low | medium | high | xhigh | max | default";
                    ToolError::public(format!("{}/think {levels}", language.texts().command_use()))
                })?),
            };
            agent.choose(chat, |it| it.thinking = level).await.map_err(ToolError::new)?
        }
    };
    Ok(describe_thinking(choice.model_in(context.settings()), choice.thinking, language))
}

/// Names the level that is sent, which is not always the one that was chosen.
fn describe_thinking(model: &Model, chosen: Option<Thinking>, language: Language) -> String {
    let word = |level: Thinking| if level == Thinking::Off { "off" } else { level.as_str() };
    let sent = model.provider.thinking_sent(chosen);
    let level = match sent {
        ThinkingSent::Level(level) => word(level),
        ThinkingSent::On => language.texts().think_on(),
        _ => language.texts().think_default(),
    };
    let line = language.texts().think_level(level);
    match chosen.filter(|chosen| sent != ThinkingSent::Level(*chosen)).map(word) {
        Some(chosen) => language.texts().think_not_taken(chosen, &line, &model.name),
        None => line,
    }
}
