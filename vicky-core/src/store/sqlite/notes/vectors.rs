//! Vectors, at a byte for each dimension. One scope's lie together and are all scanned, which at
//! the size of a chat is quicker than a filtered search in a graph, and exact.

use rusqlite::{Connection, Result, Row, params};

use super::{COLUMNS, place, read_note, read_scope, scope_id};
use crate::{
    store::{Note, NoteId, Scope},
    text::fingerprint,
};

const LANES: usize = 16;

/// Never 0, which stands for no vector yet.
pub(super) fn model_id(model: &str) -> i64 {
    fingerprint(&[model]) as i64 | 1
}

/// The inverse of its length, and then its dimensions.
fn encode(vector: &[f32]) -> Vec<u8> {
    let largest = vector.iter().fold(f32::MIN_POSITIVE, |most, it| most.max(it.abs()));
    let bytes = Vec::from_iter(vector.iter().map(|it| (it / largest * 127.0).round() as i8 as u8));
    let scale = 1.0 / (dot(&bytes, &bytes) as f32).sqrt().max(1.0);
    [&scale.to_le_bytes(), &bytes[..]].concat()
}

fn dot(a: &[u8], b: &[u8]) -> i32 {
    fn sum(a: &[u8], b: &[u8]) -> i32 {
        a.iter().zip(b).map(|(a, b)| i32::from(*a as i8) * i32::from(*b as i8)).sum()
    }
    // Pieces of a fixed size are vectorised even in a build for size.
    let ((a, rest_of_a), (b, rest_of_b)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    a.iter().zip(b).fold(sum(rest_of_a, rest_of_b), |all, (a, b)| all.wrapping_add(sum(a, b)))
}

fn cosine(a: &[u8], b: &[u8]) -> Option<f32> {
    let ((scale_a, a), (scale_b, b)) = (a.split_first_chunk()?, b.split_first_chunk()?);
    let scale = f32::from_le_bytes(*scale_a) * f32::from_le_bytes(*scale_b);
    (a.len() == b.len()).then(|| dot(a, b) as f32 * scale)
}

/// Each indexed note has a row from the start, so those that lack a vector are found by the index.
pub(super) fn keep_room(db: &Connection, place: i64, is_indexed: bool) -> Result<()> {
    let sql = match is_indexed {
        true => "INSERT OR IGNORE INTO note_vectors (place) VALUES (?1)",
        false => "DELETE FROM note_vectors WHERE place = ?1",
    };
    db.prepare_cached(sql)?.execute([place]).map(drop)
}

pub(super) fn set(db: &Connection, id: NoteId, model: i64, vector: &[f32]) -> Result<()> {
    const SQL: &str = "
        UPDATE note_vectors SET model = ?2, vector = ?3
        WHERE place = (SELECT scope << 32 | position FROM notes WHERE id = ?1)";
    db.prepare_cached(SQL)?.execute(params![id, model, encode(vector)]).map(drop)
}

pub(super) fn lacking(
    db: &Connection,
    scope: Option<&Scope>,
    model: i64,
    limit: u32,
) -> Result<Vec<Note>> {
    let (first, last) = match scope.map(|it| scope_id(db, it)).transpose()? {
        Some(scope) => (place(scope, 0), place(scope, u32::MAX)),
        None => (0, i64::MAX),
    };
    let others = ["<", ">"].map(|side| {
        format!("SELECT place FROM note_vectors INDEXED BY vectors_by_model WHERE model {side} ?1 AND place BETWEEN ?2 AND ?3")
    });
    let sql = format!(
        "SELECT {COLUMNS}, name FROM ({} LIMIT ?4)
         CROSS JOIN notes ON scope = place >> 32 AND position = place & 0xffffffff
         CROSS JOIN scopes ON scopes.id = scope",
        others.join(" UNION ALL ")
    );
    let read = |row: &Row<'_>| read_note(row, read_scope(&row.get::<_, String>("name")?)?);
    db.prepare_cached(&sql)?.query_map(params![model, first, last, limit], read)?.collect()
}

pub(super) fn nearest(
    db: &Connection,
    scope: i64,
    model: i64,
    vector: &[f32],
    limit: usize,
) -> Result<Vec<(u32, f32)>> {
    const SQL: &str =
        "SELECT place, vector FROM note_vectors WHERE place BETWEEN ?1 AND ?2 AND +model = ?3";
    let (mut select, wanted, mut found) = (db.prepare_cached(SQL)?, encode(vector), Vec::new());
    let mut rows = select.query([place(scope, 0), place(scope, u32::MAX), model])?;
    while let Some(row) = rows.next()? {
        let position = row.get::<_, i64>(0)? as u32;
        found.extend(cosine(&wanted, row.get_ref(1)?.as_blob()?).map(|it| (position, it)));
    }
    let order = |a: &(u32, f32), b: &(u32, f32)| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0));
    if found.len() > limit {
        found.select_nth_unstable_by(limit, order);
        found.truncate(limit);
    }
    found.sort_unstable_by(order);
    Ok(found)
}
