//! Puts the reports of a run's shards back together.

use super::Report;
use crate::{Error, Shard};
use std::collections::BTreeMap;

/// A list of missing shards stops after this many.
const MOST_NAMED: usize = 20;

impl Report {
    /// The report that one whole run would have given, from the reports of all its shards, each
    /// with the name that errors call it by.
    ///
    /// Reports that were not sharded merge too, if no test is in two of them.
    pub fn merge(parts: Vec<(String, Report)>) -> Result<Report, Error> {
        let Some((first_name, first)) = parts.first() else {
            return Err(Error::invalid("there is no report to merge"));
        };
        for (name, part) in &parts {
            let traits = first.traits().into_iter().zip(part.traits());
            for ((what, ours), (_, theirs)) in traits {
                if ours != theirs {
                    return Err(Error::invalid(format_args!(
                        "cannot merge mixed {what}: {first_name} has {ours}, but {name} has {theirs}"
                    )));
                }
            }
        }
        check_shards(&parts)?;
        check_disjoint(&parts)?;
        let parts = parts.into_iter().map(|(_, part)| part);
        let mut whole = parts.reduce(Report::joined).expect("there is a first part");
        whole.shard = None;
        whole.sort();
        Ok(whole)
    }

    /// What all parts of one run have in common.
    fn traits(&self) -> [(&'static str, String); 6] {
        let depth = if self.thorough { "" } else { "no " };
        let sharding = self.shard.map_or_else(
            || "no shard".to_owned(),
            |shard| format!("one of {} shards", shard.count),
        );
        let filter = self.shard.map(|_| &self.filter);
        [
            ("libraries or versions", self.library.to_string()),
            ("gradvet versions", format!("gradvet {}", self.gradvet)),
            ("seeds", format!("seed {}", self.seed)),
            ("depths", format!("{depth}--thorough")),
            ("shard counts", sharding),
            ("filters", serde_json::json!(filter).to_string()),
        ]
    }

    fn joined(mut self, other: Self) -> Self {
        if self.filter != other.filter {
            self.filter = Default::default();
        }
        self.partial |= other.partial;
        self.rounds = self.rounds.min(other.rounds);
        self.results.extend(other.results);
        self.skipped.extend(other.skipped);
        self.stale.extend(other.stale);
        self.cut_short_by = self.cut_short_by.or(other.cut_short_by);
        self.decompositions.absorb(other.decompositions);
        for (verdict, count) in other.programs {
            *self.programs.entry(verdict).or_default() += count;
        }
        self
    }
}

fn check_shards(parts: &[(String, Report)]) -> Result<(), Error> {
    let mut seen = BTreeMap::new();
    for (name, part) in parts {
        let Some(shard) = part.shard else { continue };
        if let Some(earlier) = seen.insert(shard, name) {
            return Err(Error::invalid(format_args!(
                "shard {shard} is repeated: in {earlier} and in {name}"
            )));
        }
    }
    let count = seen.keys().next().map_or(0, |shard| shard.count);
    let missing: Vec<String> = (1..=count)
        .map(|index| Shard { index, count })
        .filter(|shard| !seen.contains_key(shard))
        .take(MOST_NAMED)
        .map(String::from)
        .collect();
    let list = missing.join(", ");
    match count as usize - seen.len() {
        0 => Ok(()),
        1 => Err(Error::invalid(format_args!("shard {list} is missing"))),
        all => Err(Error::invalid(format_args!(
            "{all} shards are missing: {list}{}",
            if all > MOST_NAMED { ", …" } else { "" }
        ))),
    }
}

fn check_disjoint(parts: &[(String, Report)]) -> Result<(), Error> {
    let mut seen = BTreeMap::new();
    for (name, part) in parts {
        for outcome in &part.results {
            if let Some(earlier) = seen.insert(&outcome.test, name) {
                return Err(Error::invalid(format_args!(
                    "the result of `{}` is repeated: in {earlier} and in {name}",
                    outcome.test
                )));
            }
        }
    }
    Ok(())
}
