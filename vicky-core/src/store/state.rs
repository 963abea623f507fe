//! Small named values that must outlast a restart.

use std::sync::Arc;

use async_trait::async_trait;

use crate::store::StoreError;

/// Which entries [`StateStore::page`] gives.
#[derive(Debug, Clone, Copy)]
pub struct StatePage<'a> {
    /// What their keys start with.
    pub prefix: &'a str,
    /// The last key of the page before.
    pub after: Option<&'a str>,
    /// The page has at most this many entries.
    pub max_entries: usize,
    /// The page ends with the entry at which its values reach this size.
    pub max_bytes: usize,
}

impl StatePage<'_> {
    /// A function that is given the size of each value in turn, and says whether the page takes it.
    pub(crate) fn room(&self) -> impl FnMut(usize) -> bool + use<> {
        let (mut entries, mut bytes) = (self.max_entries, self.max_bytes);
        move |size| {
            let has_room = entries > 0 && bytes > 0;
            (entries, bytes) = (entries.saturating_sub(1), bytes.saturating_sub(size));
            has_room
        }
    }
}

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

    /// The start of [`StateStore::list`], from the first key that comes after `page.after`.
    async fn page(
        &self,
        namespace: &str,
        page: StatePage<'_>,
    ) -> Result<Vec<(String, String)>, StoreError> {
        let all = self.list(namespace, page.prefix).await?.into_iter();
        let later = all.filter(|(key, _)| page.after.is_none_or(|after| key.as_str() > after));
        let mut has_room = page.room();
        Ok(later.take_while(|(_, value)| has_room(value.len())).collect())
    }

    /// How many keys a namespace has, and how many bytes they and their values take.
    async fn size(&self, namespace: &str) -> Result<(usize, usize), StoreError> {
        let all = self.list(namespace, "").await?;
        Ok((all.len(), all.iter().map(|(key, value)| key.len() + value.len()).sum()))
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

    async fn page(
        &self,
        namespace: &str,
        page: StatePage<'_>,
    ) -> Result<Vec<(String, String)>, StoreError> {
        (**self).page(namespace, page).await
    }

    async fn size(&self, namespace: &str) -> Result<(usize, usize), StoreError> {
        (**self).size(namespace).await
    }

    async fn discard_before(&self, namespace: &str, key: &str) -> Result<(), StoreError> {
        (**self).discard_before(namespace, key).await
    }
}
