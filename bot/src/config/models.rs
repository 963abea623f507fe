//! The keys of a named model, and what it takes over from the main one.

use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use vicky_core::{HttpConfig, Thinking};

use super::{
    Config, Environment, HttpUrl, LOCAL_FILE, Loaded,
    behaviour::Price,
    layer::Layers,
    presets::{self, PRESETS, Preset, Provider, origin_of},
    values::ApiKeys,
};

/// As the value of `proxy`, it switches off the proxy of an earlier layer or of the top level.
pub(super) const PROXY_OFF: &str = "none";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Api {
    OpenAi,
    Responses,
    Anthropic,
    Gemini,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct Effort(#[schemars(with = "String")] pub(crate) Thinking);

impl TryFrom<String> for Effort {
    type Error = vicky_core::ParseThinkingError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NamedModel {
    /// The provider's name for it. Unset: NAME.
    pub(crate) model: Option<String>,
    /// Its preset. With neither this nor `baseUrl`, it is on the main model's server, and has that model's keys.
    provider: Option<Provider>,
    /// Its server.
    base_url: Option<HttpUrl>,
    /// The server's API. Unset: that of the main model or the preset on this server, or else `openai`.
    api: Option<Api>,
    /// Its key, or a list of keys. The main model's never goes to another server.
    api_key: Option<ApiKeys>,
    /// More HTTP headers for each request. Unset: the main model's, on its server.
    headers: Option<BTreeMap<String, String>>,
    /// More fields for each request's body. Unset: the main model's, on its server.
    extra_body: Option<Map<String, Value>>,
    /// The sampling temperature. Unset: the main model's, on its server.
    temperature: Option<f64>,
    /// The thinking level, such as `none`, `low` or `high`. Unset: the main model's, on its server.
    reasoning_effort: Option<Effort>,
    /// Whether a tool call that it writes as text counts as one. Unset: as for the main model, on its server.
    recover_tool_calls: Option<bool>,
    /// Whether it gets its own earlier reasoning back. Unset: as for the main model, on its server.
    replay_reasoning: Option<bool>,
    /// Whether it is shown pictures. Unset: as for the main model, on its server.
    vision: Option<bool>,
    /// The most tokens in one answer. Unset: as for the main model.
    max_tokens: Option<NonZeroU32>,
    /// Whether to ask for the answer as a stream. Unset: as for the main model.
    streaming: Option<bool>,
    /// A proxy for it, or `"none"` to go without. Unset: the top-level `proxy`.
    proxy: Option<String>,
    /// How long it may send nothing. Unset: as for the main model.
    llm_timeout_ms: Option<NonZeroU32>,
    /// Further attempts after a failure that may pass. Unset: as for the main model.
    llm_max_retries: Option<u32>,
}

impl NamedModel {
    /// A model of that name on the main model's server.
    fn plain(model: &str) -> Self {
        Self { model: Some(model.to_owned()), ..Self::default() }
    }
}

/// One model with all its keys filled in.
pub(crate) struct Resolved {
    pub(crate) http: HttpConfig,
    pub(crate) vision: bool,
    /// The preset whose own address this is.
    vendor: Option<&'static Preset>,
}

impl Resolved {
    /// The vendor, if that is known to need a key and there is none.
    fn lacks_key_for(&self) -> Option<&'static Preset> {
        self.vendor.filter(|vendor| vendor.needs_key() && self.http.api_key.is_empty())
    }

    /// The key in the vendor's own variable, if the settings have none.
    fn key_from(&self, variable: impl Fn(&str) -> Option<String>) -> Option<ApiKeys> {
        let key = self.lacks_key_for()?.variables.iter().find_map(|name| variable(name))?;
        Some(ApiKeys(vec![key.trim().to_owned()]))
    }
}

impl Config {
    /// The main model's name, and then those of `models`.
    pub(crate) fn model_names(&self) -> impl Iterator<Item = &String> {
        [&self.model].into_iter().chain(self.models.keys().filter(|name| **name != self.model))
    }

    pub(crate) fn proxy(&self) -> Option<&str> {
        self.proxy.as_deref().filter(|proxy| *proxy != PROXY_OFF)
    }

    /// Gives none if no server is named for the model. A key alone does not say whose it is.
    fn resolve(&self, given: &NamedModel) -> Option<Resolved> {
        let main = self.base_url.as_ref().map(HttpUrl::as_str);
        let of_preset = given.provider.map(|provider| provider.0.base_url.as_str());
        let address = given.base_url.as_ref().map(HttpUrl::as_str).or(of_preset).or(main)?;
        let is_main_server =
            main.is_some_and(|main| main.trim_end_matches('/') == address.trim_end_matches('/'));
        Some(self.resolve_at(address, given, is_main_server))
    }

    fn resolve_at(&self, address: &str, given: &NamedModel, is_main_server: bool) -> Resolved {
        let (defaults, vendor) = (Self::default(), presets::at(address));
        let base = if is_main_server { self } else { &defaults };
        let preset = given.provider.or(base.provider).map(|it| it.0).or(vendor);
        // Vendors serve each other's APIs under such paths.
        let of_path = match address.trim_end_matches('/').rsplit('/').next() {
            Some("openai" | "completions") => Some(Api::OpenAi),
            Some("responses") => Some(Api::Responses),
            Some("anthropic") => Some(Api::Anthropic),
            _ => None,
        };
        let mut http = HttpConfig::new(address, given.model.as_ref().unwrap_or(&self.model));
        http.api = match given.api.or(base.api).or(of_path).or(preset.and_then(|it| it.api)) {
            None | Some(Api::OpenAi) => vicky_core::Api::OpenAi,
            Some(Api::Responses) => vicky_core::Api::Responses,
            Some(Api::Anthropic) => vicky_core::Api::Anthropic,
            Some(Api::Gemini) => vicky_core::Api::Gemini,
        };
        let mut keys = given.api_key.as_ref().unwrap_or(&base.api_key).0.iter().cloned();
        http.api_key = keys.next().unwrap_or_default();
        http.spare_keys = keys.collect();
        http.headers.clone_from(given.headers.as_ref().unwrap_or(&base.headers));
        http.extra_body.clone_from(given.extra_body.as_ref().unwrap_or(&base.extra_body));
        http.temperature = given.temperature.or(base.temperature);
        http.thinking_fields = preset.map(|it| it.thinking.clone()).unwrap_or_default();
        // A level would lie over a thinking switch that the operator has put in `extraBody`.
        let mut switches = http.thinking_fields.values().flat_map(Map::keys);
        let has_own_switch = switches.any(|field| http.extra_body.contains_key(field));
        let known = preset.and_then(|it| it.models.get(&http.model)).filter(|_| !has_own_switch);
        let usual_effort = known.and_then(|model| model.reasoning_effort);
        http.thinking =
            given.reasoning_effort.or(base.reasoning_effort).or(usual_effort).map(|it| it.0);
        http.recover_calls = given.recover_tool_calls.unwrap_or(base.recover_tool_calls);
        http.replay_reasoning = given.replay_reasoning.unwrap_or(base.replay_reasoning);
        http.max_tokens = given.max_tokens.or(self.max_tokens).map(Into::into);
        http.streaming = given.streaming.unwrap_or(self.streaming);
        http.proxy = given.proxy.clone().or(self.proxy.clone()).filter(|it| it != PROXY_OFF);
        http.timeout =
            Duration::from_millis(given.llm_timeout_ms.unwrap_or(self.llm_timeout_ms).get().into());
        http.max_retries = given.llm_max_retries.unwrap_or(self.llm_max_retries);
        Resolved { http, vision: given.vision.unwrap_or(base.vision), vendor }
    }

    /// A key that was typed counts first, and the vendor's variable last.
    fn resolve_choice(
        &self,
        server: &ServerChoice,
        model: &str,
        is_main_server: bool,
    ) -> HttpConfig {
        let mut given = NamedModel::plain(model);
        let resolve =
            |given: &NamedModel| self.resolve_at(server.base_url.as_str(), given, is_main_server);
        let typed = server.key.clone().map(|key| ApiKeys(vec![key]));
        given.api_key = typed.or_else(|| resolve(&given).key_from(|name| std::env::var(name).ok()));
        resolve(&given).http
    }

    /// Gives each model its name, and one that has no key the variable of its own vendor.
    pub(super) fn complete_models(&mut self, environment: &Environment) {
        let key_for = |config: &Self, model: &NamedModel| {
            config.resolve(model)?.key_from(|name| environment.get(name).cloned())
        };
        if let Some(key) = key_for(self, &NamedModel::default()) {
            self.api_key = key;
        }
        for (name, mut model) in std::mem::take(&mut self.models) {
            model.model.get_or_insert_with(|| name.clone());
            model.api_key = key_for(self, &model).or(model.api_key);
            self.models.insert(name, model);
        }
    }

    /// What costs are counted in. The operator's own prices are in yuan unless they say otherwise.
    pub(crate) fn currency(&self) -> &str {
        let vendor = self.base_url.as_ref().and_then(|url| presets::at(url.as_str()));
        let of_vendor =
            vendor.filter(|_| self.prices.is_empty()).and_then(|it| it.currency.as_deref());
        self.currency.as_deref().or(of_vendor).unwrap_or("¥")
    }

    /// What a million tokens of the embedding model cost, if `prices` says.
    pub(crate) fn embedding_price(&self) -> Option<f64> {
        Some(vicky_core::Price::from(*self.prices.get(self.embedding.model.as_ref()?)?).input)
    }

    /// The operator's price, or else the vendor's if that is in the same currency.
    pub(crate) fn price_of(&self, name: &str, model: &Resolved) -> Option<Price> {
        let own = self.prices.get(name).or(self.prices.get(&model.http.model)).copied();
        let vendor = model.vendor.filter(|it| it.currency.as_deref() == Some(self.currency()));
        own.or_else(|| vendor?.models.get(&model.http.model)?.price)
    }
}

/// A server that a person has chosen in the first run or in the console.
pub(crate) struct ServerChoice {
    pub(crate) base_url: HttpUrl,
    /// With none, the key of the settings or of the vendor's variable is used.
    pub(crate) key: Option<String>,
}

impl ServerChoice {
    /// The preset that has just this address.
    pub(crate) fn preset(&self) -> Option<&'static Preset> {
        PRESETS.iter().find(|preset| preset.base_url == self.base_url.as_str())
    }
}

impl Loaded {
    /// How the main model would be reached once `server` and `model` are saved.
    pub(crate) fn with_server(&self, server: &ServerChoice, model: &str) -> HttpConfig {
        Config { provider: None, ..self.config.clone() }.resolve_choice(server, model, true)
    }

    /// The address of the main model's server.
    pub(crate) fn main_server(&self) -> Option<&HttpUrl> {
        self.config.base_url.as_ref()
    }

    /// How a model on `server` would be reached. The main model's key and headers go only to its own host.
    pub(crate) fn at_server(&self, server: &ServerChoice, model: &str) -> HttpConfig {
        if self.is_main_host(server.base_url.as_str()) {
            return self.with_server(server, model);
        }
        self.config.resolve_choice(server, model, false)
    }

    /// While no server is named, the main model's settings are for whichever is chosen.
    pub(crate) fn is_main_host(&self, address: &str) -> bool {
        self.main_server().is_none_or(|main| origin_of(main.as_str()) == origin_of(address))
    }

    /// Each key of a model, with the host that it is sent to and the model's name.
    pub(crate) fn keys_in_use(&self) -> Vec<(String, Option<url::Origin>, &str)> {
        let resolved = self
            .config
            .model_names()
            .filter_map(|name| Some((name, self.usable_model(name).ok()?.http)));
        let keys = resolved.flat_map(|(name, http)| {
            let origin = origin_of(&http.base_url);
            [http.api_key]
                .into_iter()
                .chain(http.spare_keys)
                .map(move |key| (key, origin.clone(), name.as_str()))
        });
        keys.filter(|(key, ..)| !key.is_empty()).collect()
    }

    /// Whether the first run has a question to ask. A variable that names a server does not say
    /// which of its models is wanted.
    pub(crate) fn needs_set_up(&self) -> bool {
        let has_address = super::value_of(super::ADDRESS_VARIABLE).is_some();
        self.missing_model().is_some() || has_address && !self.names_model
    }

    /// What to set, if the main model cannot be asked.
    pub(crate) fn missing_model(&self) -> Option<String> {
        self.usable_model(&self.config.model).err()
    }

    /// One of `models`, or else the model of that name on the main server. The error says what to set.
    pub(crate) fn usable_model(&self, name: &str) -> Result<Resolved, String> {
        const COMMANDS_WORK: &str = "Commands such as /help and /tool work without a model.";
        let (named, file) = (self.config.models.get(name), self.directory.join(LOCAL_FILE));
        let file = file.display();
        let Some(resolved) = self.config.resolve(named.unwrap_or(&NamedModel::plain(name))) else {
            let chat = super::command_line(&self.directory, "chat");
            return Err(format!(
                "no provider is named, so no request is sent. Choose one in the console or with `{chat}`, \
                 or put {{\"provider\": \"deepseek\", \"apiKey\": \"…\"}} or another in {file}, or set \
                 VICKY_API_KEY, VICKY_BASE_URL and VICKY_MODEL. {COMMANDS_WORK}"
            ));
        };
        match resolved.lacks_key_for() {
            None => Ok(resolved),
            Some(vendor) if named.is_some() => Err(format!(
                "the model {name} has no API key; set models.{name}.apiKey or {}",
                vendor.variables.join(" or ")
            )),
            Some(vendor) => Err(format!(
                "no API key is set for {}. Put {{\"apiKey\": \"…\"}} in {file}, or set VICKY_API_KEY. \
                 {COMMANDS_WORK}",
                vendor.name,
            )),
        }
    }
}

/// A `provider` replaces the address and the model of earlier layers, and an address replaces their
/// `provider`, so that no key goes to the server that another file names.
pub(super) fn apply_provider(merged: &mut Value, layers: &Layers) -> Result<(), String> {
    let is_set = |value: &Value| !value.is_null() && value != "";
    let layer_of = |key| layers.0.iter().rposition(|it| it.value.get(key).is_some_and(is_set));
    let Some(fields) = merged.as_object_mut() else { return Ok(()) };
    if layer_of("provider") < layer_of("baseUrl") {
        fields.shift_remove("provider");
    }
    let at_address = fields.get("baseUrl").and_then(Value::as_str).and_then(presets::at);
    let Some(Ok(Provider(preset))) = fields.get("provider").map(Provider::deserialize) else {
        if let Some(model) = at_address.and_then(|preset| preset.model.clone()) {
            fields.entry("model").or_insert(model.into());
        }
        return Ok(());
    };
    if layer_of("baseUrl") < layer_of("provider") {
        fields.insert("baseUrl".to_owned(), preset.base_url.clone().into());
    }
    let fault = |message: String| layers.report(&["provider".to_owned()], message);
    let other = fields.get("baseUrl").and_then(Value::as_str).and_then(presets::at);
    if let Some(other) = other.filter(|other| other.id != preset.id && other.needs_key()) {
        return Err(fault(format!("`baseUrl` is that of {}; remove one of the two", other.name)));
    }
    if layer_of("model") < layer_of("provider") {
        let model =
            preset.model.clone().ok_or_else(|| fault("set `model` beside it".to_owned()))?;
        fields.insert("model".to_owned(), model.into());
    }
    Ok(())
}

pub(super) fn check(config: &Config, layers: &Layers) -> Result<(), String> {
    let main = NamedModel::default();
    let named =
        config.models.iter().map(|(name, it)| (vec!["models".to_owned(), name.clone()], it));
    for (mut path, model) in [(Vec::new(), &main)].into_iter().chain(named) {
        // Keys, headers and the proxy are checked before a server is named, too.
        let resolved = config
            .resolve(model)
            .unwrap_or_else(|| config.resolve_at("http://localhost", model, true));
        if let Err(error) = vicky_core::HttpProvider::new(resolved.http) {
            let is_about = |key: &&str| error.to_string().contains(key.trim_end_matches('s'));
            path.push(
                ["headers", "proxy"].into_iter().find(is_about).unwrap_or("apiKey").to_owned(),
            );
            return Err(layers.report(&path, error));
        }
    }
    let fallback = config.fallback.iter().map(|name| ("fallback", name));
    let mut uses =
        fallback.chain(config.background_model.iter().map(|name| ("backgroundModel", name)));
    match uses.find(|(_, name)| **name != config.model && !config.models.contains_key(*name)) {
        Some((key, name)) => {
            Err(layers.report(&[key.to_owned()], format!("`models` has no `{name}`")))
        }
        None => Ok(()),
    }
}
