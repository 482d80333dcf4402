"""The command behind `scripts/compare-gradcheck`."""

import argparse

from differential.run import compare

parser = argparse.ArgumentParser(
    prog="compare-gradcheck", description="Holds the drop-in gradcheck to PyTorch's."
)
parser.add_argument("--calls", type=int, default=2000, help="half right, half mutated")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--only", type=int, metavar="N", help="run the pair printed as seed='SEED:N'")
options = parser.parse_args()
if options.calls < 2:
    parser.error("--calls must be at least 2: a right call and its mutant")

tally = compare(options.seed, range(options.calls // 2) if options.only is None else [options.only])
for heading, cases in [("WEAKER", tally.weaker), ("STRICTER", tally.stricter)]:
    for case in cases:
        print(f"{heading} {case}\n")
verb = {True: "passes", False: "fails"}
for (kind, theirs, ours), count in sorted(tally.counts.items(), reverse=True):
    print(f"{count:6}  {kind} that PyTorch {verb[theirs]} and the drop-in {verb[ours]}")
print()
for (route, reason), count in sorted(tally.routes.items()):
    print(f"{count:6}  {route}: {reason}")
handed = sum(count for (route, _), count in tally.routes.items() if route.startswith("handed"))
print(
    f"\n{tally.counts.total()} calls: {len(tally.weaker)} weaker, "
    f"{len(tally.stricter)} stricter on right code, {handed} handed over"
)
raise SystemExit(bool(tally.weaker or tally.stricter))
