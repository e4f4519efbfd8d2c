"""Threads, processes and clusters give the same results."""

import itertools
import multiprocessing
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import cv2
import distributed
import pytest
from instant import search_instantly
from scenery import write_fish_photos
from threadpoolctl import threadpool_info, threadpool_limits

import toonfit
from toonfit import ToonfitError
from toonfit.base.mapping import spare, spread
from toonfit.parallel import LOOK_AHEAD, usable_cores, workers
from toonfit.pipeline import cluster


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_work_is_ordered_and_reads_only_a_little_ahead():
    endless = itertools.count()
    with workers(3) as run:
        assert list(itertools.islice(run(lambda number: -number, endless), 50)) == [-number for number in range(50)]
    assert next(endless) <= 50 + 3 * LOOK_AHEAD


def test_jobs_run_at_the_same_time():
    everyone = threading.Barrier(5)
    with workers(5) as run:
        assert sorted(run(lambda _: everyone.wait(60), range(5))) == list(range(5))


def test_idle_threads_share_the_parts_of_a_single_job():
    everyone = threading.Barrier(4)
    with workers(4) as run:
        [parts] = run(lambda _: list(spread(lambda _: everyone.wait(60), range(4))), [None])
    assert sorted(parts) == list(range(4))


@pytest.mark.parametrize("jobs", [1, 2, 5])
def test_parts_keep_their_order_and_never_wait_for_a_busy_pool(jobs):
    def table(rows):
        return list(spread(lambda row: list(spread(lambda column: row * column, range(3))), range(rows)))

    sizes = [0, 1, 2, 200, 7, 33]
    with workers(jobs) as run:
        assert list(run(table, sizes)) == [[[0, row, 2 * row] for row in range(rows)] for rows in sizes]


def test_an_error_in_a_part_reaches_the_caller():
    with workers(2) as run, pytest.raises(IndexError):
        list(run(lambda _: list(spread([1, 2].__getitem__, range(5))), [None]))


def test_networks_get_more_threads_only_while_jobs_are_fewer_than_cores():
    with workers(3) as run:
        threads = [set(run(lambda _: spare.get().network_threads, range(count))) for count in (2, 3)]
    assert threads == [{3}, {1}]


def test_libraries_get_one_thread_until_the_last_run_ends():
    with threadpool_limits(2):
        before = blas_threads(), cv2.getNumThreads()
        first, second = workers(2), workers(2)
        first.__enter__()
        run = second.__enter__()
        first.__exit__(None, None, None)
        assert list(run(lambda _: blas_threads(), [0])) == [{1}]
        second.__exit__(None, None, None)
        assert (blas_threads(), cv2.getNumThreads()) == before


@pytest.mark.parametrize(
    ("files", "limited"),
    [
        ({"cpu.max": "50000 100000\n"}, True),
        ({"cpu.max": "max 100000\n"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
    ],
)
def test_a_container_quota_limits_the_cores(tmp_path, monkeypatch, files, limited):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == (1 if limited else 8)


@pytest.mark.parametrize("kind", ["threads", "fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_api_gives_the_same_in_threads_and_processes(demo_results, tmp_path, kind):
    photo, model = demo_results.photo_path("coffee.png"), demo_results.models()["cup"]
    expected = list(toonfit.localize(photo, model, tmp_path / "here"))
    calls = [(photo, model, tmp_path / name) for name in "ab"]
    if kind == "threads":
        with ThreadPoolExecutor(2) as pool:
            folders = list(pool.map(lambda call: toonfit.localize(*call), calls))
    else:
        with multiprocessing.get_context(kind).Pool(1) as pool:
            folders = pool.starmap_async(toonfit.localize, calls).get(600)
    assert expected[0].instances
    assert [list(results) for results in folders] == [expected, expected]


@pytest.fixture
def two_workers():
    """A real scheduler's address, and the processes of its two workers."""
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_port=0) as local:
        options = ["--no-nanny", "--nthreads=1", "--no-dashboard", "--host=127.0.0.1"]
        line = [sys.executable, "-m", "dask", "worker", local.scheduler_address, *options]
        processes = [subprocess.Popen(line, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            with distributed.Client(local, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=300)
            yield local.scheduler_address, processes
        finally:
            for process in processes:
                process.kill()
                process.wait()


def test_a_cluster_that_loses_a_worker_loses_no_photo(two_workers, fish_file, tmp_path):
    address, processes = two_workers
    photos = write_fish_photos(tmp_path / "photos", 24)
    (photos / "broken.jpg").touch()

    def kill_one(stage, done, total):
        if done == 3:
            processes[0].kill()

    spread = toonfit.localize(photos, fish_file, tmp_path / "spread", min_score=0, scheduler=address, progress=kill_one)
    assert processes[0].wait() == -9
    assert list(spread) == list(toonfit.localize(photos, fish_file, tmp_path / "local", min_score=0))
    assert sum(result.error is None for result in spread) == 24


@pytest.fixture
def threaded_cluster(monkeypatch):
    """A scheduler with two workers in this process, which search instantly."""
    search_instantly(monkeypatch)
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.2)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "scheduler_port": 0}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as local:
        yield local


def other_release(package):
    return "0.0.1" if threading.current_thread() is not threading.main_thread() else "9"


def test_workers_of_another_release_are_refused_at_once(threaded_cluster, fish_photos, fish_file, command, monkeypatch):
    monkeypatch.setattr(cluster, "version", other_release)
    out = fish_photos.with_name("out")
    line = "localize", fish_photos, "-m", fish_file, "-o", out, "--scheduler", threaded_cluster.scheduler_address
    status, _, error = command(*line)
    assert status == 1 and "has toonfit 0.0.1, not 9" in error and not out.exists()


@pytest.mark.parametrize(("fault", "words"), [("release", "has toonfit 0.0.1"), ("mount", "cannot see"), (None, None)])
def test_a_run_waits_for_a_late_worker_and_checks_it(threaded_cluster, fish_file, tmp_path, monkeypatch, fault, words):
    def on_worker():
        return threading.current_thread() is not threading.main_thread()

    def lose_the_workers(stage, done, total):
        if (stage, done) == ("Localizing", 0):
            threaded_cluster.sync(stop_all)
            if fault == "release":
                monkeypatch.setattr(cluster, "version", lambda _: "0.0.1" if on_worker() else "9")
            if fault == "mount":
                monkeypatch.setattr(Path, "is_file", lambda path: not on_worker() and is_file(path))

    async def stop_all():
        threaded_cluster.scale(0)
        await threaded_cluster

    def send_another(note):
        notes.append(note.text)
        threaded_cluster.scale(1)

    is_file = Path.is_file
    notes, photos = [], write_fish_photos(tmp_path / "photos", 2)
    options = {"scheduler": threaded_cluster.scheduler_address, "progress": lose_the_workers, "notify": send_another}
    with pytest.raises(ToonfitError, match=words) if fault else nullcontext():
        assert [one.error for one in toonfit.localize(photos, fish_file, tmp_path / "out", **options)] == [None, None]
    assert notes == ["The cluster has no workers left. Waiting for one to join."]


def test_a_scheduler_that_is_not_there_gets_one_line(fish_photos, fish_file, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ToonfitError, match="No dask scheduler answers"):
            toonfit.localize(
                fish_photos, fish_file, tmp_path / "out", scheduler=f"127.0.0.1:{unheard.getsockname()[1]}"
            )
    assert not (tmp_path / "out").exists()
