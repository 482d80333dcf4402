//! Group testing: finds the few wrong things among many, with few tests.

use super::runs::Outcome;

/// The last place in `0..count` from which on something `is_wrong`, given that it is from 0 on.
/// A `guess` that is right takes two tests.
pub(super) fn last_wrong(
    count: usize,
    guess: Option<usize>,
    mut is_wrong: impl FnMut(usize) -> Outcome<bool>,
) -> Outcome<usize> {
    let (mut wrong, mut right) = (0, count);
    let mut guesses = guess.into_iter().flat_map(|it| [it + 1, it]);
    while right - wrong > 1 {
        let open = guesses.find(|it| (wrong + 1..right).contains(it));
        let middle = open.unwrap_or((wrong + right) / 2);
        *if is_wrong(middle)? {
            &mut wrong
        } else {
            &mut right
        } = middle;
    }
    Ok(wrong)
}

/// Calls `is_wrong` on ever smaller groups of `items`, the later ones first, for as long as they
/// are. Gives the items that are wrong alone.
pub(super) fn each_wrong(
    items: &[usize],
    is_wrong: &mut impl FnMut(&[usize]) -> Outcome<bool>,
) -> Outcome<Vec<usize>> {
    /// Among so few, halving saves nothing.
    const FEW: usize = 4;
    let size = if items.len() <= FEW {
        1
    } else {
        items.len().div_ceil(2)
    };
    let mut found = Vec::new();
    for group in items.rchunks(size) {
        match (is_wrong(group)?, group) {
            (false, _) => {}
            (true, [item]) => found.push(*item),
            (true, _) => found.extend(each_wrong(group, is_wrong)?),
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded::config())]

        #[test]
        fn the_wrong_items_are_found(
            wrong in prop::collection::btree_set(0usize..100, 1..6),
            guess in prop::option::of(0usize..100),
        ) {
            let (last, mut tests) = (*wrong.last().unwrap(), 0);
            let from = |first| { tests += 1; Ok(first <= last) };
            prop_assert_eq!(last_wrong(100, guess, from).unwrap(), last);
            let most = if guess == Some(last) { 2 } else { 9 };
            prop_assert!(tests <= most);

            let mut among = |group: &[usize]| Ok(group.iter().any(|it| wrong.contains(it)));
            let found = each_wrong(&Vec::from_iter(0..100), &mut among).unwrap();
            prop_assert!(found.iter().eq(wrong.iter().rev()));
        }
    }
}
