//! What the code from `#[tool]` calls. Not part of the public interface.
#![allow(unsafe_code, reason = "linkme names a link section")]

use std::{fmt::Display, pin::Pin, sync::Arc};

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
pub use {linkme, schemars, serde};

use super::Closure;
use crate::tool::{IntoToolResult, Risk, Tool, ToolContext, ToolError, ToolResult, ToolSpec};

/// The constructors of the free `#[tool]` functions, which the linker gathers.
#[linkme::distributed_slice]
pub static ANNOTATED: [fn() -> Arc<dyn Tool>];

/// A tool whose schema and deserializer both come from `A`, so that they cannot disagree.
pub fn typed_tool<S, A, F, Fut>(
    spec: ToolSpec,
    assess: Option<BoxedAssess>,
    state: S,
    function: F,
) -> Arc<dyn Tool>
where
    S: Clone + Send + Sync + 'static,
    A: DeserializeOwned + JsonSchema,
    F: Fn(S, ToolContext, A) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<ToolResult, ToolError>> + Send + 'static,
{
    let function = move |context, arguments| {
        let started = serde_path_to_error::deserialize(arguments)
            .map(|arguments| function(state.clone(), context, arguments))
            .map_err(|error| {
                ToolError::new(format!("invalid arguments: `{}`: {}", error.path(), error.inner()))
            });
        async move { started?.await }
    };
    Arc::new(Closure { spec: spec.with_parameters(schema_of::<A>()), assess, function })
}

/// A function that the option `assess` may name.
#[diagnostic::on_unimplemented(
    message = "this function cannot assess a call",
    label = "its signature does not fit",
    note = "write `async fn(&ToolSpec, &ToolContext, &mut Value) -> Result<Risk, ToolError>`"
)]
pub trait Assess<'a>: Send + Sync {
    /// Calls the function.
    fn assess(
        &self,
        spec: &'a ToolSpec,
        context: &'a ToolContext,
        arguments: &'a mut Value,
    ) -> Pin<Box<dyn Future<Output = Result<Risk, ToolError>> + Send + 'a>>;
}

#[diagnostic::do_not_recommend]
impl<'a, F, Fut> Assess<'a> for F
where
    F: Fn(&'a ToolSpec, &'a ToolContext, &'a mut Value) -> Fut + Send + Sync,
    Fut: Future<Output = Result<Risk, ToolError>> + Send + 'a,
{
    fn assess(
        &self,
        spec: &'a ToolSpec,
        context: &'a ToolContext,
        arguments: &'a mut Value,
    ) -> Pin<Box<dyn Future<Output = Result<Risk, ToolError>> + Send + 'a>> {
        Box::pin(self(spec, context, arguments))
    }
}

/// The value of the option `assess`, with its type erased.
pub type BoxedAssess = Box<dyn for<'a> Assess<'a>>;

fn schema_of<A: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    let settings = settings.with_transform(RecursiveTransform(drop_rust_details));
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    schema.remove("title");
    schema.ensure_object().entry("properties").or_insert(json!({}));
    schema.to_value()
}

/// Formats such as `uint32` cost tokens, and some providers refuse them.
fn drop_rust_details(schema: &mut Schema) {
    let format = schema.get("format").and_then(Value::as_str).unwrap_or_default();
    if ["int", "uint", "float", "double"].iter().any(|number| format.starts_with(number)) {
        schema.remove("format");
    }
}

/// Runs a function that may block.
pub async fn off_the_workers(
    function: impl FnOnce() -> Result<ToolResult, ToolError> + Send + 'static,
) -> Result<ToolResult, ToolError> {
    tokio::task::spawn_blocking(function).await.unwrap_or_else(|error| {
        match error.try_into_panic() {
            // The gate treats the panics of all tools alike.
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(cancelled) => Err(ToolError::new(cancelled)),
        }
    })
}

/// A function's return value. `Result` is itself `Serialize`, so one trait cannot tell it from a
/// plain value; method lookup can, because it tries the inherent `settle` before [`SettlePlain`].
#[derive(Debug)]
pub struct Returned<T>(pub T);

impl<T, E> Returned<Result<T, E>> {
    /// Converts a `Result`.
    pub fn settle(self) -> Result<ToolResult, ToolError>
    where
        T: IntoToolResult,
        E: Display,
    {
        self.0.map_err(ToolError::new)?.into_tool_result()
    }
}

/// See [`Returned`].
pub trait SettlePlain<T> {
    /// Converts anything but a `Result`.
    fn settle(self) -> Result<ToolResult, ToolError>
    where
        T: IntoToolResult;
}

impl<T> SettlePlain<T> for Returned<T> {
    fn settle(self) -> Result<ToolResult, ToolError>
    where
        T: IntoToolResult,
    {
        self.0.into_tool_result()
    }
}
