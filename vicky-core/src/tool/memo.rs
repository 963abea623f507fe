//! What has been worked out from the last list of tools, which seldom differs from the next.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::tool::ToolSpec;

/// It holds on to the specs, so that no others can come to have their addresses.
pub(crate) struct ToolsMemo<T>(Mutex<(Vec<Arc<ToolSpec>>, Option<T>)>);

impl<T> Default for ToolsMemo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> ToolsMemo<T> {
    pub(crate) fn get(&self, tools: &[Arc<ToolSpec>]) -> Option<T> {
        let (known, value) = &*self.0.lock();
        let are_same = known.iter().map(Arc::as_ptr).eq(tools.iter().map(Arc::as_ptr));
        value.clone().filter(|_| are_same)
    }

    /// Gives `value` back.
    pub(crate) fn keep(&self, tools: &[Arc<ToolSpec>], value: T) -> T {
        *self.0.lock() = (tools.to_vec(), Some(value.clone()));
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_holds_only_for_the_very_same_tools() {
        let [old, new, other] = ["a", "a", "b"].map(|name| Arc::new(ToolSpec::new(name, "")));
        let (memo, tools) = (ToolsMemo::default(), [old.clone(), other.clone()]);
        assert_eq!(memo.get(&[]), None);
        memo.keep(&tools, 7);
        assert_eq!(memo.get(&tools), Some(7));
        assert_eq!((memo.get(&[new, other]), memo.get(&[old])), (None, None));
    }
}
