//! What the code from `#[tool]` calls. Not part of the public interface.
#![allow(unsafe_code, reason = "linkme names a link section")]

use std::{pin::Pin, sync::Arc};

pub use linkme;
use serde_json::Value;

use super::Closure;
pub use super::{
    parameters::{Parameters, parameter},
    returning::{Failure, PlainValue, Returned, WithBoxedCauses, WithCauses, WithoutCauses},
};
use crate::tool::{Risk, Tool, ToolContext, ToolError, ToolResult, ToolSpec};

/// The constructors of the free `#[tool]` functions, which the linker gathers.
#[linkme::distributed_slice]
pub static ANNOTATED: [fn() -> Arc<dyn Tool>];

/// A tool whose `function` gets a clone of `group` with each call.
pub fn typed_tool<G, F, Fut>(
    spec: ToolSpec,
    assess: Option<BoxedAssess>,
    group: G,
    function: F,
) -> Arc<dyn Tool>
where
    G: Clone + Send + Sync + 'static,
    F: Fn(G, ToolContext, Value) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<ToolResult, ToolError>> + Send + 'static,
{
    let function = move |context, arguments| function(group.clone(), context, arguments);
    Arc::new(Closure { spec, assess, function })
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

/// Runs a function that may block.
pub async fn off_the_workers<T: Send + 'static>(
    function: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    tokio::task::spawn_blocking(function).await.unwrap_or_else(|error| {
        match error.try_into_panic() {
            // The gate treats the panics of all tools alike.
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(cancelled) => Err(ToolError::new(cancelled)),
        }
    })
}
