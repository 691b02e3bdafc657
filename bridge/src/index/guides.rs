//! Says which segments of the `lookups` table may hold a term, so that a look-up need not probe them all.
//!
//! The table is cut into segments, so that random terms are inserted where the cache reaches. A guide covers a run of
//! full segments, and is cut into buckets by a term's first bits. A bucket has an entry for each of its terms: the
//! term's last 24 bits, and its segment within the run. So it never misses one, and rarely names one in vain.
//!
//! Entries are never removed. Users' terms must be, so they get none.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::db::{List, Setting, Sql, params};
use crate::entities::EntityNumber;
use crate::error::Result;
use crate::log::{self, Seq};

/// The scope in `lookups` of the terms that get no entries.
pub const UNGUIDED_SCOPE: i64 = 2;
/// A segment is 2^14 events' worth of entities.
const SEGMENT_BITS: u32 = 14;
/// A bucket then has about 300 entries.
const BUCKET_BITS_PER_SEGMENT: u32 = 8;
const BUCKETS_PER_STEP: i64 = 16;
const MOST_STEPS: u64 = 32;
/// The widest first.
const LEVELS: [Level; 2] = [
    Level { run_bits: 8, built: Setting("wide_guide_buckets") },
    Level { run_bits: 4, built: Setting("narrow_guide_buckets") },
];

/// The guides whose runs have one length. Their buckets are numbered from 0, run after run, and built in that order.
#[derive(Clone, Copy)]
struct Level {
    /// A run has 2 to the power of this many segments.
    run_bits: u32,
    /// How many buckets are built.
    built: Setting,
}

type Entries = Vec<u32>;

/// Where to look for terms, as the index stood when this was read.
pub struct Segments {
    /// The runs of each level that have a whole guide, and that no wider one covers.
    guided: Vec<(Level, Range<i64>)>,
    /// The segments after those.
    pub unguided: Range<i64>,
}

pub fn segment_of(entity: EntityNumber) -> i64 {
    entity.0 >> SEGMENT_BITS
}

impl Segments {
    pub fn read(sql: &mut Sql) -> Result<Self> {
        let progress = List(LEVELS.map(|level| level.built.expression()).into_iter());
        let (head, wide, narrow): (Seq, i64, i64) =
            sql.one(&format!("SELECT {}, {progress}", log::head_expression()), vec![])?;
        let (mut guided, mut covered) = (Vec::new(), 0);
        for (level, built) in LEVELS.into_iter().zip([wide, narrow]) {
            let runs = covered >> level.run_bits..built >> level.bucket_bits();
            covered = covered.max(runs.end << level.run_bits);
            guided.push((level, runs));
        }
        Ok(Self { guided, unguided: covered..covered.max(head.0 >> SEGMENT_BITS) + 1 })
    }

    /// The guided segments that may hold any of `terms`, each with that term.
    pub fn leads(&self, sql: &mut Sql, terms: &BTreeSet<i64>) -> Result<BTreeSet<(i64, i64)>> {
        let runs = self.guided.iter().flat_map(|(level, runs)| runs.clone().map(|run| (*level, run)));
        let wanted =
            Vec::from_iter(runs.flat_map(|(level, run)| terms.iter().map(move |term| (level, run, *term))));
        let buckets =
            read(sql, wanted.iter().map(|(level, run, term)| level.key(level.bucket(*run, *term))))?;
        let mut leads = BTreeSet::new();
        for (level, run, term) in wanted {
            let (segments, mark) = (level.segments(run), level.entry(0, term));
            match buckets.get(&level.key(level.bucket(run, term))) {
                Some(entries) => {
                    let matching = entries.iter().filter(|entry| *entry & !0xff == mark);
                    leads.extend(matching.map(|entry| (segments.start + i64::from(entry & 0xff), term)));
                }
                // Only damage leads here.
                None => leads.extend(segments.map(|segment| (segment, term))),
            }
        }
        Ok(leads)
    }
}

