"""Draw the learning curves in docs/figures, as means over classes.

    python benchmarks/experiments.py DATA -e transfer selection --points 0,1,3,10

DATA holds drawings/CLASS and paper/CLASS/{pool,test,pool.json,test.json}. The files are rewritten after each class, and
a class that is already in a curve's -draws.csv is skipped, so a run can be stopped and resumed. To measure afresh, or
at other points, delete that file.
"""

import argparse
import time
from pathlib import Path

from toonfit.cli.curve import numbers_in
from toonfit.evaluation.curves.choices import experiments_in
from toonfit.evaluation.curves.measuring import DRAWS, ROUNDS, WRONG_PERCENTS
from toonfit.evaluation.curves.report import DRAWS_HEADER, summary_of, write_curve
from toonfit.evaluation.curves.reproduction import ClassData, curves_of, joined
from toonfit.io.listing import find_photos
from toonfit.io.tables import read_table
from toonfit.transfer.experiments.curves import Curve, Measurement


def subject_in(folder: Path, drawings: Path) -> ClassData:
    pool, test = ([photo.path for photo in find_photos(folder / part)] for part in ("pool", "test"))
    return ClassData(drawings / folder.name, pool, folder / "pool.json", test, folder / "test.json")


def written(folder: Path, experiment: str, features: str) -> Curve:
    path = folder / f"{experiment}-{features}-draws.csv"
    rows = [row.cells for row in read_table(path, [*DRAWS_HEADER, "overlap"])] if path.exists() else []
    measured = [Measurement(r["class"], r["line"], int(r["x"]), int(r["draw"]), float(r["overlap"])) for r in rows]
    return Curve(experiment, features, measured)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parents[1] / "docs" / "figures")
    parser.add_argument("-e", "--experiments", nargs="+", default=["all"])
    parser.add_argument("--classes", nargs="+")
    parser.add_argument("--features", nargs="+", default=["deep", "classic"])
    parser.add_argument("--selection", nargs="+", default=["auto"])
    parser.add_argument("--drawings", type=Path, help="in place of DATA/drawings")
    parser.add_argument("--start", help="the drawings' folder that class-to-class starts from; by default the next")
    parser.add_argument("--points", type=numbers_in)
    parser.add_argument("--rounds", type=numbers_in, default=ROUNDS)
    parser.add_argument("--wrong-percents", type=numbers_in, default=WRONG_PERCENTS)
    parser.add_argument("--draws", type=int, default=DRAWS)
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()

    drawings = given.drawings or given.data / "drawings"
    subjects = {path.name: subject_in(path, drawings) for path in sorted(given.data.glob("paper/*/"))}
    options = {name: vars(given)[name] for name in ("selection", "points", "rounds", "wrong_percents", "draws", "jobs")}
    for features in given.features:
        curves = {name: written(given.output, name, features) for name in experiments_in(given.experiments)}
        for label in given.classes or subjects:
            if missing := [name for name, curve in curves.items() if label not in curve.labels]:
                began, worked = time.perf_counter(), time.process_time()
                start = given.start and drawings / given.start
                new = curves_of(subjects, label, start, experiments=missing, features=features, **options)
                for name, curve in new.items():
                    curves[name] = joined([curves[name], curve])
                    write_curve(given.output, curves[name])
                seconds, cpu = time.perf_counter() - began, time.process_time() - worked
                print(f"{label}, {features}: {seconds:.0f} s, {cpu:.0f} s of CPU", flush=True)
        print(*(line for curve in curves.values() for line in summary_of(curve)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
