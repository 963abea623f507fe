//! Which version of each script is live. All that the agent sees of scripts changes here.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use parking_lot::{Mutex, RwLock};
use serde_json::{Map, Value};
use tokio::sync::Notify;
use vicky_core::{Mode, Owner, Registry, RegistryError};

use super::{
    Version,
    calls::Door,
    hooks::Hook,
    manifest::Manifest,
    manifest::{Callee, Offer},
    tools,
};
use crate::{
    Permissions, ScriptError, ScriptErrorKind, ScriptInfo, ScriptSettings, Source, api::HookEvent,
    pattern::Filter,
};

type Slots = BTreeMap<String, Slot>;

pub(crate) struct Board {
    registry: Registry,
    slots: Mutex<Slots>,
    /// A bit for each event that has a hook. Every message asks.
    hooked: AtomicU32,
    /// The patterns of all live scripts, which every message is matched against.
    hearers: RwLock<Vec<(Arc<Filter>, Hook)>>,
    pub(super) changed: Notify,
}

#[derive(Default)]
struct Slot {
    /// The newest attempt, whatever became of it.
    latest: Option<Arc<Version>>,
    is_loading: bool,
    /// The scripts that `latest` needs.
    depends_on: Vec<String>,
    /// The script that stood in its way, or that it missed.
    blocked_by: Option<Owner>,
    live: Option<Live>,
    error: Option<ScriptError>,
}

struct Live {
    door: Door,
    offers: Vec<Offer>,
    permissions: Permissions,
    settings: Map<String, Value>,
    is_isolated: bool,
}

impl Slot {
    fn is_live(&self, version: &Arc<Version>) -> bool {
        self.live.as_ref().is_some_and(|live| Arc::ptr_eq(&live.door.version, version))
    }

    fn is_latest(&self, version: &Arc<Version>) -> bool {
        self.latest.as_ref().is_some_and(|latest| Arc::ptr_eq(latest, version))
    }

    fn set_latest(&mut self, version: Option<Arc<Version>>) {
        if let Some(earlier) =
            std::mem::replace(&mut self.latest, version).filter(|it| !self.is_live(it))
        {
            earlier.retired.cancel();
        }
        (self.is_loading, self.depends_on, self.blocked_by) = (false, Vec::new(), None);
    }

    fn offers(&self) -> impl Iterator<Item = &Offer> {
        self.live.iter().flat_map(|live| &live.offers)
    }

    fn modes(&self) -> impl Iterator<Item = &Mode> {
        self.offers()
            .filter_map(|offer| if let Offer::Mode(mode) = offer { Some(mode) } else { None })
    }
}

fn owner(script: &str) -> Owner {
    Owner::new(&format!("the script {script}"))
}

impl Board {
    pub(crate) fn new(registry: Registry) -> Self {
        Self {
            registry,
            slots: Mutex::default(),
            hooked: AtomicU32::new(0),
            hearers: RwLock::default(),
            changed: Notify::new(),
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Slots) -> T) -> T {
        let mut slots = self.slots.lock();
        let outcome = change(&mut slots);
        let bit =
            |offer: &Offer| if let Offer::Hook(event, _) = offer { 1 << *event as u32 } else { 0 };
        self.hooked.store(
            slots.values().flat_map(Slot::offers).fold(0, |bits, offer| bits | bit(offer)),
            Ordering::Relaxed,
        );
        let hearers = live_offers(&slots).filter_map(|(live, offer)| match offer {
            Offer::Hears(position, filter, _) => Some((
                Arc::clone(filter),
                Hook { door: live.door.clone(), callee: Callee::Hears(*position) },
            )),
            _ => None,
        });
        *self.hearers.write() = hearers.collect();
        self.changed.notify_waiters();
        outcome
    }

    pub(super) fn begin(&self, version: &Arc<Version>) {
        self.change(|slots| {
            let slot = slots.entry(version.source.name().to_owned()).or_default();
            slot.set_latest(Some(Arc::clone(version)));
            slot.is_loading = true;
        });
    }