/// Takes the segment and term of each row that is added to `lookups`. An old entity's is in a segment that has a guide.
pub fn note(sql: &mut Sql, mut added: Vec<(i64, i64)>) -> Result<()> {
    for level in LEVELS {
        let (built, mut additions) = (level.built.get(sql)?, BTreeMap::<i64, Entries>::new());
        for &(segment, term) in &added {
            let bucket = level.bucket(segment >> level.run_bits, term);
            if bucket < built {
                additions.entry(level.key(bucket)).or_default().push(level.entry(segment, term));
            }
        }
        let mut buckets = read(sql, additions.keys().copied())?;
        buckets
            .iter_mut()
            .for_each(|(key, entries)| entries.extend(additions.remove(key).unwrap_or_default()));
        write(sql, &buckets)?;
        // Under a whole guide, the narrower ones are no longer read.
        added.retain(|(segment, _)| segment >> level.run_bits >= built >> level.bucket_bits());
    }
    Ok(())
}

/// Builds a few buckets of any run that is full, now that the index has come `events` further, to `indexed`.
pub fn keep_pace(sql: &mut Sql, indexed: Seq, events: u64) -> Result<()> {
    // Each level needs a step for every 1,024 events.
    for _ in 0..(4 + events / 256).min(MOST_STEPS) {
        let Some((level, first)) = next_bucket(sql, indexed)? else { break };
        build_step(sql, level, first)?;
    }
    Ok(())
}

fn build_step(sql: &mut Sql, level: Level, first: i64) -> Result<()> {
    let (run, end) = (first >> level.bucket_bits(), first + BUCKETS_PER_STEP);
    let statement = format!(
        "SELECT segment, term FROM lookups
         WHERE segment = $1 AND term >= $2 AND term <= $3 AND scope <> {UNGUIDED_SCOPE}"
    );
    let (lowest, highest) = (level.lowest_term(first), level.lowest_term(end).wrapping_sub(1));
    let mut buckets = BTreeMap::from_iter((first..end).map(|bucket| (level.key(bucket), Entries::new())));
    for (segment, term) in
        sql.gather(&statement, level.segments(run).map(|segment| params![segment, lowest, highest]))?
    {
        buckets.entry(level.key(level.bucket(run, term))).or_default().push(level.entry(segment, term));
    }
    write(sql, &buckets)?;
    if end >> level.bucket_bits() > run {
        tracing::info!(segments = ?level.segments(run), "built a guide to the look-ups");
    }
    level.built.set(sql, end)
}

/// Has every guide built again. Until it is, its segments are probed.
pub fn start_over(sql: &mut Sql) -> Result<()> {
    LEVELS.iter().try_for_each(|level| level.built.set(sql, 0))
}

/// The narrowest first, since those are whole soonest.
fn next_bucket(sql: &mut Sql, indexed: Seq) -> Result<Option<(Level, i64)>> {
    for level in LEVELS.into_iter().rev() {
        let built = level.built.get(sql)?;
        if level.segments(built >> level.bucket_bits()).end <= indexed.0 >> SEGMENT_BITS {
            return Ok(Some((level, built)));
        }
    }
    Ok(None)
}

/// A bucket that fails its checksum is left out.
fn read(sql: &mut Sql, keys: impl Iterator<Item = i64>) -> Result<BTreeMap<i64, Entries>> {
    let statement = "SELECT bucket, entries, checksum FROM lookup_guides WHERE bucket IN (KEYS)";
    let rows: Vec<(i64, Vec<u8>, i64)> = sql.select_among(statement, keys)?;
    let whole =
        rows.into_iter().filter(|(_, bytes, checksum)| i64::from(crc32fast::hash(bytes)) == *checksum);
    Ok(whole
        .map(|(key, bytes, _)| (key, bytes.as_chunks().0.iter().copied().map(u32::from_be_bytes).collect()))
        .collect())
}

