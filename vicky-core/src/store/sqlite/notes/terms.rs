//! The FTS5 index. Each term has its scope's id before it, so a look-up reads that scope alone,
//! however many others there are. A row's id holds the note's place and its length, so ranking
//! needs no other table.

use rusqlite::{Connection, OptionalExtension, Result, params};

use crate::store::{Posting, Postings, Terms};

const LENGTH_BITS: u32 = 8;
const LENGTH_MASK: i64 = (1 << LENGTH_BITS) - 1;
/// A length is kept as this many times its square root.
const LENGTH_SCALE: f32 = 4.0;

fn row_id(place: i64, length: u32) -> i64 {
    place << LENGTH_BITS | (((length as f32).sqrt() * LENGTH_SCALE).round() as i64).min(LENGTH_MASK)
}

fn scoped(scope: i64, term: &str) -> String {
    format!("{scope:x}z{term}")
}

pub(super) fn add(db: &Connection, place: i64, terms: &Terms) -> Result<()> {
    let text: String = terms.all.iter().map(|term| scoped(place >> 32, term) + " ").collect();
    db.prepare_cached("INSERT INTO note_terms (rowid, terms) VALUES (?1, ?2)")?
        .execute(params![row_id(place, terms.length), text])
        .map(drop)
}

pub(super) fn remove(db: &Connection, place: i64, length: u32) -> Result<()> {
    db.prepare_cached("DELETE FROM note_terms WHERE rowid = ?1")?
        .execute([row_id(place, length)])
        .map(drop)
}

pub(super) fn look_up(db: &Connection, scope: i64, terms: &[String]) -> Result<Postings> {
    let (notes, length): (i64, i64) = db
        .prepare_cached("SELECT indexed, length FROM scopes WHERE id = ?1")?
        .query_row([scope], |row| row.try_into())
        .optional()?
        .unwrap_or_default();
    let mut select = db.prepare_cached("SELECT doc FROM note_postings WHERE term = ?1")?;
    let of_term = |term: &String| {
        if notes == 0 {
            return Ok(Vec::new());
        }
        let rows = select.query_map([scoped(scope, term)], |row| row.get(0))?;
        let rows = rows.collect::<Result<Vec<i64>>>()?;
        let posting = |repeats: &[i64]| {
            let row = repeats.first()?;
            Some(Posting {
                position: (row >> LENGTH_BITS) as u32,
                count: repeats.len() as u32,
                length: ((row & LENGTH_MASK) as f32 / LENGTH_SCALE).powi(2),
            })
        };
        Ok(rows.chunk_by(PartialEq::eq).filter_map(posting).collect())
    };
    let by_term = terms.iter().map(of_term).collect::<Result<_>>()?;
    Ok(Postings { notes: notes as u64, length: length as u64, by_term })
}
