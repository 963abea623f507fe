//! What admins have changed from a chat. It lies over the files, which stay the operator's.

use std::collections::BTreeMap;

use serde_json::Value;
use vicky_core::{StateStore, StoreError};

use super::{Config, Group, GroupId, TELEGRAM_PREFIX, split_text_id};

/// Keys are paths such as `toolStates.dice` or `groups.300.wake.words`, and values are JSON.
const NAMESPACE: &str = "settings";
/// With a user's id after it, this is the key of someone whom `/pair` has made an admin.
const ADMINS: &str = "admins.";

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Overrides(BTreeMap<String, Value>);

fn unescaped(group: &str) -> String {
    group.replace("%2E", ".").replace("%25", "%")
}

impl Overrides {
    pub(crate) async fn read(store: &dyn StateStore) -> Result<Self, StoreError> {
        let rows = store.list(NAMESPACE, "").await?.into_iter();
        Ok(Self(
            rows.filter_map(|(key, it)| Some((key, serde_json::from_str(&it).ok()?))).collect(),
        ))
    }

    pub(crate) async fn write(
        store: &dyn StateStore,
        key: &str,
        value: Option<&Value>,
    ) -> Result<(), StoreError> {
        store.put(NAMESPACE, key, value.map(Value::to_string).as_deref()).await
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.iter()
    }

    pub(crate) fn admin_key(user: &str) -> String {
        format!("{ADMINS}{user}")
    }

    /// What the keys of a group's settings start with. A dot in the id is escaped, so that no
    /// group's keys can be read as another's.
    pub(crate) fn group_prefix(id: &str) -> String {
        format!("groups.{}.", id.replace('%', "%25").replace('.', "%2E"))
    }

    /// Each setting with the keys that lead to it in the files, and with its own key.
    pub(crate) fn paths(&self) -> impl Iterator<Item = (Vec<String>, &String, &Value)> {
        self.0.iter().filter_map(|(key, value)| {
            let path = match key.split_once('.')? {
                (map @ ("toolStates" | "skillStates"), name) => {
                    vec![map.to_owned(), name.to_owned()]
                }
                ("groups", rest) => {
                    let (id, rest) = rest.split_once('.')?;
                    let keys = rest.splitn(2, '.').map(str::to_owned);
                    ["groups".to_owned(), unescaped(id)].into_iter().chain(keys).collect()
                }
                _ => return None,
            };
            Some((path, key, value))
        })
    }

    pub(crate) fn admins(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(|key| key.strip_prefix(ADMINS))
    }

    pub(crate) fn lay_over(&self, config: &mut Config) {
        for admin in self.admins() {
            if let Some((platform, id)) = split_text_id(admin) {
                for (name, [admins, ..]) in config.lists_of_text_ids() {
                    admins.extend((name == platform).then(|| id.to_owned()));
                }
                continue;
            }
            match (admin.starts_with(TELEGRAM_PREFIX), &mut config.telegram, &mut config.one_bot) {
                (true, Some(telegram), _) => {
                    telegram.admin_list.extend(admin.to_owned().try_into())
                }
                (false, _, Some(qq)) => qq.admin_list.extend(admin.to_owned().try_into()),
                _ => {}
            }
        }
        for (key, value) in &self.0 {
            match key.split_once('.') {
                Some(("toolStates", tool)) => {
                    config.tool_states.extend(value.as_bool().map(|on| (tool.to_owned(), on)))
                }
                Some(("skillStates", skill)) => {
                    config.skill_states.extend(value.as_bool().map(|on| (skill.to_owned(), on)))
                }
                Some(("groups", rest))
                    if let Some((id, key)) = rest.split_once('.')
                        && let Ok(id) = GroupId::try_from(unescaped(id)) =>
                {
                    let group = config.groups.entry(id).or_default();
                    *group = group.with(key, value).unwrap_or_else(|_| group.clone());
                }
                _ => {}
            }
        }
    }
}

impl Group {
    /// Each key that is set, written as `/group` takes it.
    pub(crate) fn differences(&self) -> Vec<(String, Value)> {
        let Ok(Value::Object(fields)) = serde_json::to_value(self) else { return Vec::new() };
        let flat = fields.into_iter().flat_map(|(key, value)| match value {
            Value::Object(fields) => {
                fields.into_iter().map(|(inner, it)| (format!("{key}.{inner}"), it)).collect()
            }
            value => vec![(key, value)],
        });
        flat.filter(|(_, value)| !value.is_null()).collect()
    }

    /// The error is none if there is no such key, and otherwise says what is wrong with the value.
    pub(crate) fn with(&self, key: &str, value: &Value) -> Result<Self, Option<String>> {
        let mut group = serde_json::to_value(self).unwrap_or_default();
        let place = match key.split_once('.') {
            Some((
                map @ ("tools" | "scripts" | "pausedScripts" | "skills" | "knowledge"),
                name,
            )) => group
                .get_mut(map)
                .and_then(Value::as_object_mut)
                .map(|it| it.entry(name).or_insert(Value::Null)),
            Some((section, key)) => group.get_mut(section).and_then(|it| it.get_mut(key)),
            None => group.get_mut(key).filter(|it| !it.is_object()),
        };
        place.ok_or(None)?.clone_from(value);
        serde_json::from_value(group).map_err(|error| Some(super::plain_words(&error)))
    }
}
