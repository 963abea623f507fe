//! [`NoteStore`]. Ranking is the caller's, so postings are plain rows. Vectors are scanned scope by
//! scope, which at the size of a chat is exact and quick.

use serde_json::{Value, json};
use tokio_postgres::Row;
use vicky_core::{
    StoreError, async_trait,
    notes::{Note, NoteChange, NoteId, NoteQuery, NoteStore, Posting, Postings, Scope, Terms},
    text::fingerprint,
};

use crate::{
    database::{Parameters, Postgres, column, optional_text, text},
    text::{escape, escape_all},
};

const COLUMNS: &str =
    "notes.id, position, kind, key, owner, said_at, fresh_ms, pending, text, details, name";
const SCOPE: &str = "(SELECT id FROM scopes WHERE name = $1)";
/// One statement, so that the counts fit the lists.
const POSTINGS: &str = "
    SELECT indexed, scopes.length, positions, counts, lengths
    FROM scopes LEFT JOIN unnest($2::text[]) WITH ORDINALITY AS wanted (word, number) ON true, LATERAL (
        SELECT array_agg(position) AS positions, array_agg(count) AS counts, array_agg(length) AS lengths
        FROM postings WHERE scope = scopes.id AND term = word
    ) AS found WHERE name = $1 ORDER BY number";
const EMBED: &str = "
    UPDATE notes SET model = $1, vector = nullif(new.vector, '[]')::vector
    FROM unnest($2::bigint[], $3::text[]) AS new (id, vector) WHERE notes.id = new.id AND length IS NOT NULL";

/// The same as SQLite's, so that vectors outlast a move. Never 0, which stands for none.
fn model_id(model: &str) -> i64 {
    fingerprint(&[model]) as i64 | 1
}

fn name_of(scope: &Scope) -> String {
    escape(&scope.to_string()).into_owned()
}

fn scope_in(row: &Row, index: usize) -> Result<Scope, StoreError> {
    Scope::parse(&text(row, index)?).ok_or_else(|| StoreError::backend("a scope is unreadable"))
}

fn note(row: &Row) -> Result<Note, StoreError> {
    let kind = serde_json::from_value(text(row, 2)?.into()).map_err(StoreError::backend)?;
    let mut note = Note::new(scope_in(row, 10)?, kind, text(row, 8)?);
    (note.id, note.position) = (column(row, 0)?, column::<i64>(row, 1)? as u32);
    (note.key, note.owner) = (text(row, 3)?, optional_text(row, 4)?.map(Into::into));
    note.said_at = text(row, 5)?.parse().map_err(StoreError::backend)?;
    (note.fresh_ms, note.is_pending, note.details) =
        (column(row, 6)?, column(row, 7)?, text(row, 9)?);
    Ok(note)
}

fn terms(terms: &Terms) -> Value {
    json!({ "all": terms.all, "length": terms.length })
}

fn literal(vector: &[f32]) -> String {
    json!(Vec::from_iter(vector.iter().map(|it| if it.is_finite() { *it } else { 0.0 })))
        .to_string()
}

impl Postgres {
    async fn select(
        &self,
        rest: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Note>, StoreError> {
        let sql = format!("SELECT {COLUMNS} FROM notes JOIN scopes ON scopes.id = scope {rest}");
        self.query(&sql, parameters).await?.iter().map(note).collect()
    }
}

#[async_trait]
impl NoteStore for Postgres {
    async fn change(&self, change: NoteChange) -> Result<Option<Vec<Option<NoteId>>>, StoreError> {
        let rewritten = change
            .rewrite
            .iter()
            .map(|(id, details, it)| json!({ "id": id, "details": details, "terms": terms(it) }));
        let added = change.add.iter().map(|(note, it, gap)| {
            json!({
                "scope": note.scope.to_string(), "kind": note.kind, "ordered": note.kind.is_ordered(), "key": note.key,
                "owner": note.owner, "said_at": note.said_at.to_rfc3339(), "fresh_ms": note.fresh_ms,
                "pending": note.is_pending, "text": note.text, "details": note.details, "terms": terms(it), "gap": gap,
            })
        });
        let mut lists: [Value; 2] = [rewritten.collect(), added.collect()];
        lists.iter_mut().for_each(escape_all);
        let (NoteChange { requires, remove, settle, touch, .. }, [rewritten, added]) =
            (&change, &lists);
        self.optional(
            "SELECT change_notes($1, $2, $3, $4, $5, $6)",
            &[requires, remove, settle, touch, rewritten, added],
        )
        .await
    }