fn write(sql: &mut Sql, buckets: &BTreeMap<i64, Entries>) -> Result<()> {
    sql.execute_in_bulk(
        "INSERT INTO lookup_guides (bucket, checksum, entries) VALUES ROWS
         ON CONFLICT (bucket) DO UPDATE SET checksum = excluded.checksum, entries = excluded.entries",
        buckets.iter().map(|(key, entries)| {
            let bytes = Vec::from_iter(entries.iter().flat_map(|entry| entry.to_be_bytes()));
            params![*key, crc32fast::hash(&bytes), bytes]
        }),
    )
}

impl Level {
    fn bucket_bits(self) -> u32 {
        self.run_bits + BUCKET_BITS_PER_SEGMENT
    }

    fn segments(self, run: i64) -> Range<i64> {
        run << self.run_bits..(run + 1) << self.run_bits
    }

    /// Within a run, buckets are in the order of their terms.
    fn bucket(self, run: i64, term: i64) -> i64 {
        let within_run = (term ^ i64::MIN).cast_unsigned() >> (64 - self.bucket_bits());
        run << self.bucket_bits() | within_run.cast_signed()
    }

    fn lowest_term(self, bucket: i64) -> i64 {
        (bucket << (64 - self.bucket_bits())) ^ i64::MIN
    }

    /// The key of a bucket's row.
    fn key(self, bucket: i64) -> i64 {
        i64::from(self.run_bits) << 56 | bucket
    }

    fn entry(self, segment: i64, term: i64) -> u32 {
        (term as u32) << 8 | (segment % (1 << self.run_bits)) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store_format;

    /// One wide run, two narrow ones and three segments more.
    const SEGMENTS: i64 = 256 + 2 * 16 + 3;

    fn insert(sql: &mut Sql, rows: &[(i64, i64)], scope: i64) {
        let statement = "INSERT INTO lookups (segment, term, scope, entity) VALUES ROWS";
        sql.execute_in_bulk(
            statement,
            rows.iter().map(|(segment, term)| params![*segment, *term, scope, 1_i64]),
        )
        .unwrap();
    }

    #[tokio::test]
    async fn both_levels_lead_to_just_the_segments_that_have_a_term() {
        let folder = tempfile::tempdir().unwrap();
        let location = crate::db::Location::Sqlite(folder.path().join("events.db"));
        let (store, _) = store_format::open(&location).await.unwrap();
        let check = |sql: &mut Sql| {
            let mut random = fastrand::Rng::with_seed(1);
            let mut terms = vec![i64::MIN, -1, 0, i64::MAX];
            terms.extend((0..300).map(|_| random.i64(..)));
            let mut rows = || Vec::from_iter(terms.iter().map(|term| (random.i64(0..SEGMENTS - 3), *term)));
            let (early, late, of_users) = (rows(), rows(), rows());
            insert(sql, &early, 1);
            insert(sql, &of_users, UNGUIDED_SCOPE);
            let head = Seq((SEGMENTS << SEGMENT_BITS) - 1);
            Setting("expired_through").set(sql, head.0)?;
            assert_eq!(Segments::read(sql)?.unguided, 0..SEGMENTS);

            while next_bucket(sql, head)?.is_some() {
                keep_pace(sql, head, 1)?;
            }
            note(sql, late.clone())?;
            let segments = Segments::read(sql)?;
            assert_eq!(Vec::from_iter(segments.guided.iter().map(|(_, runs)| runs.clone())), [0..1, 16..18]);
            assert_eq!(segments.unguided, SEGMENTS - 3..SEGMENTS);
            let leads = segments.leads(sql, &terms.into_iter().collect())?;
            assert_eq!(leads, early.into_iter().chain(late).collect());

            sql.execute("UPDATE lookup_guides SET checksum = checksum + 1", vec![])?;
            assert_eq!(segments.leads(sql, &[7].into())?.len() as i64, SEGMENTS - 3);
            Ok(())
        };
        store.write(check).await.unwrap();
    }
}
