//! Applies a change to the notes and to their indexes.

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::{place, scope_id, terms, vectors};
use crate::store::{Note, NoteChange, NoteId, NoteKind, Terms};

/// Where a note lies, and its length if it is indexed.
struct Row {
    scope: i64,
    position: u32,
    length: Option<u32>,
}

fn find(db: &Connection, id: NoteId) -> Result<Option<Row>> {
    db.prepare_cached("SELECT scope, position, length FROM notes WHERE id = ?1")?
        .query_row([id], |it| {
            Ok(Row { scope: it.get(0)?, position: it.get(1)?, length: it.get(2)? })
        })
        .optional()
}

pub(super) fn apply(db: &Connection, change: NoteChange) -> Result<Option<Vec<Option<NoteId>>>> {
    for id in change.requires {
        if find(db, id)?.is_none() {
            return Ok(None);
        }
    }
    for id in change.remove {
        reindex(db, id, &Terms::default())?;
        db.prepare_cached("DELETE FROM notes WHERE id = ?1")?.execute([id])?;
    }
    for (id, details, terms) in change.rewrite {
        db.prepare_cached("UPDATE notes SET details = ?2 WHERE id = ?1")?
            .execute(params![id, details])?;
        reindex(db, id, &terms)?;
    }
    for id in change.settle {
        db.prepare_cached("UPDATE notes SET pending = 0 WHERE id = ?1")?.execute([id])?;
    }
    for id in change.touch {
        let now = chrono::Utc::now().timestamp_millis();
        db.prepare_cached("UPDATE notes SET fresh_ms = ?2 WHERE id = ?1")?.execute([id, now])?;
    }
    change
        .add
        .iter()
        .map(|(note, terms, gap)| add(db, note, terms, *gap))
        .collect::<Result<_>>()
        .map(Some)
}

fn add(db: &Connection, note: &Note, terms: &Terms, gap: u32) -> Result<Option<NoteId>> {
    const INSERT: &str = "
        INSERT INTO notes (scope, position, kind, key, owner, said_at, fresh_ms, pending, text, details)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    const SAME_KEY: &str = "SELECT 1 FROM notes WHERE scope = ? AND kind = ? AND key = ?";
    let Note { kind, key, owner, said_at, fresh_ms, is_pending, text, details, .. } = note;
    let mut scope = scope_id(db, &note.scope)?;
    if scope == 0 {
        scope = db
            .prepare_cached("INSERT INTO scopes (name) VALUES (?1)")?
            .insert([note.scope.to_string()])?;
    }
    if matches!(kind, NoteKind::Message | NoteKind::File)
        && db.prepare_cached(SAME_KEY)?.exists(params![scope, kind.as_str(), key])?
    {
        return Ok(None);
    }
    let counter = if kind.is_ordered() { "last_ordered" } else { "last_unordered" };
    db.prepare_cached(&format!("UPDATE scopes SET {counter} = {counter} + 1 + ?2 WHERE id = ?1"))?
        .execute([scope, gap.into()])?;
    let position: u32 = db
        .prepare_cached(&format!("SELECT {counter} FROM scopes WHERE id = ?1"))?
        .query_row([scope], |row| row.get(0))?;
    let (kind, owner, said_at) =
        (kind.as_str(), owner.as_ref().map(|it| it.as_str()), said_at.to_rfc3339());
    let id = db.prepare_cached(INSERT)?.insert(params![
        scope, position, kind, key, owner, said_at, fresh_ms, is_pending, text, details
    ])?;
    reindex(db, id, terms).map(|()| Some(id))
}

fn reindex(db: &Connection, id: NoteId, new: &Terms) -> Result<()> {
    let Some(Row { scope, position, length: old }) = find(db, id)? else { return Ok(()) };
    let (place, length) = (place(scope, position), (!new.all.is_empty()).then_some(new.length));
    old.map(|old| terms::remove(db, place, old)).transpose()?;
    length.map(|_| terms::add(db, place, new)).transpose()?;
    vectors::keep_room(db, place, length.is_some())?;
    let more = |of: fn(u32) -> i64| length.map_or(0, of) - old.map_or(0, of);
    db.prepare_cached(
        "UPDATE scopes SET indexed = indexed + ?2, length = length + ?3 WHERE id = ?1",
    )?
    .execute([scope, more(|_| 1), more(i64::from)])?;
    db.prepare_cached("UPDATE notes SET length = ?2 WHERE id = ?1")?
        .execute(params![id, length])
        .map(drop)
}