    /// Whether all that `version` needs is live. False means that some are still loading.
    pub(super) fn has_dependencies(
        &self,
        version: &Arc<Version>,
        needed: &[String],
    ) -> Result<bool, ScriptError> {
        let (name, mut slots) = (version.source.name(), self.slots.lock());
        let Some(slot) =
            slots.get_mut(name).filter(|slot| slot.is_latest(version) && slot.is_loading)
        else {
            return Ok(true);
        };
        slot.depends_on = needed.to_vec();
        let mut trail = vec![name];
        let is_absent = |script: &&String| {
            slots.get(*script).is_none_or(|slot| slot.live.is_none() && !slot.is_loading)
        };
        let (blocker, fault) = if find_cycle(&slots, &mut trail, &mut Vec::new()) {
            (
                owner(trail.get(1).unwrap_or(&name)),
                format!("dependsOn has a cycle: {} -> {name}", trail.join(" -> ")),
            )
        } else if let Some(absent) = needed.iter().find(is_absent) {
            (owner(absent), format!("it depends on the script {absent}, which is not loaded"))
        } else {
            return Ok(needed
                .iter()
                .all(|script| slots.get(script).is_some_and(|slot| slot.live.is_some())));
        };
        slots.entry(name.to_owned()).and_modify(|slot| slot.blocked_by = Some(blocker));
        Err(version.error(ScriptErrorKind::Refused, fault))
    }

    /// Makes a version live with these offers, in one step, and retires the one before it.
    pub(super) fn publish(
        &self,
        door: Door,
        manifest: &Manifest,
        is_isolated: bool,
    ) -> Result<(), ScriptError> {
        let version = Arc::clone(&door.version);
        let (offers, permissions) = (manifest.offers.clone(), manifest.permissions.clone());
        let name = version.source.name();
        self.change(|slots| {
            let taken_mode = taken_mode(slots, name, &offers);
            let slot = slots
                .get_mut(name)
                .filter(|_| !version.retired.is_cancelled())
                .ok_or_else(|| version.gone())?;
            let takes_over = !slot.is_live(&version);
            let registered = match taken_mode {
                Some((mode, holder)) => {
                    Err((format!("the mode `{mode}` is already defined by {holder}"), Some(holder)))
                }
                None => self.registry.replace(&owner(name), tools::of(manifest, &door)).map_err(
                    |error| match &error {
                        RegistryError::Collision { owner, .. } => {
                            (error.to_string(), Some(owner.clone()))
                        }
                        _ => (error.to_string(), None),
                    },
                ),
            };
            if let Err((fault, holder)) = registered {
                slot.blocked_by = holder.filter(|_| takes_over);
                return Err(version.error(ScriptErrorKind::Refused, fault));
            }
            let old = slot.live.replace(Live {
                door,
                offers,
                permissions,
                settings: manifest.settings.clone(),
                is_isolated,
            });
            if takes_over {
                old.inspect(|old| old.door.version.retired.cancel());
                slot.error = None;
            }
            Ok(())
        })
    }

    /// Records how a load ended, and says whether some version is live.
    pub(super) fn load_ended(&self, version: &Arc<Version>, error: Option<&ScriptError>) -> bool {
        let name = version.source.name();
        self.change(|slots| {
            let Some(slot) = slots.get_mut(name).filter(|slot| slot.is_latest(version)) else {
                return false;
            };
            slot.is_loading = false;
            let is_live = slot.live.is_some();
            match error {
                // A trial that fails leaves no trace.
                Some(_) if version.is_trial && !is_live && slot.error.is_none() => {
                    drop(slots.remove(name))
                }
                Some(_) if version.is_trial => {
                    slot.set_latest(slot.live.as_ref().map(|live| Arc::clone(&live.door.version)))
                }
                Some(error) => slot.error = Some(error.clone()),
                None => {}
            }
            is_live
        })
    }

    /// Like [`Board::load_ended`], for a file that could not even be read.
    pub(crate) fn read_failed(&self, name: &str, error: &ScriptError) -> bool {
        self.change(|slots| {
            let slot = slots.entry(name.to_owned()).or_default();
            slot.set_latest(None);
            slot.error = Some(error.clone());
            slot.live.is_some()
        })
    }

    /// Takes a live version away, and keeps the reason.
    pub(super) fn switch_off(&self, version: &Arc<Version>, reason: ScriptError) {
        let name = version.source.name();
        self.change(|slots| {
            if let Some(slot) = slots.get_mut(name).filter(|slot| slot.is_live(version)) {
                (slot.live, slot.error) = (None, Some(reason));
                self.registry.unregister_owner(&owner(name));
            }
        });
        version.retired.cancel();
    }

