"""Run the benchmarks one after another, on a quiet machine. All of them take about three hours on two cores.

Each one's tables go to the screen and to DATA/results/NAME.md, and its plots to docs/.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

DENSE = ("fashion-mnist", "glove-100", "sift-128", "text-384")
PURCHASES = ("gowalla", "amazon-book", "amazon-beauty", "movielens-100k", "completejourney")
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt"}


def commands(data: Path) -> dict[str, list[str | Path]]:
    """Each benchmark's module and arguments. A Path is a data set."""
    dense, purchases = [data / name for name in DENSE], [data / name for name in PURCHASES]
    fashion, glove, sift, text = dense
    cache = ["--cache", str(data / "peers")]
    served = ["--text", text, "--purchases", data / "amazon-book"]
    avx2_plot = str(data / "results" / "avx2.png")
    return {
        "peers": ["similar.peers", *dense, *cache, "--threads", str(len(os.sched_getaffinity(0)))],
        "queries": ["similar.queries", *dense, *cache],
        "avx2": ["similar.queries", text, *cache, "--libraries", "SymphonyQG", "--plot", avx2_plot],
        "builds": ["similar.builds", *dense],
        "alpha": ["similar.thesis", "alpha", *dense],
        "epsilon": ["similar.thesis", "epsilon", fashion],
        "scaling": ["similar.thesis", "scaling"],
        "quality": ["recommend.quality", *purchases],
        "recommend": ["recommend.speed", *purchases],
        "titles": ["recommend.titles", data / "paper-titles-250k", "--jobs", "2"],
        "users": ["recommend.scale"],
        "service": ["service.speed", *served, "--sift", sift],
        "soak": ["service.soak", *served],
        "import": ["files.import_purchases"],
        "features": ["features"],
        "cluster": ["cluster.builds", text, glove, "--users", "100000"],
        "lag": ["cluster.lag"],
    }


def run(name: str, module: str | Path, arguments: list[str | Path], results: Path) -> str:
    """How it went."""
    if missing := [folder.name for folder in arguments if isinstance(folder, Path) and not folder.is_dir()]:
        return f"not run, for lack of {', '.join(missing)}"
    command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
    environment = os.environ | (AVX2 if name == "avx2" else {})
    finished = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    print(f"## {name}\n\n{finished.stdout}", flush=True)
    (results / f"{name}.md").write_text(finished.stdout)
    return "failed" if finished.returncode else "done"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with one folder for each data set")
    parser.add_argument("--only", nargs="+", choices=commands(Path()))
    args = parser.parse_args()
    results, known = args.data / "results", commands(args.data)
    results.mkdir(parents=True, exist_ok=True)
    outcomes = {name: run(name, known[name][0], known[name][1:], results) for name in args.only or known}
    for name, outcome in outcomes.items():
        print(f"{name}: {outcome}")
    sys.exit(set(outcomes.values()) != {"done"})


if __name__ == "__main__":
    main()