    async fn notes(&self, scope: &Scope, query: NoteQuery) -> Result<Vec<Note>, StoreError> {
        let (name, within) = (name_of(scope), format!("WHERE scope = {SCOPE}"));
        let listed = |field| {
            format!(
                "JOIN unnest($2::bigint[]) WITH ORDINALITY AS it (wanted, number) ON {field} = wanted {within} ORDER BY number"
            )
        };
        match query {
            NoteQuery::Ids(ids) => self.select(&listed("notes.id"), &[&name, &ids]).await,
            NoteQuery::Positions(all) => {
                self.select(
                    &listed("position"),
                    &[&name, &Vec::from_iter(all.into_iter().map(i64::from))],
                )
                .await
            }
            NoteQuery::Key(kind, key) => {
                let rest = format!(
                    "{within} AND kind = $2 AND hashtext(key) = hashtext($3) AND key = $3 ORDER BY notes.id"
                );
                self.select(&rest, &[&name, &kind.as_str(), &escape(&key)]).await
            }
            NoteQuery::Last(kind) => {
                self.select(
                    &format!("{within} AND kind = $2 ORDER BY notes.id DESC LIMIT 1"),
                    &[&name, &kind.as_str()],
                )
                .await
            }
            NoteQuery::Page { kind, owner, only_pending, after, limit } => {
                let whose = if owner.is_some() {
                    "hashtext(owner) = hashtext($3) AND owner = $3"
                } else {
                    "$3::text IS NULL"
                };
                let pending = if only_pending { "AND pending" } else { "" };
                let rest = format!(
                    "{within} AND kind = $2 AND {whose} {pending} AND notes.id > $4 ORDER BY notes.id LIMIT $5"
                );
                let owner = owner.as_ref().map(|it| escape(it.as_str()));
                self.select(&rest, &[&name, &kind.as_str(), &owner, &after, &i64::from(limit)])
                    .await
            }
        }
    }

    async fn scopes(&self) -> Result<Vec<(Scope, u64)>, StoreError> {
        const SQL: &str = "
            SELECT name, count FROM scopes
            JOIN (SELECT scope, count(*) FROM notes GROUP BY scope) AS counts ON scope = id ORDER BY id";
        let rows = self.query(SQL, &[]).await?;
        rows.iter().map(|it| Ok((scope_in(it, 0)?, column::<i64>(it, 1)?.unsigned_abs()))).collect()
    }

    async fn postings(&self, scope: &Scope, terms: &[String]) -> Result<Postings, StoreError> {
        let (rows, mut found) =
            (self.query(POSTINGS, &[&name_of(scope), &terms]).await?, Postings::default());
        for row in &rows {
            [found.notes, found.length] = [column(row, 0)?, column(row, 1)?].map(i64::unsigned_abs);
            let positions = column::<Option<Vec<i64>>>(row, 2)?.into_iter().flatten();
            let [counts, lengths] = [column(row, 3)?, column(row, 4)?]
                .map(|it: Option<Vec<i32>>| it.into_iter().flatten());
            let mut list = Vec::from_iter(positions.zip(counts.zip(lengths)).map(
                |(position, (count, length))| Posting {
                    position: position as u32,
                    count: count.unsigned_abs(),
                    length: length as f32,
                },
            ));
            list.sort_unstable_by_key(|it| it.position);
            found.by_term.push(list);
        }
        found.by_term.resize(terms.len(), Vec::new());
        Ok(found)
    }

    async fn unembedded(
        &self,
        scope: Option<&Scope>,
        model: &str,
        limit: u32,
    ) -> Result<Vec<Note>, StoreError> {
        let within = if scope.is_some() {
            format!("scope = {SCOPE}")
        } else {
            "$1::text IS NULL".to_owned()
        };
        let others = ["<", ">"].map(|side| {
            format!("(SELECT id FROM notes WHERE length IS NOT NULL AND model {side} $2 AND {within} ORDER BY model LIMIT $3)")
        });
        let rest = format!("WHERE notes.id = ANY(ARRAY({} LIMIT $3))", others.join(" UNION ALL "));
        self.select(&rest, &[&scope.map(name_of), &model_id(model), &i64::from(limit)]).await
    }

    async fn embed(&self, model: &str, vectors: Vec<(NoteId, Vec<f32>)>) -> Result<(), StoreError> {
        let (ids, vectors): (Vec<_>, Vec<_>) =
            vectors.iter().map(|(id, vector)| (*id, literal(vector))).unzip();
        self.execute(EMBED, &[&model_id(model), &ids, &vectors]).await
    }

    async fn nearest(
        &self,
        scope: &Scope,
        model: &str,
        vector: &[f32],
        limit: usize,
    ) -> Result<Vec<(u32, f32)>, StoreError> {
        if vector.is_empty() {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT position, coalesce(nullif(1 - (vector <=> (SELECT $3::text::vector)), 'NaN'), 0) AS cosine FROM notes
            WHERE scope = {SCOPE} AND model = $2 AND length IS NOT NULL AND vector_dims(vector) = $4
            ORDER BY cosine DESC, position DESC LIMIT $5"
        );
        let (dimensions, limit) = (vector.len() as i32, i64::try_from(limit).unwrap_or(i64::MAX));
        let rows = self
            .query(
                &sql,
                &[&name_of(scope), &model_id(model), &literal(vector), &dimensions, &limit],
            )
            .await?;
        rows.iter()
            .map(|it| Ok((column::<i64>(it, 0)? as u32, column::<f64>(it, 1)? as f32)))
            .collect()
    }

    async fn clear_vectors(&self) -> Result<(), StoreError> {
        const SOME: &str = "
            UPDATE notes SET model = 0, vector = NULL
            WHERE id IN (SELECT id FROM notes WHERE model <> 0 AND id > $1 ORDER BY id LIMIT 5000) RETURNING id";
        let mut after = Some(0_i64);
        while let Some(last) = after {
            after =
                self.query(SOME, &[&last]).await?.iter().filter_map(|it| column(it, 0).ok()).max();
        }
        Ok(())
    }
}