    /// Forgets a script, and gives the version that was live.
    pub(crate) fn remove(&self, name: &str) -> Option<Arc<Version>> {
        self.change(|slots| {
            let mut slot = slots.remove(name)?;
            self.registry.unregister_owner(&owner(name));
            slot.set_latest(None);
            slot.live.map(|live| live.door.version).inspect(|version| version.retired.cancel())
        })
    }

    pub(crate) fn clear(&self) {
        let names: Vec<_> = self.slots.lock().keys().cloned().collect();
        names.iter().for_each(|name| drop(self.remove(name)));
    }

    /// Waits until no script is loading.
    pub(crate) async fn settled(&self) {
        loop {
            let changed = self.changed.notified();
            if !self.slots.lock().values().any(|slot| slot.is_loading) {
                return;
            }
            changed.await;
        }
    }

    pub(super) fn take_blocked_by(&self, script: &str) -> Vec<Arc<Source>> {
        let (mut slots, blocker) = (self.slots.lock(), owner(script));
        let freed = slots.iter_mut().filter(|(name, _)| *name != script).filter_map(|(_, slot)| {
            slot.blocked_by.take_if(|it| *it == blocker)?;
            Some(Arc::clone(&slot.latest.as_ref().filter(|it| !it.is_trial)?.source))
        });
        freed.collect()
    }

    /// Each live script that holds a name which a script before it in the alphabet wants.
    pub(crate) fn usurpers(&self) -> Vec<Arc<Source>> {
        let slots = self.slots.lock();
        let blocks_earlier = |name: &String| {
            slots.range::<String, _>(..name).any(|(_, it)| it.blocked_by == Some(owner(name)))
        };
        let live = slots.iter().filter_map(|(name, slot)| Some((name, slot.live.as_ref()?)));
        live.filter(|(name, _)| blocks_earlier(name))
            .map(|(_, live)| Arc::clone(&live.door.version.source))
            .collect()
    }

    pub(super) fn has_hooks(&self, event: HookEvent) -> bool {
        self.hooked.load(Ordering::Relaxed) & (1 << event as u32) != 0
    }

    pub(super) fn hooks(&self, wanted: HookEvent) -> Vec<Hook> {
        let slots = self.slots.lock();
        let hooks = live_offers(&slots).filter_map(|(live, offer)| match offer {
            Offer::Hook(event, position) if *event == wanted => {
                Some(Hook { door: live.door.clone(), callee: Callee::Hook(*event, *position) })
            }
            _ => None,
        });
        hooks.collect()
    }

    /// Those whose patterns may match `text`.
    pub(super) fn hearers(&self, text: &str) -> Vec<Hook> {
        let hearers = self.hearers.read();
        hearers
            .iter()
            .filter(|(filter, _)| filter.passes(text) != Some(false))
            .map(|(_, hook)| hook.clone())
            .collect()
    }

    /// The versions that run.
    pub(super) fn live_versions(&self) -> Vec<Arc<Version>> {
        self.slots
            .lock()
            .values()
            .flat_map(|slot| &slot.live)
            .map(|live| Arc::clone(&live.door.version))
            .collect()
    }

    /// The script that has a route, with the secret that it has chosen, if it has.
    pub(crate) fn route(&self, script: &str, route: &str) -> Option<(Door, Option<String>)> {
        let slots = self.slots.lock();
        let live = slots.get(script)?.live.as_ref()?;
        live.offers.iter().find_map(|offer| match offer {
            Offer::Route(name, secret) if **name == *route => {
                Some((live.door.clone(), secret.clone()))
            }
            _ => None,
        })
    }

    /// Each live script that has jobs, with their names.
    pub(super) fn jobs(&self) -> Vec<(Door, Vec<Arc<str>>)> {
        let name = |offer: &Offer| {
            if let Offer::Job(name) = offer { Some(Arc::clone(name)) } else { None }
        };
        let slots = self.slots.lock();
        let all = slots
            .values()
            .flat_map(|slot| &slot.live)
            .map(|live| (live, Vec::from_iter(live.offers.iter().filter_map(name))));
        all.filter(|(_, names)| !names.is_empty())
            .map(|(live, names)| (live.door.clone(), names))
            .collect()
    }

