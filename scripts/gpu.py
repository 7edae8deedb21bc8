"""Check and time every GPU path, and run the transformer at its paper's size: `make gpu`.

The work is a list of steps, each meant to take under ten minutes. What a step found is saved in the
state folder as soon as it ends. The same command goes on from there, on this machine or another.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

import regimebench
from regimebench import Query, Trajectories
from regimebench.contract import UsageError
from regimebench.contract.devices import require_triton, torch_device
from regimebench.harness.models.entries import Entry
from regimebench.harness.models.sources import source_of
from regimebench.papers import conclusions
from regimebench.results.evidence import bundle, load_evidence
from regimebench.results.published import SEEDS, published_file
from regimebench.tasks.array_tables import write_file, write_parquet
from regimebench.tasks.holstein import simulate
from regimebench.tasks.holstein.task import CONTEXT, QUENCH

ROOT = Path(__file__).parents[1]
STEP_SECONDS = 540
# The steps of all the rows that holstein-quench asks for: climate, best guess and members.
FORECAST_STEPS = 256 * (1032 + 96) + 64 * 128 * 50
VARIANTS = {"deterministic": {}, "sampled": {"deterministic": False}}


@dataclass(frozen=True)
class Size:
    """How much is done, and where.

    Attributes:
        span: The time of a timed quench's first sample, the interval, and the number of samples.
        quenches: The sites, runs and precision of each timing.
        sweep: The sites and runs on which the `launches` are timed.
        launches: The depth, packs and registers of each `gpu_kernel.Launch`, the default first.
        baselines: Settings for the baselines at their usual size, and `paper` for the paper's.
        isolation: Options of `evaluate`, which stop a run that outlasts a step.
    """

    device: str
    split: str
    seeds: int
    span: tuple[float, float, int]
    quenches: list[tuple[int, int, str]]
    sweep: tuple[int, int]
    launches: list[tuple[int, int, int | None]]
    baselines: dict
    paper: dict
    isolation: dict = field(default_factory=lambda: {"timeout": STEP_SECONDS})


FULL = Size(
    "cuda", "test", SEEDS, (1000, 4, 1233),
    [(32, 1, "float64"), (32, 544, "float64"), (32, 10_000, "float64"), (32, 20_000, "float32"),
     (64, 2_000, "float64"), (128, 500, "float64"), (128, 500, "float32")],
    (32, 10_000),
    [(18, 1, None), (18, 2, None), (18, 4, None), (9, 1, None), (9, 2, None), (9, 4, None),
     (5, 1, 96)],
    {"device": "cuda"},
    {"recipe": "paper"},
)  # fmt: skip
_TINY = {"device": "cpu", "steps": 4, "batch": 4, "window": 4}
REHEARSAL = Size(
    "cpu", "dev", 2, (0.5, 0.5, 2), [(32, 3, "float64"), (8, 3, "float32")], (4, 3),
    [(18, 1, None), (2, 2, 128)],
    _TINY,
    FULL.paper | _TINY | {"width": 4, "feed_forward": 4, "head": (4, 4)},
)  # fmt: skip


class StepFailed(Exception):
    """The step is not saved, so the next command starts with it."""


def seconds_of(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def displacements(sites, runs):
    return np.random.default_rng(0).normal(0, 1e-4, (runs, sites))


def run_tests(size, _):
    # Only these files are collected, because others import packages that may be missing.
    files = [f for f in sorted(ROOT.glob("tests/**/test_*.py")) if "mark.gpu" in f.read_text()]
    command = [sys.executable, "-m", "pytest", "-q", "-rfEs", "--tb=short", "-m", "gpu", *files]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=STEP_SECONDS)
    summary = done.stdout.strip().rpartition("\n")[2]
    if done.returncode or (size.device != "cpu" and "skipped" in summary):
        raise StepFailed(done.stdout + done.stderr)
    return {"lines": [summary]}


def time_quenches(size, _):
    lines = ["sites   runs  dtype    seconds  runs/s  std of Δ  energy drift"]
    span = dict(zip(("start", "interval", "samples"), size.span, strict=True))
    for sites, runs, dtype in size.quenches:
        quench = partial(simulate, displacements(sites, runs), device=size.device, dtype=dtype)
        quench(samples=2)
        trials = [seconds_of(partial(quench, **span)) for _ in range(3)]
        seconds, result = np.median([trial[0] for trial in trials]), trials[0][1]
        lines.append(
            f"{sites:5} {runs:6}  {dtype}  {seconds:7.3f}  {runs / seconds:6.0f}  "
            f"{result.order_parameter.std():8.3f}  {np.ptp(result.energy, axis=1).max():12.1e}"
        )
    return {"lines": lines}


def sweep_launches(size, _):
    """Time each launch setting, once it has given the CPU kernel's answer."""
    from regimebench.systems.holstein.gpu_kernel import Launch, integrate
    from regimebench.systems.holstein.splitting import safe_steps, schedule

    (start, interval, samples), q0 = size.span, displacements(*size.sweep)
    lattice, device = np.stack([q0, 0 * q0], axis=-1), torch_device(size.device)
    step = safe_steps(lattice, 0.67, 0.5).min()
    plan = [schedule(start, 1, step, 0.5), schedule(interval, samples - 1, step, 0.5)]
    expected = simulate(q0[-9:], start=interval, interval=interval, samples=2).order_parameter
    rates = {}
    for launch in (Launch(*values) for values in size.launches):
        fixed = {"coupling": 0.67, "dtype": "float64", "keep_field": False, "device": device}
        quench = partial(integrate, **fixed, launch=launch)
        found = quench(lattice[-9:], [schedule(interval, 2, step, 0.5)]).order_parameter
        if not np.allclose(found, expected, rtol=0, atol=1e-12):
            raise StepFailed(f"With {launch}, Δ is off by {np.abs(found - expected).max():.1e}.")
        rates[launch] = len(q0) / min(seconds_of(partial(quench, lattice, plan))[0] for _ in "12")
    best = max(rates, key=rates.get)
    lines = [f"{rate:8.0f} runs/s  {launch}" for launch, rate in rates.items()]
    gain = f"{rates[best] / rates[Launch()]:.2f} times the default in gpu_kernel.py"
    return {"lines": [*lines, f"The fastest is {best}, at {gain}."]}


