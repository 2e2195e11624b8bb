"""Time workloads beside their peers: `python benchmarks/run.py [NAME or PATTERN ...]`.

Prints a Markdown table, and exits with 1 if any answers disagree.
"""

import fnmatch
import sys

import workloads  # noqa: F401  (registers them)
from harness import WORKLOADS, best_time, shown


def main(patterns):
    names = [name for name in WORKLOADS if any(fnmatch.fnmatch(name, p) for p in patterns)]
    if not names:
        sys.exit(f"No such workload. There are: {', '.join(WORKLOADS)}")
    print("| Workload | minrisk | Fastest peer | Its time | Ratio | Target |\n" + "|---" * 6 + "|")
    all_agree = True
    for name in names:
        build, target = WORKLOADS[name]
        race = build()
        result, ours = best_time(race.ours, race.calls)
        times = {}
        for peer, job in race.peers.items():
            theirs, times[peer] = best_time(job, race.calls)
            if not race.agree(race.answer(result), race.answer(theirs)):
                print(f"{name}: the answers of {peer} differ from ours", file=sys.stderr)
                all_agree = False
        peer = min(times, key=times.get)
        ratio = times[peer] / ours
        goal = f"{target:.3g}x" + " (missed)" * (ratio < target)
        figure = f"{ratio:.0f}" if ratio >= 100 else f"{ratio:.3g}"
        print(f"| {name} | {shown(ours)} | {peer} | {shown(times[peer])} | {figure}x | {goal} |")
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["*"]))
