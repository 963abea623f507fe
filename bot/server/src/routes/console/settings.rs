//! The settings, the personas, and the choice of a model.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    error::ApiError,
    host::{Change, ModelServer, Persona, PersonaChange, SettingsView},
    route::{Call, Nothing, Reply, Route},
};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /api/console/schema", "Describe the settings", schema),
        Route::new("GET /api/console/settings", "Show the settings, without their secrets", read),
        Route::new(
            "POST /api/console/settings",
            "Check changes, and write them to the files",
            change,
        ),
        Route::new("GET /api/console/personas", "List the personas, with their texts", personas),
        Route::new("POST /api/console/personas", "Write or delete one", change_persona),
        Route::new("POST /api/console/model/list", "Ask a server for its models", list_models),
        Route::new("POST /api/console/model/test", "Send a model the request of a turn", try_model),
        Route::new("POST /api/console/model", "Make a model the main one", use_model),
    ]
}

/// Goes on if the browser hangs up, so that no change is left half made.
pub(super) async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Reply<T>> + Send + 'static,
) -> Reply<T> {
    tokio::spawn(work)
        .await
        .map_err(|error| ApiError::unavailable("the change has failed", error))?
}

async fn schema(call: Call, _: Nothing) -> Reply<Value> {
    Ok(call.host.settings.schema(call.language()?))
}

async fn read(call: Call, _: Nothing) -> Reply<SettingsView> {
    call.host.settings.read().await
}

#[derive(Deserialize, JsonSchema)]
struct Changes {
    changes: Vec<Change>,
}

async fn change(call: Call, Changes { changes }: Changes) -> Reply<SettingsView> {
    let (host, language) = (Arc::clone(&call.host), call.language()?);
    to_the_end(async move { host.settings.change(changes, language).await }).await?;
    call.host.settings.read().await
}

#[derive(Serialize, JsonSchema)]
struct Personas {
    personas: Vec<Persona>,
}

async fn personas(call: Call, _: Nothing) -> Reply<Personas> {
    Ok(Personas { personas: call.host.settings.personas().await? })
}

async fn change_persona(call: Call, change: PersonaChange) -> Reply<Personas> {
    let (host, language) = (Arc::clone(&call.host), call.language()?);
    to_the_end(async move { host.settings.change_persona(change, language).await }).await?;
    personas(call, Nothing {}).await
}

#[derive(Serialize, JsonSchema)]
struct OfferedModels {
    models: Vec<String>,
}

async fn list_models(call: Call, server: ModelServer) -> Reply<OfferedModels> {
    Ok(OfferedModels { models: call.host.settings.list_models(server).await? })
}

#[derive(Deserialize, JsonSchema)]
struct ChosenModel {
    #[serde(flatten)]
    server: ModelServer,
    model: String,
}

#[derive(Serialize, JsonSchema)]
struct ModelTrial {
    /// A line for each setting that the server has refused.
    notices: Vec<String>,
}

async fn try_model(call: Call, ChosenModel { server, model }: ChosenModel) -> Reply<ModelTrial> {
    Ok(ModelTrial { notices: call.host.settings.try_model(server, model.trim()).await? })
}

#[derive(Deserialize, JsonSchema)]
struct NewModel {
    #[serde(flatten)]
    chosen: ChosenModel,
    /// The settings' `values` as they were read. If those of the model have changed since, nothing is saved.
    seen: Value,
}

async fn use_model(call: Call, NewModel { chosen, seen }: NewModel) -> Reply<SettingsView> {
    let (host, language, ChosenModel { server, model }) =
        (Arc::clone(&call.host), call.language()?, chosen);
    to_the_end(async move { host.settings.use_model(server, model.trim(), &seen, language).await })
        .await?;
    call.host.settings.read().await
}
