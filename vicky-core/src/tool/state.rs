//! Values that a program shares with its tools, which ask for them by type.

use std::{
    any::{Any, TypeId, type_name},
    collections::HashMap,
    fmt,
    ops::Deref,
    sync::Arc,
};

/// A tool's parameter that gets the value of type `T` which the agent was
/// [given](crate::AgentBuilder::with_state). The model never sees it.
///
/// Calls run at the same time, so keep what changes behind a lock.
///
/// ```
/// use vicky_core::{Agent, State, testing::ScriptedModel, tool};
///
/// struct Shop {
///     opens_at: u8,
/// }
///
/// /// Say when the shop opens.
/// #[tool]
/// async fn opening_hour(shop: State<Shop>) -> u8 {
///     shop.opens_at
/// }
///
/// let builder = || Agent::builder(ScriptedModel::default()).tool(opening_hour_tool());
/// assert!(builder().build().is_err(), "a missing value is found before any call");
/// builder().with_state(Shop { opens_at: 9 }).build()?;
/// # Ok::<(), vicky_core::RegistryError>(())
/// ```
#[derive(Debug)]
pub struct State<T>(pub Arc<T>);

impl<T> State<T> {
    /// Wraps a value, so that a test can call a tool's function directly.
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// One value for each type. Clones share the values.
#[derive(Clone, Default)]
pub struct States(HashMap<TypeId, Arc<dyn Any + Send + Sync>>);

impl States {
    /// Adds a value, in place of any other of its type.
    pub fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.insert(TypeId::of::<T>(), Arc::new(value));
    }

    /// The value that was inserted as a `T` or as an `Arc<T>`.
    pub fn get<T: Send + Sync + 'static>(&self) -> Option<State<T>> {
        let shared = || self.0.get(&TypeId::of::<Arc<T>>())?.downcast_ref::<Arc<T>>().cloned();
        let owned = self.0.get(&TypeId::of::<T>()).cloned();
        owned.and_then(|value| value.downcast().ok()).or_else(shared).map(State)
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(crate) fn has(&self, wanted: &StateType) -> bool {
        wanted.ids.iter().any(|id| self.0.contains_key(id))
    }
}

impl fmt::Debug for States {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("States").finish_non_exhaustive()
    }
}

/// The type of a value that a tool cannot run without.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct StateType {
    pub(crate) name: &'static str,
    /// The types under which [`States::get`] finds it.
    ids: [TypeId; 2],
}

impl StateType {
    pub(crate) fn of<T: 'static>() -> Self {
        Self { name: type_name::<T>(), ids: [TypeId::of::<T>(), TypeId::of::<Arc<T>>()] }
    }
}
