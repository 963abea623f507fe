//! Tools and commands: one trait and one registry for both.

mod arguments;
mod context;
pub mod macro_support;
mod memo;
mod parameters;
mod registry;
mod result;
mod returning;
mod schema;
mod spec;
mod state;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

pub(crate) use self::memo::ToolsMemo;
pub(crate) use self::schema::schema_of;
pub use arguments::fit_to_schema;
pub use context::{FromContext, ToolContext};
pub(crate) use registry::Registered;
pub use registry::{Owner, Registry, RegistryError};
pub use result::{CallError, IntoToolResult, ToolError, ToolResult};
pub use spec::{Egress, ToolKind, ToolSpec};
pub use state::{State, States};

/// Something that the model, or for a command a person, can call.
#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// Describes the tool. It is read once, at registration.
    fn spec(&self) -> &ToolSpec;

    /// Says how risky this one call is. It must have no effects. It may complete `arguments`,
    /// which are then what is shown, approved and run. By default it goes by the spec.
    async fn assess(
        &self,
        _context: &ToolContext,
        _arguments: &mut Value,
    ) -> Result<Risk, ToolError> {
        Ok(self.spec().risk())
    }

    /// The fields that a request for approval shows in place of `arguments`, for a call whose
    /// arguments the chat should not read. The tool must show them to the speaker in another way.
    /// Such a request says all there is to say, so it ends the model's turn.
    fn summary_for_approval(&self, _arguments: &Value) -> Option<Value> {
        None
    }

    /// Runs the tool. The caller is allowed to, and `arguments` fit the schema.
    ///
    /// The future is dropped on a timeout or an abort. A panic becomes an error for the model.
    async fn call(&self, context: ToolContext, arguments: Value) -> Result<ToolResult, ToolError>;
}

/// How risky a call is.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Risk {
    /// It runs, unless it [could carry data out](Egress).
    Safe,
    /// The [`ApprovalPolicy`](crate::ApprovalPolicy) decides.
    Risky,
    /// Unless the policy refuses it, the speaker is always asked, and is shown this text too.
    Confirm(String),
}

/// A tool that is ready to be registered, such as what `#[tool]` makes of a function.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tool",
    label = "for `#[tool] fn open`, write `open_tool()` here",
    note = "put your own `impl Tool` into an `Arc`, and give a `#[tool_group]` to `group`"
)]
pub trait IntoTool {
    /// Gives the tool.
    fn into_tool(self) -> Arc<dyn Tool>;
}

#[diagnostic::do_not_recommend]
impl IntoTool for Arc<dyn Tool> {
    fn into_tool(self) -> Arc<dyn Tool> {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T: Tool> IntoTool for Arc<T> {
    fn into_tool(self) -> Arc<dyn Tool> {
        self
    }
}

/// Tools that share state. [`tool_group`](macro@crate::tool_group) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a group of tools",
    label = "put `#[tool_group]` on the impl block that has its `#[tool]` methods"
)]
pub trait ToolGroup: Send + Sync + 'static {
    /// The tools, each holding on to `self`.
    fn tools(self: Arc<Self>) -> Vec<Arc<dyn Tool>>;
}

/// With this, a program can keep a handle on a group that it has given to an agent.
#[diagnostic::do_not_recommend]
impl<T: ToolGroup + ?Sized> ToolGroup for Arc<T> {
    fn tools(self: Arc<Self>) -> Vec<Arc<dyn Tool>> {
        T::tools(Arc::clone(&*self))
    }
}

/// Makes a tool or a command of a closure.
///
/// ```
/// use vicky_core::{ToolResult, ToolSpec, tool_fn};
///
/// let echo = tool_fn(ToolSpec::command("echo", "Say it back"), |_, arguments| async move {
///     Ok(ToolResult::new(arguments["text"].as_str().unwrap_or_default()))
/// });
/// ```
pub fn tool_fn<F, Fut>(spec: ToolSpec, function: F) -> Arc<dyn Tool>
where
    F: Fn(ToolContext, Value) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<ToolResult, ToolError>> + Send + 'static,
{
    Arc::new(Closure { spec, assess: None, function })
}

struct Closure<F> {
    spec: ToolSpec,
    assess: Option<macro_support::BoxedAssess>,
    function: F,
}

#[async_trait]
impl<F, Fut> Tool for Closure<F>
where
    F: Fn(ToolContext, Value) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<ToolResult, ToolError>> + Send + 'static,
{
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn assess(
        &self,
        context: &ToolContext,
        arguments: &mut Value,
    ) -> Result<Risk, ToolError> {
        match &self.assess {
            Some(function) => function.assess(&self.spec, context, arguments).await,
            None => Ok(self.spec.risk()),
        }
    }

    async fn call(&self, context: ToolContext, arguments: Value) -> Result<ToolResult, ToolError> {
        (self.function)(context, arguments).await
    }
}

/// Every free `#[tool]` function that is linked into the program, sorted by name.
///
/// Rust links a library only if the program names it. For a library of tools that you use in no
/// other way, write `use my_tools as _;` in the program, or its tools are missing here.
pub fn annotated_tools() -> Vec<Arc<dyn Tool>> {
    let mut tools: Vec<_> = macro_support::ANNOTATED.iter().map(|make| make()).collect();
    tools.sort_by(|a, b| a.spec().name.cmp(&b.spec().name));
    tools
}

/// Those of [`annotated_tools`] that say `#[tool(group = "…")]` with this name.
pub fn annotated_group(name: &str) -> Vec<Arc<dyn Tool>> {
    let mut tools = annotated_tools();
    tools.retain(|tool| tool.spec().group.as_deref() == Some(name));
    tools
}