    pub(crate) fn mode(&self, name: &str) -> Option<Mode> {
        self.slots
            .lock()
            .values()
            .flat_map(Slot::modes)
            .find(|mode| mode.name.eq_ignore_ascii_case(name.trim()))
            .cloned()
    }

    #[cfg(feature = "manage")]
    pub(crate) fn is_running(&self, source: &Source) -> bool {
        self.slots
            .lock()
            .get(source.name())
            .and_then(|slot| slot.live.as_ref())
            .is_some_and(|it| *it.door.version.source == *source)
    }

    pub(crate) fn is_newest(&self, source: &Source) -> bool {
        self.slots
            .lock()
            .get(source.name())
            .and_then(|slot| slot.latest.as_ref())
            .is_some_and(|it| *it.source == *source)
    }

    /// Whether the newest version of a script has loaded with other stored data than this.
    #[cfg(feature = "manage")]
    pub(crate) fn has_other_storage(&self, script: &str, storage: &super::StorageId) -> bool {
        let slots = self.slots.lock();
        let latest = slots.get(script).and_then(|slot| slot.latest.as_ref());
        latest.and_then(|version| version.storage.get()).is_some_and(|own| own != storage)
    }

    /// The newest source of each script, with the settings that it was given.
    pub(crate) fn sources(&self) -> Vec<(Arc<Source>, ScriptSettings)> {
        let slots = self.slots.lock();
        let newest = slots.values().filter_map(|slot| {
            let live = slot.live.as_ref().map(|live| &live.door.version);
            slot.latest.as_ref().filter(|latest| !(latest.is_trial && slot.is_loading)).or(live)
        });
        newest.map(|version| (Arc::clone(&version.source), version.settings.clone())).collect()
    }

    pub(crate) fn list(&self) -> Vec<ScriptInfo> {
        let info = |(name, slot): (&String, &Slot)| ScriptInfo {
            name: name.clone(),
            is_live: slot.live.is_some(),
            is_isolated: slot.live.as_ref().is_some_and(|live| live.is_isolated),
            offers: slot.offers().map(ToString::to_string).collect(),
            permissions: slot.live.as_ref().map(|it| it.permissions.clone()).unwrap_or_default(),
            settings: slot.live.as_ref().map(|it| it.settings.clone()).unwrap_or_default(),
            error: slot.error.clone(),
            last_failure: slot
                .live
                .as_ref()
                .and_then(|live| live.door.version.last_failure.lock().clone()),
        };
        self.slots.lock().iter().map(info).collect()
    }
}

fn live_offers(slots: &Slots) -> impl Iterator<Item = (&Live, &Offer)> {
    slots
        .values()
        .flat_map(|slot| &slot.live)
        .flat_map(|live| live.offers.iter().map(move |it| (live, it)))
}

/// Extends `trail` along `depends_on` until it comes back to its start, if it can.
fn find_cycle<'a>(slots: &'a Slots, trail: &mut Vec<&'a str>, seen: &mut Vec<&'a str>) -> bool {
    for next in
        trail.last().and_then(|last| slots.get(*last)).into_iter().flat_map(|slot| &slot.depends_on)
    {
        if trail.first() == Some(&next.as_str()) {
            return true;
        }
        if !seen.contains(&next.as_str()) {
            seen.push(next);
            trail.push(next);
            if find_cycle(slots, trail, seen) {
                return true;
            }
            trail.pop();
        }
    }
    false
}

fn taken_mode(slots: &Slots, script: &str, offers: &[Offer]) -> Option<(String, Owner)> {
    offers.iter().find_map(|offer| {
        let Offer::Mode(Mode { name, .. }) = offer else { return None };
        let mut others = slots.iter().filter(|(other, _)| *other != script);
        let holder =
            others.find(|(_, slot)| slot.modes().any(|mode| mode.name.eq_ignore_ascii_case(name)));
        let holder = holder
            .map(|(other, _)| owner(other))
            .or(Mode::built_in(name).map(|_| Owner::new("the agent itself")));
        Some((name.clone(), holder?))
    })
}
