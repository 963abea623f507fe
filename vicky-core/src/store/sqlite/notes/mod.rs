//! Notes in SQLite.

mod terms;
mod vectors;
mod writing;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Result, Row, ToSql, types::Type};

use super::{SqliteStore, worker::Access};
use crate::store::{Note, NoteChange, NoteId, NoteQuery, NoteStore, Postings, Scope, StoreError};

const COLUMNS: &str =
    "notes.id, position, kind, key, owner, said_at, fresh_ms, pending, text, details";

/// One number for a scope's id and a position, under which a scope's notes lie together.
fn place(scope: i64, position: u32) -> i64 {
    scope << 32 | i64::from(position)
}

/// No scope has the id 0, so one that was never written to reads as empty.
fn scope_id(db: &Connection, scope: &Scope) -> Result<i64> {
    let mut select = db.prepare_cached("SELECT id FROM scopes WHERE name = ?1")?;
    Ok(select.query_row([scope.to_string()], |row| row.get(0)).optional()?.unwrap_or(0))
}

fn unreadable(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into())
}

fn read_note(row: &Row<'_>, scope: Scope) -> Result<Note> {
    let (kind, said_at): (String, String) = (row.get(2)?, row.get(5)?);
    Ok(Note {
        id: row.get(0)?,
        position: row.get(1)?,
        scope,
        kind: serde_json::from_value(kind.into()).map_err(unreadable)?,
        key: row.get(3)?,
        owner: row.get::<_, Option<String>>(4)?.map(|it| it.as_str().into()),
        said_at: said_at.parse().map_err(unreadable)?,
        fresh_ms: row.get(6)?,
        is_pending: row.get(7)?,
        text: row.get(8)?,
        details: row.get(9)?,
    })
}

fn read_scope(name: &str) -> Result<Scope> {
    Scope::parse(name).ok_or_else(|| unreadable(format!("`{name}` is no scope")))
}

fn select(db: &Connection, scope: &Scope, query: NoteQuery) -> Result<Vec<Note>> {
    let (id, mut notes) = (scope_id(db, scope)?, Vec::new());
    let mut read = |index: &str, condition: &str, values: &[&dyn ToSql]| {
        let sql = format!("SELECT {COLUMNS} FROM notes {index} WHERE scope = ? AND {condition}");
        let mut select = db.prepare_cached(&sql)?;
        let values = [&[&id as &dyn ToSql], values].concat();
        let mut rows = select.query_map(&*values, |row| read_note(row, scope.clone()))?;
        rows.try_for_each(|note| note.map(|note| notes.push(note)))
    };
    match query {
        NoteQuery::Ids(ids) => ids.iter().try_for_each(|id| read("NOT INDEXED", "id = ?", &[id])),
        NoteQuery::Positions(all) => all.iter().try_for_each(|it| read("", "position = ?", &[it])),
        NoteQuery::Key(kind, key) => {
            read("INDEXED BY notes_by_key", "kind = ? AND key = ?", &[&kind.as_str(), &key])
        }
        NoteQuery::Last(kind) => {
            read("INDEXED BY notes_by_kind", "kind = ? ORDER BY id DESC LIMIT 1", &[&kind.as_str()])
        }
        NoteQuery::Page { kind, owner, only_pending, after, limit } => {
            let (index, condition) = match (&owner, only_pending) {
                (Some(_), true) => ("notes_by_owner", "owner = ? AND pending"),
                (Some(_), false) => ("notes_by_owner", "owner = ?"),
                (None, true) => ("notes_pending", "? IS NULL AND pending"),
                (None, false) => ("notes_by_kind", "? IS NULL"),
            };
            read(
                &format!("INDEXED BY {index}"),
                &format!("kind = ? AND {condition} AND id > ? ORDER BY id LIMIT ?"),
                &[&kind.as_str(), &owner.as_ref().map(|it| it.as_str()), &after, &limit],
            )
        }
    }?;
    Ok(notes)
}

#[async_trait]
impl NoteStore for SqliteStore {
    async fn change(&self, change: NoteChange) -> Result<Option<Vec<Option<NoteId>>>, StoreError> {
        self.worker.transaction(|db| writing::apply(db, change)).await
    }

    async fn notes(&self, scope: &Scope, query: NoteQuery) -> Result<Vec<Note>, StoreError> {
        let scope = scope.clone();
        self.worker.run(Access::Read, move |db| select(db, &scope, query)).await
    }

    async fn scopes(&self) -> Result<Vec<(Scope, u64)>, StoreError> {
        const SQL: &str = "
            SELECT name, count FROM scopes
            JOIN (SELECT scope, count(*) AS count FROM notes GROUP BY scope) ON scope = id";
        let read = |row: &Row<'_>| {
            Ok((read_scope(&row.get::<_, String>(0)?)?, row.get::<_, u32>(1)?.into()))
        };
        self.worker
            .run(Access::Read, move |db| db.prepare_cached(SQL)?.query_map([], read)?.collect())
            .await
    }

    async fn postings(&self, scope: &Scope, terms: &[String]) -> Result<Postings, StoreError> {
        let (scope, terms) = (scope.clone(), terms.to_vec());
        self.worker
            .run(Access::Read, move |db| terms::look_up(db, scope_id(db, &scope)?, &terms))
            .await
    }

    async fn unembedded(
        &self,
        scope: Option<&Scope>,
        model: &str,
        limit: u32,
    ) -> Result<Vec<Note>, StoreError> {
        let (scope, model) = (scope.cloned(), vectors::model_id(model));
        self.worker
            .run(Access::Read, move |db| vectors::lacking(db, scope.as_ref(), model, limit))
            .await
    }

    async fn embed(&self, model: &str, vectors: Vec<(NoteId, Vec<f32>)>) -> Result<(), StoreError> {
        let model = vectors::model_id(model);
        self.worker
            .transaction(move |db| {
                vectors.iter().try_for_each(|(id, vector)| vectors::set(db, *id, model, vector))
            })
            .await
    }

    async fn nearest(
        &self,
        scope: &Scope,
        model: &str,
        vector: &[f32],
        limit: usize,
    ) -> Result<Vec<(u32, f32)>, StoreError> {
        let (scope, model, vector) = (scope.clone(), vectors::model_id(model), vector.to_vec());
        let scan = move |db: &Connection| {
            vectors::nearest(db, scope_id(db, &scope)?, model, &vector, limit)
        };
        self.worker.run(Access::Read, scan).await
    }

    async fn clear_vectors(&self) -> Result<(), StoreError> {
        const SQL: &str = "UPDATE note_vectors SET model = 0, vector = x''";
        self.worker.run(Access::Write, |db| db.execute_batch(SQL)).await
    }
}
