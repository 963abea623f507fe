//! Functions of the embedding program, which scripts call as `vicky.host.NAME(…)`.

use std::{fmt, panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::{Map, Value};
use vicky_core::{ToolContext, ToolError, ToolSpec, fit_to_schema};

type Body =
    dyn Fn(ToolContext, Value) -> BoxFuture<'static, Result<Value, ToolError>> + Send + Sync;

/// A typed function for scripts. [`host_function`](macro@crate::host_function) makes one.
#[derive(Clone)]
pub struct HostFunction {
    spec: Arc<ToolSpec>,
    /// It is none if the type of its result has no schema.
    result_schema: Option<Value>,
    body: Arc<Body>,
}

impl HostFunction {
    /// Its name, its description, and its parameters in their order.
    pub fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    pub(crate) fn result_schema(&self) -> Option<&Value> {
        self.result_schema.as_ref()
    }

    pub(crate) async fn call(
        self,
        caller: ToolContext,
        given: Vec<Value>,
    ) -> Result<Value, String> {
        let name = &self.spec.name;
        let arguments =
            self.name_arguments(given).map_err(|fault| format!("vicky.host.{name}: {fault}"))?;
        match AssertUnwindSafe((self.body)(caller, arguments)).catch_unwind().await {
            Ok(outcome) => outcome.map_err(|error| error.to_string()),
            Err(_) => {
                tracing::error!("the host function `{name}` panicked");
                Err(format!("vicky.host.{name} crashed with an internal error"))
            }
        }
    }

    /// Pairs a script's arguments with the parameters, and checks them as a tool's are checked.
    fn name_arguments(&self, given: Vec<Value>) -> Result<Value, String> {
        let schema = &self.spec.parameters;
        let parameters = Vec::from_iter(schema["properties"].as_object().into_iter().flatten());
        if given.iter().skip(parameters.len()).any(|extra| !extra.is_null()) {
            let names = Vec::from_iter(parameters.iter().map(|(name, _)| name.as_str()));
            return Err(format!("too many arguments; it takes ({})", names.join(", ")));
        }
        let pairs = parameters.into_iter().map(|(name, _)| name.clone()).zip(given);
        fit_to_schema(schema, Value::Object(Map::from_iter(pairs)))
    }
}

impl fmt::Debug for HostFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HostFunction").field(&self.spec.name).finish()
    }
}

/// What the code from `#[host_function]` calls. Not part of the public interface.
pub mod macro_support {
    use std::marker::PhantomData;

    use serde::Serialize;
    pub use vicky_core;
    use vicky_core::schemars::{JsonSchema, generate::SchemaSettings};

    use super::{Arc, FutureExt, HostFunction, ToolContext, ToolError, ToolSpec, Value};

    /// A function whose `body` gets the arguments by name.
    pub fn typed_function<Fut>(
        spec: ToolSpec,
        result_schema: Option<Value>,
        body: impl Fn(ToolContext, Value) -> Fut + Send + Sync + 'static,
    ) -> HostFunction
    where
        Fut: Future<Output = Result<Value, ToolError>> + Send + 'static,
    {
        let body = Arc::new(move |caller, arguments| body(caller, arguments).boxed());
        HostFunction { spec: Arc::new(spec), result_schema, body }
    }

    /// The type that a function returns. Method lookup tries its inherent methods before those of
    /// [`PlainType`], so the type need not be a `Result`, and need not have a schema.
    #[derive(Debug)]
    pub struct ResultType<T>(pub PhantomData<T>);

    impl<T, E> ResultType<Result<T, E>> {
        /// The type that a script gets.
        pub fn on_success(self) -> ResultType<T> {
            ResultType(PhantomData)
        }
    }

    impl<T: JsonSchema> ResultType<T> {
        /// The schema of the JSON that a `T` is written as.
        pub fn schema(&self) -> Option<Value> {
            let settings = SchemaSettings::default().for_serialize();
            let settings = settings.with(|settings| settings.inline_subschemas = true);
            Some(settings.into_generator().into_root_schema_for::<T>().to_value())
        }
    }

    /// See [`ResultType`].
    pub trait PlainType: Sized {
        /// Gives the type itself.
        fn on_success(self) -> Self {
            self
        }

        /// Gives none.
        fn schema(&self) -> Option<Value> {
            None
        }
    }

    impl<T> PlainType for ResultType<T> {}

    /// Converts a function's value.
    pub fn to_json(value: impl Serialize) -> Result<Value, ToolError> {
        serde_json::to_value(value).map_err(ToolError::new)
    }
}
