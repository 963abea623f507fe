//! Small named values that must outlast a restart.

use std::sync::Arc;

use async_trait::async_trait;

use crate::store::StoreError;

/// Keeps text under keys, in namespaces that do not see each other.
#[async_trait]
pub trait StateStore: Send + Sync + 'static {
    /// The value of a key.
    async fn get(&self, namespace: &str, key: &str) -> Result<Option<String>, StoreError>;

    /// Sets a key to `new`, or with none removes it, but only if it still is `old`.
    /// Says whether it did. This is atomic, also between processes.
    async fn swap(
        &self,
        namespace: &str,
        key: &str,
        old: Option<&str>,
        new: Option<&str>,
    ) -> Result<bool, StoreError>;

    /// The keys that start with `prefix`, with their values, in the order of their bytes.
    async fn list(
        &self,
        namespace: &str,
        prefix: &str,
    ) -> Result<Vec<(String, String)>, StoreError>;

    /// All keys, in the same order.
    async fn keys(&self, namespace: &str) -> Result<Vec<String>, StoreError> {
        Ok(self.list(namespace, "").await?.into_iter().map(|(key, _)| key).collect())
    }

    /// Sets or removes a key, whatever it was.
    async fn put(&self, namespace: &str, key: &str, new: Option<&str>) -> Result<(), StoreError> {
        while !self.swap(namespace, key, self.get(namespace, key).await?.as_deref(), new).await? {}
        Ok(())
    }

    /// Removes the keys that come before `key` in the order of their bytes.
    async fn discard_before(&self, namespace: &str, key: &str) -> Result<(), StoreError> {
        let all = self.list(namespace, "").await?;
        for (old, value) in all.iter().take_while(|(old, _)| old.as_str() < key) {
            self.swap(namespace, old, Some(value), None).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl<T: StateStore + ?Sized> StateStore for Arc<T> {
    async fn get(&self, namespace: &str, key: &str) -> Result<Option<String>, StoreError> {
        (**self).get(namespace, key).await
    }

    async fn swap(
        &self,
        namespace: &str,
        key: &str,
        old: Option<&str>,
        new: Option<&str>,
    ) -> Result<bool, StoreError> {
        (**self).swap(namespace, key, old, new).await
    }

    async fn list(
        &self,
        namespace: &str,
        prefix: &str,
    ) -> Result<Vec<(String, String)>, StoreError> {
        (**self).list(namespace, prefix).await
    }

    async fn keys(&self, namespace: &str) -> Result<Vec<String>, StoreError> {
        (**self).keys(namespace).await
    }

    async fn discard_before(&self, namespace: &str, key: &str) -> Result<(), StoreError> {
        (**self).discard_before(namespace, key).await
    }
}
