//! Chooses a few runs of a generator that between them hold every pair of its options.
//!
//! A generator is a tree of choices, in which later options may depend on earlier ones. Every
//! path is walked without values. Then paths are taken greedily, each the one that holds the most
//! pairs not yet covered, and run again with values.

use super::{Draw, Generator, Pick, Setting};
use crate::Arg;
use gradvet_check::Rng;
use std::collections::HashMap;

/// A tree with more paths than this is sampled at random.
const MOST_PATHS: usize = 20_000;

/// The calls that cover `generator`.
pub(crate) fn cover(generator: &Generator, setting: &Setting) -> Vec<Vec<Arg>> {
    let mut rng = Rng::new(setting.seed, &setting.label);
    let mut paths = all_paths(generator, setting).unwrap_or_else(|| {
        let script = |rng: &mut Rng| (0..64).map(|_| rng.bits() as usize).collect();
        let runs = (0..MOST_PATHS).map(|_| walk(generator, setting, script(&mut rng)));
        runs.filter_map(|(path, valid)| valid.then_some(path))
            .collect()
    });
    rng.shuffle(&mut paths);
    let run = |(number, index): (usize, usize)| {
        let script = paths[index].iter().map(|pick| pick.taken).collect();
        let rng = Rng::new(setting.seed, &format!("{} {number}", setting.label));
        generator(&mut Draw::new(setting, script, Some(rng)))
    };
    covering(&paths).into_iter().enumerate().map(run).collect()
}

/// The picks of one run without values, and whether the generator accepts them.
fn walk(generator: &Generator, setting: &Setting, script: Vec<usize>) -> (Vec<Pick>, bool) {
    let mut draw = Draw::new(setting, script, None);
    generator(&mut draw);
    (draw.picks, draw.valid)
}

fn all_paths(generator: &Generator, setting: &Setting) -> Option<Vec<Vec<Pick>>> {
    let (mut paths, mut script) = (Vec::new(), Vec::new());
    for _ in 0..MOST_PATHS {
        let (path, valid) = walk(generator, setting, script);
        let open = path.iter().rposition(|pick| pick.taken + 1 < pick.count);
        script = path.iter().map(|pick| pick.taken).collect();
        paths.extend(valid.then_some(path));
        let Some(open) = open else {
            return Some(paths);
        };
        script.truncate(open + 1);
        script[open] += 1;
    }
    None
}

/// The indices of paths that hold every pair of options that any path holds.
fn covering(paths: &[Vec<Pick>]) -> Vec<usize> {
    let mut numbers = HashMap::new();
    let mut number = |pick: &Pick| {
        let next = numbers.len();
        *numbers
            .entry((pick.site, pick.visit, pick.taken))
            .or_insert(next)
    };
    let paths: Vec<Vec<usize>> = paths
        .iter()
        .map(|path| path.iter().map(&mut number).collect())
        .collect();
    let options = numbers.len();
    let mut covered = vec![false; options * options];
    let mut chosen = Vec::new();
    loop {
        let gain = |path: &Vec<usize>| pairs(path, options).filter(|&pair| !covered[pair]).count();
        let best = paths
            .iter()
            .map(gain)
            .enumerate()
            .max_by_key(|&(_, gain)| gain);
        match best {
            Some((index, gain)) if gain > 0 || chosen.is_empty() => {
                pairs(&paths[index], options).for_each(|pair| covered[pair] = true);
                chosen.push(index);
            }
            _ => return chosen,
        }
    }
}

/// The number of each pair of options on a path. An option pairs with itself too.
fn pairs(path: &[usize], options: usize) -> impl Iterator<Item = usize> {
    let with_earlier =
        move |(at, &a): (usize, &usize)| path[..=at].iter().map(move |&b| a * options + b);
    path.iter().enumerate().flat_map(with_earlier)
}
