//! `vicky check`

use std::{fmt::Display, process::ExitCode};

use vicky_core::{ConversationId, Price, Request, ToolKind, mcp::Status};
use vicky_documents::{DocumentError, Page};

use crate::{
    added_adapters::AddedAdapters,
    app::{App, Purpose},
    bot::Bot,
    config::{Config, DATABASE, Loaded, models::Resolved},
    logging::{Detail, Log},
    privacy,
    storage::Storage,
    terminal::Screen,
    trial, wiring,
};

struct Report<'a> {
    screen: &'a Screen,
    has_fault: bool,
}

impl Report<'_> {
    fn add(&mut self, subject: &str, outcome: Result<impl Display, impl Display>) {
        self.has_fault |= outcome.is_err();
        self.screen.line(match outcome {
            Ok(detail) => format!("ok     {subject}: {detail}"),
            Err(fault) => format!("FAULT  {subject}: {fault:#}"),
        });
    }
}

pub(super) async fn run(
    bot: &Bot,
    loaded: Loaded,
    connect: bool,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let mut report = Report { screen, has_fault: false };
    report.add("settings", anyhow::Ok(loaded.directory.display()));
    for path in privacy::exposed(&loaded).await {
        screen.remark(format!(
            "warning: every user of this machine can read {0}; run `chmod go-rwx {0}`",
            path.display()
        ));
    }
    if let Some(storage) = Storage::open_existing(&loaded).await.transpose() {
        let file = loaded.data_directory().join(DATABASE).display().to_string();
        report.add(
            "database",
            storage
                .as_ref()
                .map(|_| loaded.config.database.as_ref().map_or(file, ToString::to_string)),
        );
        if let Ok(storage) = storage {
            storage.close().await;
        }
    }
    let (app, _) =
        App::start(bot, loaded, Purpose::Inspect, Log::start(screen, Detail::Nothing), screen)
            .await?;
    let loaded = app.loaded();
    let added = AddedAdapters::new(bot.adapters.clone());
    for advice in added.advice(&loaded.config) {
        screen.remark(format!("warning: {advice}"));
    }
    if !added.all.is_empty() {
        let names = Vec::from_iter(added.all.iter().map(|adapter| adapter.platform()));
        report.add(
            "adapters",
            added
                .configure(&loaded.config)
                .map(|()| format!("{} (settings only; no connection is tried)", names.join(" "))),
        );
    }
    let scripts = app.scripts.list();
    for script in &scripts {
        let outcome = match (&script.error, script.offers.join(" ")) {
            (Some(error), _) if error.is_from_inert_function() => {
                Ok(format!("checked only as far as this: {error}"))
            }
            (Some(error), _) => Err(error.detailed()),
            (None, offers) if offers.is_empty() => {
                Ok("loads, with no tool, command or hook".to_owned())
            }
            (None, offers) => Ok(offers),
        };
        report.add(&format!("script {}", script.name), outcome);
    }
    let library = std::sync::Arc::clone(&app.live.now().library);
    let (skills, prompts, resources) =
        (library.shelf.skills.len(), library.templates.len(), library.shelf.resources.len());
    report.add(
        "skills",
        anyhow::Ok(format!("{skills}, with prompts: {prompts}, resources: {resources}")),
    );
    library.faults.iter().for_each(|fault| report.add("skills", Err::<&str, _>(fault)));
    for (kind, name) in unknown_names(&app, &loaded.config) {
        screen.remark(format!(
            "warning: there are settings for a {kind} `{name}`, but there is no such {kind}"
        ));
    }
    let Config { skill_dirs, prompt_dirs, resource_dirs, .. } = &loaded.config;
    for folder in
        [skill_dirs, prompt_dirs, resource_dirs].into_iter().flatten().map(|it| loaded.path(it))
    {
        if !tokio::fs::try_exists(&folder).await.unwrap_or(false) {
            screen.remark(format!("warning: there is no folder {}", folder.display()));
        }
    }
    check_fonts(&loaded, screen).await;
    if connect {
        app.mcp.configure(loaded.mcp_servers());
        app.mcp.settled().await;
        for (name, status) in app.mcp.statuses() {
            if let Status::Connected { warnings, .. } = &status {
                warnings.iter().for_each(|warning| screen.remark(format!("warning: {warning}")));
            }
            report.add(
                &format!("MCP server {name}"),
                match status {
                    Status::Connected { tools, .. } => Ok(format!("tools: {tools}")),
                    Status::Failed(reason) => Err(reason),
                    _ => Err("it has not answered".to_owned()),
                },
            );
        }
    }
    let tools = app.agent.registry().list(ToolKind::Tool);
    for agent in &library.agents {
        if agent.tools.as_ref().is_some_and(|it| !it.is_empty())
            && !tools.iter().any(|tool| agent.has(tool))
        {
            screen.remark(format!(
                "warning: none of the `tools` of the agent {} is known; `vicky tools` lists them",
                agent.name
            ));
        }
        if let Some(model) = agent
            .model
            .as_ref()
            .filter(|it| **it != loaded.config.model && !loaded.config.models.contains_key(*it))
        {
            screen.remark(format!(
                "warning: the agent {} wants the model {model}, which is not in `models`",
                agent.name
            ));
        }
    }
    if let Err(error) = app.workbench.try_sandbox().await {
        screen.remark(format!("note: run_command will refuse: {error}"));
    }
    let requests = turn_requests(&app).await?;
    app.shut_down().await;

    if connect {
        for (name, request) in requests {
            check_model(&loaded, &name, &request, &mut report).await;
        }
        check_search_models(&loaded, &mut report).await;
        check_qq(&loaded.config, &mut report).await;
        if let Some(telegram) = loaded.config.telegram_adapter() {
            report.add("Telegram", vicky_telegram::probe(&telegram).await);
        }
        if let Some(qq_bot) = loaded.config.qq_bot_adapter() {
            report.add("QQ Bot", vicky_qqbot::probe(&qq_bot).await);
        }
        if let Some(satori) = loaded.config.satori_adapter() {
            report.add("Satori", vicky_satori::probe(&satori).await);
        }
        if loaded.config.bridge.is_some() {
            screen.remark("note: the bridge is not dialled, because it would be given tasks; `vicky run` logs its connection");
        }
    } else {
        for name in loaded.config.model_names() {
            match loaded.usable_model(name) {
                Ok(model) => {
                    report.add("model", anyhow::Ok(describe_model(&loaded.config, name, &model)))
                }
                Err(advice) => screen.remark(format!("warning: {advice}")),
            }
        }
    }
    for advice in app.live.now().config.advice_on_admins() {
        screen.remark(format!("warning: {advice}"));
    }
    Ok(if report.has_fault { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// A mistyped switch would leave on what was meant to be off.
fn unknown_names<'a>(app: &App, config: &'a Config) -> Vec<(&'static str, &'a String)> {
    let (scripts, now, groups) = (app.scripts.list(), app.live.now(), config.groups.values());
    let is_known = |(kind, name): &(&str, &String)| match *kind {
        _ if *name == "*" => true,
        "script" => scripts.iter().any(|it| it.name == **name),
        "skill" => now
            .library
            .shelf
            .skills
            .iter()
            .any(|it| it.name == **name || it.group.iter().any(|it| it.name == **name)),
        // Those of MCP servers are not there yet.
        _ => {
            name.contains("__")
                || [ToolKind::Tool, ToolKind::Command]
                    .into_iter()
                    .any(|kind| app.agent.registry().get(kind, name).is_some())
        }
    };
    let of_scripts = config.scripts.settings.keys().chain(config.scripts.limits.keys());
    let of_scripts = of_scripts.chain(groups.clone().flat_map(|it| it.scripts.keys()));
    let of_skills =
        groups.clone().flat_map(|it| it.skills.keys()).chain(config.skill_states.keys());
    let of_tools = groups.flat_map(|it| it.tools.keys()).chain(config.tool_states.keys());
    let named = of_scripts
        .map(|it| ("script", it))
        .chain(of_skills.map(|it| ("skill", it)))
        .chain(of_tools.map(|it| ("tool", it)));
    named.filter(|it| !is_known(it)).collect()
}

/// Each model's name, with the request of a turn. If chats differ, it is the one with the most tools.
async fn turn_requests(app: &App) -> anyhow::Result<Vec<(String, Request)>> {
    let now = app.live.now();
    let usual = trial::turn_request(&app.agent, ConversationId::console("check")).await?;
    let mut requests: Vec<_> =
        now.config.model_names().map(|name| (name.clone(), usual.clone())).collect();
    for (id, group) in &now.config.groups {
        let name = group.model.as_ref().unwrap_or(&now.config.model);
        let request = trial::turn_request(&app.agent, ConversationId::group(id)).await?;
        match requests.iter_mut().find(|(known, _)| known == name) {
            Some((_, known)) if known.tools.len() < request.tools.len() => *known = request,
            Some(_) => {}
            None => requests.push((name.clone(), request)),
        }
    }
    Ok(requests)
}

/// The price may come from a preset, and the settings then do not show it.
fn describe_model(config: &Config, name: &str, model: &Resolved) -> String {
    let currency = config.currency();
    match config.price_of(name, model).map(Price::from) {
        Some(Price { input, output, .. }) => {
            format!("{name}, at {currency}{input} in, {currency}{output} out for a million tokens")
        }
        None => format!("{name}, with no price in {currency}"),
    }
}

async fn check_model(loaded: &Loaded, name: &str, request: &Request, report: &mut Report<'_>) {
    let outcome = match loaded.usable_model(name) {
        Ok(model) => {
            trial::try_model(model.http, request).await.map_err(|error| format!("{name}: {error}"))
        }
        Err(advice) => Err(advice),
    };
    for notice in outcome.iter().flatten() {
        report.screen.remark(format!("note: {notice}"));
    }
    report.add("model", outcome.map(|_| format!("{name} answers")));
}

/// Without a font the bot works all the same, so this is no fault.
async fn check_fonts(loaded: &Loaded, screen: &Screen) {
    let config = &loaded.config;
    let mut switches = config.groups.values().map(|group| group.replies.pictures);
    let draws = config.replies.pictures != Some(false) || switches.any(|it| it == Some(true));
    if !config.has_chat_platform() || !draws {
        return;
    }
    let font_folder = loaded.fonts_directory();
    let page =
        Page {
            markdown: "表格 abc".to_owned(), max_width: 200, font_folder: font_folder.clone()
        };
    match crate::recall::document_worker().render(page).await {
        Ok(_) => {}
        Err(DocumentError::NoFont(_)) => screen.remark(format!(
            "warning: there is no Chinese font, so tables, formulas and long code with Chinese go as text. \
             Install one, such as Debian's fonts-wqy-microhei, or put a font file into {}",
            font_folder.display()
        )),
        Err(error) => screen.remark(format!("warning: tables, formulas and long code go as text: {error}")),
    }
}

async fn check_search_models(loaded: &Loaded, report: &mut Report<'_>) {
    let texts = ["tea".to_owned(), "coffee".to_owned()];
    if let Some(model) = crate::recall::embedder(loaded) {
        let vectors = async { model?.embed(&texts).await }.await;
        report.add(
            "embedding model",
            vectors.map(|it| format!("dimensions: {}", it.vectors.first().map_or(0, Vec::len))),
        );
    }
    if let Some(model) = crate::recall::reranker(&loaded.config) {
        report.add(
            "rerank model",
            async { model?.rank("tea", &texts).await }.await.map(|_| "it answers"),
        );
    }
}

async fn check_qq(settings: &Config, report: &mut Report<'_>) {
    let config = wiring::onebot(settings);
    let admins = settings.one_bot.iter().flat_map(|given| &given.admin_list);
    for server in &config.servers {
        let account = vicky_onebot::probe(server).await;
        if let Some(own) =
            account.iter().find(|it| admins.clone().any(|admin| admin.as_ref() == it.id))
        {
            report.screen.remark(format!(
                "warning: {} in oneBot.adminList is the bot's own number; put yours there",
                own.id
            ));
        }
        report.add(
            &format!("OneBot at {server}"),
            account.map(|it| format!("logged in as {} ({})", it.id, it.nickname)),
        );
    }
    if let Some(address) = config.listen {
        report.screen.remark(format!(
            "note: what dials {address} is not checked; `vicky run` logs each connection"
        ));
    }
}
