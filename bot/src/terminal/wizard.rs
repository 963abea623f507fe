//! The first run: asks for a server and a key, offers that server's models, and tries the chosen
//! one. All here blocks.
//!
//! An environment variable counts before the file that is saved here. What a variable sets is
//! therefore not asked for, so that the chat uses the same server and key as the trial.

use std::{
    fmt::Display,
    ops::ControlFlow::{self, Break, Continue},
    path::PathBuf,
};

use dialoguer::{Confirm, FuzzySelect, Input, Password, Select};
use tokio::runtime::Handle;
use vicky_core::{HttpConfig, HttpProvider, Language, ProviderErrorKind, Request, Text, Texts};

use super::screen::Screen;
use crate::{
    config::{
        ADDRESS_VARIABLE, HttpUrl, KEY_VARIABLE, Loaded, MODEL_VARIABLE,
        models::ServerChoice,
        presets::{self, PRESETS, Preset},
        save_locally, value_of,
    },
    trial::try_model,
};

const VISIBLE_MODELS: usize = 12;

pub(crate) struct Wizard<'a> {
    pub(crate) loaded: &'a Loaded,
    /// What a turn would send.
    pub(crate) request: &'a Request,
    pub(crate) screen: &'a Screen,
    pub(crate) runtime: Handle,
    /// Whether the person may choose the console in the place of these questions.
    pub(crate) offers_browser: bool,
}

/// How the first run has ended.
#[derive(PartialEq)]
pub(crate) enum SetUp {
    /// With the file that was written.
    Saved(PathBuf),
    Skipped,
    InBrowser,
}

/// What follows the questions about one server.
enum Next {
    Save { model: String },
    StartOver,
    Skip,
}