def evaluated(models, size, settings, **options):
    runs = regimebench.evaluate(
        models, QUENCH.name, settings=settings, split=size.split, **size.isolation, **options
    )
    if (failed := runs[runs["status"] != "ok"]).size:
        raise StepFailed("\n".join(failed["model"] + ": " + failed["message"]))
    return runs


def summary(runs):
    times = runs.groupby("model")[["fit_seconds", "predict_seconds"]].first()
    values = runs.pivot(index="model", columns="metric", values="value")
    return times.join(values[["score", "crps", "acf_mismatch"]]).round(3).to_string().splitlines()


def time_baselines(size, _):
    models = ["lstm", "transformer", "causal-transformer"]
    return {"lines": summary(evaluated(models, size, size.baselines, results=None))}


def paper_model(size):
    """The factory and the settings of the paper's transformer, and its version's fingerprint."""
    factory, description = Entry(source_of("transformer"), size.paper).load()
    return factory, description.settings_for(QUENCH), description.fingerprint


def probe(size, _):
    """Project a seed's time from a small share of its work, before minutes are spent on one."""
    (factory, settings, _), data = paper_model(size), QUENCH.load_data(split=size.split)
    rng, brief, fits = np.random.default_rng(0), max(1, settings["steps"] // 200), []
    # The first fit pays for the libraries' start, and the last two differ in their steps alone.
    for steps in brief, brief, 3 * brief:
        model = factory(**settings | {"steps": steps})
        fits.append(seconds_of(partial(model.fit, *data, rng))[0])
    context = Trajectories(data[0].values[:, :CONTEXT], data[0].parameters[:, :CONTEXT])
    query = Query(context, data[0].parameters[:, :20], True)
    forecasting = seconds_of(partial(model.forecast, query, rng))[0] / (20 * len(context.values))
    fit = fits[1] + max(0, fits[2] - fits[1]) * settings["steps"] / (2 * brief)
    line = (
        f"A seed should take {fit:.0f} s to fit and {FORECAST_STEPS * forecasting:.0f} s to score."
    )
    if fit + FORECAST_STEPS * forecasting > STEP_SECONDS:
        raise StepFailed(f"{line} That is over the {STEP_SECONDS} s that a step may take.")
    return {"lines": [line]}


def train(variant, seed, size, folder):
    """One more seed. The results folder is kept as one file, and its earlier seeds are reused."""
    with tempfile.TemporaryDirectory() as scratch:
        results, archive = Path(scratch, "runs"), folder / "runs.zip"
        if archive.exists():
            shutil.unpack_archive(archive, results)
        settings = size.paper | VARIANTS[variant]
        runs = evaluated("transformer", size, settings, seeds=seed + 1, results=results, reuse=True)
        write_file(archive, Path(shutil.make_archive(str(results), "zip", results)).read_bytes())
        run, name = runs[runs["seed"] == seed], runs["model"].iloc[0]
        evidence = load_evidence(name, QUENCH.name, seed, results, size.split)
        value = run.set_index("metric")["value"]
        late = np.abs(evidence.get("autocorrelation", np.full(101, np.nan))[100:]).max()
        found = conclusions.climate(variant, value["acf_mismatch"], value["amplitude_ratio"], late)
        lines = [*summary(run), found.text, *filter(None, run["message"].iloc[:1])]
        if seed + 1 == size.seeds:
            write_parquet(bundle(runs, results), folder / f"{variant}.parquet")
            target = "/".join(published_file(name, QUENCH.name).parts[-5:])
            lines += [f"To publish, copy {variant}.parquet to {target}."] * (size is FULL)
    return {"lines": lines, "keeps_climate": found.reproduces}


@dataclass(frozen=True)
class Step:
    """`seconds` is a guess for an H100, until a step of the same `part` has been timed."""

    name: str
    part: str
    seconds: float
    work: Callable[[Size, Path], dict]


def steps_of(size):
    """The two variants take turns, so that both have seeds wherever the work stops."""
    return [
        Step("tests", "tests", 240, run_tests),
        Step("kernel", "kernel", 90, time_quenches),
        Step("launch", "launch", 90, sweep_launches),
        Step("baselines", "baselines", 120, time_baselines),
        Step("probe", "probe", 30, probe),
        *(
            Step(f"{variant}, seed {seed}", "paper", 300, partial(train, variant, seed))
            for seed in range(size.seeds)
            for variant in VARIANTS
        ),
    ]


def verdict(done, size):
    """What the finished seeds say about the paper's claim, which is about deterministic runs."""
    kept = {
        variant: [step["keeps_climate"] for name, step in done.items() if name.startswith(variant)]
        for variant in VARIANTS
    }
    lines = [
        f"{sum(k)} of {len(k)} {name} seeds keep the climate." for name, k in kept.items() if k
    ]
    if seeds := kept["deterministic"]:
        holds = "holds" if all(seeds) else "depends on the seed" if any(seeds) else "does not hold"
        so_far = "So far, the" if len(seeds) < size.seeds else "The"
        where = (
            "at its size" if size is FULL else "in this rehearsal, which says nothing of its size"
        )
        lines.append(f"{so_far} paper's climate claim {holds} {where}.")
    return lines


def report(done, size):
    lines = []
    for name, step in done.items():
        lines += [f"{name}: {step['seconds']:.0f} s on {step['machine']}", *step["lines"], ""]
    left = [step.name for step in steps_of(size) if step.name not in done]
    return "\n".join([*lines, *verdict(done, size), f"Steps left: {'; '.join(left) or 'none'}.\n"])


def machine(size):
    import torch

    if (device := torch_device(size.device)).type == "cpu":
        return f"the CPU, with PyTorch {torch.__version__}"
    require_triton()
    return f"{torch.cuda.get_device_name(device)}, with PyTorch {torch.__version__}"


def work_through(size, folder, parts, minutes, again=False):
    """Do the steps of `parts` that are left, the first in any case and others while time lasts."""
    deadline, name, file = time.monotonic() + 60 * minutes, machine(size), folder / "state.json"
    protocol = json.dumps([*paper_model(size)[1:], QUENCH.fingerprint], sort_keys=True)
    state = json.loads(file.read_text()) if file.exists() else {"protocol": protocol, "done": {}}
    if state["protocol"] != protocol:
        raise UsageError(
            f"{folder} holds runs of another size, or of another version of the transformer or "
            "the task. Name another folder with --state."
        )
    done, steps = state["done"], [step for step in steps_of(size) if step.part in parts]
    left = [step for step in steps if step.name not in done or (again and step.part != "paper")]
    for step in left:
        timed = [done[s.name]["seconds"] for s in steps if s.part == step.part and s.name in done]
        expected = 1.1 * max(timed, default=step.seconds)
        if step is not left[0] and time.monotonic() + expected > deadline:
            break
        print(f"Starting: {step.name}", flush=True)
        seconds, found = seconds_of(partial(step.work, size, folder))
        done[step.name] = found | {"seconds": seconds, "machine": name}
        write_file(file, json.dumps(state, indent=1).encode())
        write_file(folder / "report.txt", report(done, size).encode())
    return report(done, size)


if __name__ == "__main__":
    every = list(dict.fromkeys(step.part for step in steps_of(FULL)))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=every, default=every, help="parts to do")
    parser.add_argument("--state", type=Path, help="the folder; gpu-runs/full or /rehearsal")
    parser.add_argument(
        "--minutes",
        type=float,
        default=np.inf,
        help="start no later step that should end past this",
    )
    parser.add_argument("--again", action="store_true", help="repeat finished steps, but no seed")
    parser.add_argument("--rehearse", action="store_true", help="at a tiny size, on the CPU")
    given = parser.parse_args()
    if given.rehearse:
        os.environ["TRITON_INTERPRET"] = "1"
    folder = given.state or Path("gpu-runs", "rehearsal" if given.rehearse else "full")
    size = REHEARSAL if given.rehearse else FULL
    try:
        print(work_through(size, folder, given.only, given.minutes, given.again))
    except (UsageError, StepFailed, subprocess.TimeoutExpired) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(f"Interrupted. The finished steps are in {folder}; the same command goes on.")