impl Wizard<'_> {
    pub(crate) fn run(&self) -> anyhow::Result<SetUp> {
        for (variable, note) in [
            (ADDRESS_VARIABLE, Texts::setup_address_is_set as Text),
            (KEY_VARIABLE, Texts::setup_key_is_set),
            (MODEL_VARIABLE, Texts::setup_model_is_set),
        ] {
            if value_of(variable).is_some() {
                self.say(format!("note: {variable} is set. {}", self.bilingual(note)));
            }
        }
        let can_start_over = value_of(ADDRESS_VARIABLE).and(value_of(KEY_VARIABLE)).is_none();
        let mut last = None;
        loop {
            let base_url = match value_of(ADDRESS_VARIABLE) {
                Some(address) => address,
                None => match self.ask_for_provider(&mut last)? {
                    Continue(address) => address,
                    Break(outcome) => return Ok(outcome),
                },
            };
            let Some(server) = self.complete_server(base_url)? else { return Ok(SetUp::Skipped) };
            match self.choose_model(&server)? {
                Next::Save { model } => return self.save(&server, &model).map(SetUp::Saved),
                Next::StartOver if can_start_over => {}
                Next::StartOver | Next::Skip => return Ok(SetUp::Skipped),
            }
        }
    }

    /// Whoever is here has had no chance to choose a language yet.
    fn bilingual<T: Display>(&self, text: impl Fn(&Texts) -> T) -> String {
        match Language::from(self.loaded.config.language).texts() {
            Texts::En => text(&Texts::En).to_string(),
            other => format!("{} / {}", text(&other), text(&Texts::En)),
        }
    }

    /// The next question must not be drawn before the line.
    fn say(&self, line: String) {
        self.screen.remark(line);
        self.runtime.block_on(self.screen.flush());
    }

    /// Asks for the server's key. Gives none if the person skips.
    fn complete_server(&self, base_url: String) -> anyhow::Result<Option<ServerChoice>> {
        let mut server = ServerChoice {
            base_url: HttpUrl::try_from(base_url).map_err(anyhow::Error::msg)?,
            key: None,
        };
        if value_of(KEY_VARIABLE).is_some() {
            return Ok(Some(server));
        }
        let has_key = !self.loaded.with_server(&server, "").api_key.is_empty();
        let needs_key = presets::at(server.base_url.as_str()).is_some_and(Preset::needs_key);
        server.key = self.ask_for_key(has_key, needs_key)?;
        Ok((server.key.is_some() || has_key || !needs_key).then_some(server))
    }

    /// Gives the server's address. `last` holds the choice and the address of the round before,
    /// which are offered again.
    fn ask_for_provider(
        &self,
        last: &mut Option<(usize, String)>,
    ) -> dialoguer::Result<ControlFlow<SetUp, String>> {
        let label = |preset: &Preset| {
            if preset.needs_key() {
                preset.name.clone()
            } else {
                format!("{} ({})", preset.name, self.bilingual(Texts::setup_local))
            }
        };
        let mut choices: Vec<_> = PRESETS.iter().map(label).collect();
        choices.push(self.bilingual(Texts::setup_other_server));
        choices.extend(self.offers_browser.then(|| self.bilingual(Texts::setup_in_browser)));
        choices.push(self.bilingual(Texts::setup_skip));
        let question = self.bilingual(Texts::setup_which_provider);
        let menu = Select::new().with_prompt(question).items(&choices);
        let choice = menu.default(last.as_ref().map_or(0, |(choice, _)| *choice)).interact_opt()?;
        let choice = match choice {
            Some(choice) if choice <= PRESETS.len() => choice,
            Some(choice) if choice + 1 < choices.len() => return Ok(Break(SetUp::InBrowser)),
            _ => return Ok(Break(SetUp::Skipped)),
        };

        let preset = PRESETS.get(choice);
        let base_url = match preset {
            Some(vendor) if vendor.needs_key() => vendor.base_url.clone(),
            _ => {
                let typed = last.take().filter(|(last, _)| *last == choice).map(|(_, url)| url);
                self.ask_for_address(typed.or(preset.map(|preset| preset.base_url.clone())))?
            }
        };
        *last = Some((choice, base_url.clone()));
        Ok(Continue(base_url))
    }

    fn ask_for_address(&self, usual: Option<String>) -> dialoguer::Result<String> {
        let mut input = Input::new()
            .with_prompt(self.bilingual(Texts::setup_base_url))
            .validate_with(|url: &String| HttpUrl::try_from(url.clone()).map(drop));
        if let Some(usual) = usual {
            input = input.default(usual);
        }
        input.interact_text()
    }

    fn ask_for_key(&self, has_key: bool, needs_key: bool) -> dialoguer::Result<Option<String>> {
        let prompt = if has_key {
            self.bilingual(Texts::setup_key_or_existing)
        } else if needs_key {
            self.bilingual(Texts::setup_key_or_skip)
        } else {
            self.bilingual(Texts::setup_key_or_none)
        };
        let is_ascii = |key: &String| {
            let is_ascii = key.trim().chars().all(|c| c.is_ascii_graphic());
            is_ascii.then_some(()).ok_or("a key is ASCII with no spaces")
        };
        let input = Password::new().with_prompt(prompt).allow_empty_password(true);
        let key = input.validate_with(is_ascii).interact()?;
        Ok(Some(key.trim().to_owned()).filter(|key| !key.is_empty()))
    }

    /// Asks for a model until one answers, or the person chooses to go on without that proof.
    fn choose_model(&self, server: &ServerChoice) -> anyhow::Result<Next> {
        let config = |model: &str| self.loaded.with_server(server, model);
        let Some(offered) = self.list_models(config(""))? else { return Ok(Next::StartOver) };
        loop {
            let Some(model) = self.ask_for_model(server, &offered)? else {
                return Ok(Next::StartOver);
            };
            self.say(self.bilingual(|texts| texts.setup_trying(&model)));
            match self.runtime.block_on(try_model(config(&model), self.request)) {
                Ok(notices) => {
                    for notice in notices {
                        self.say(format!("note: {notice}"));
                    }
                    self.say(self.bilingual(|texts| texts.setup_works(&model)));
                    return Ok(Next::Save { model });
                }
                Err(error) => self.say(format!("error: {model}: {error}")),
            }
            if let Some(next) = self.ask_after_failure(model)? {
                return Ok(next);
            }
        }
    }

    /// Gives none if the person wants to choose another model of the same server.
    fn ask_after_failure(&self, model: String) -> dialoguer::Result<Option<Next>> {
        let mut choices = vec![
            (self.bilingual(Texts::setup_choose_model_again), None),
            (self.bilingual(Texts::setup_start_over), Some(Next::StartOver)),
            (self.bilingual(Texts::setup_save_anyway), Some(Next::Save { model })),
            (self.bilingual(Texts::setup_skip), Some(Next::Skip)),
        ];
        if self.mention_if_set(MODEL_VARIABLE) {
            choices.remove(0);
        }
        let question = self.bilingual(Texts::setup_what_now);
        let menu =
            Select::new().with_prompt(question).items(choices.iter().map(|(label, _)| label));
        let choice = menu.default(0).interact_opt()?.and_then(|at| choices.into_iter().nth(at));
        Ok(choice.map_or(Some(Next::Skip), |(_, next)| next))
    }

    /// Says, after a failure, that no answer here can replace the variable's value.
    fn mention_if_set(&self, variable: &str) -> bool {
        let is_set = value_of(variable).is_some();
        if is_set {
            let advice = self.bilingual(Texts::setup_change_variable);
            self.say(format!("note: {variable} is set. {advice}"));
        }
        is_set
    }

    /// The server's models, or none if the key is wrong. Some servers have no list.
    fn list_models(&self, config: HttpConfig) -> anyhow::Result<Option<Vec<String>>> {
        match self.runtime.block_on(HttpProvider::new(config)?.list_models()) {
            Ok(names) if names.is_empty() => {
                self.say(self.bilingual(Texts::setup_no_models));
                Ok(Some(names))
            }
            Ok(names) => Ok(Some(names)),
            Err(error) if error.kind() == ProviderErrorKind::Unavailable => {
                let line = self.bilingual(Texts::setup_no_answer);
                self.say(format!("{line} {error}"));
                Ok(Some(Vec::new()))
            }
            Err(error) if error.kind() == ProviderErrorKind::Auth => {
                self.say(format!("{}: {error}", self.bilingual(Texts::setup_key_refused)));
                self.mention_if_set(KEY_VARIABLE);
                // A restricted key may be allowed to use a model, though not to list them.
                let question = self.bilingual(Texts::setup_try_anyway);
                Ok(Confirm::new().with_prompt(question).default(false).interact()?.then(Vec::new))
            }
            Err(error) => {
                let line = self.bilingual(Texts::setup_no_list);
                self.say(format!("{line}: {error}"));
                Ok(Some(Vec::new()))
            }
        }
    }

    /// Gives none if the person goes back.
    fn ask_for_model(
        &self,
        server: &ServerChoice,
        offered: &[String],
    ) -> dialoguer::Result<Option<String>> {
        if let Some(model) = value_of(MODEL_VARIABLE) {
            return Ok(Some(model));
        }
        let suggestion = server.preset().and_then(|preset| preset.model.as_ref());
        if !offered.is_empty() {
            let mut choices = offered.to_vec();
            // Most lists do not say which models can chat.
            let is_for_search = |name: &str| name.contains("embed") || name.contains("rerank");
            choices.sort_by_key(|name| (Some(name) != suggestion, is_for_search(name)));
            choices.push(self.bilingual(Texts::setup_other_name));
            let choice = FuzzySelect::new()
                .with_prompt(self.bilingual(Texts::setup_search_model))
                .items(&choices)
                .default(0)
                .max_length(VISIBLE_MODELS)
                .interact_opt()?;
            match choice {
                Some(choice) if choice == offered.len() => {}
                other => return Ok(other.and_then(|choice| choices.get(choice).cloned())),
            }
        }
        let mut input = Input::<String>::new().allow_empty(true);
        input = match suggestion {
            Some(name) => {
                input.with_prompt(self.bilingual(Texts::setup_model)).default(name.clone())
            }
            None => input.with_prompt(self.bilingual(Texts::setup_model_or_back)),
        };
        Ok(Some(input.interact_text()?.trim().to_owned()).filter(|name| !name.is_empty()))
    }

    fn save(&self, server: &ServerChoice, model: &str) -> anyhow::Result<PathBuf> {
        let provider = server.preset().map(|preset| preset.id.as_str());
        let base_url = provider.is_none().then(|| server.base_url.as_str());
        let mut values =
            vec![("provider", provider), ("baseUrl", base_url), ("model", Some(model))];
        values.extend(server.key.as_deref().map(|key| ("apiKey", Some(key))));
        save_locally(&self.loaded.directory, &values)
    }
}
