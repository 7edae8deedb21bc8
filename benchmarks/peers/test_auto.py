"""One branch from a given start, against AUTO-07p (Debian: auto-07p and gfortran)."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import sympy

from regimebench.contract.equations import parse_equations
from regimebench.systems.continuation import trace_branch
from regimebench.tasks import TASKS
from regimebench.tasks.equilibrium import catalogue

OBJECTS = sorted(Path(os.environ.get("AUTO_DIR", "/usr/lib/auto-07p"), "lib").glob("*.o"))
# Each branch's equilibrium where its parameter is 0.
STARTS = {"scheffer": [0.05], "may": [1.0], "amyloid": [0.25 / 0.35, (0.11 + 0.25 / 0.35) / 5]}
# AUTO works in the unit box too, with our longest step, and prints as little as it can.
CONSTANTS = """NDIM={size}, IPS=1, IRS=0, ILP=1, ICP=[1], ISP=2, ISW=1, IAD=3, JAC=1, IID=0, MXBF=0
NMX=2000, NPR=2000, ITMX=12, ITNW=7, NWTN=3, EPSL=1e-9, EPSU=1e-9, EPSS=1e-7, NPAR=1
DS=0.0125, DSMIN=1e-9, DSMAX=0.05, IADS=1, UZSTOP={{1: 1.0}}
"""


def fortran(name):
    """The system in the unit box, with exact derivatives, as AUTO's user routines."""
    given, (low, high) = catalogue.SYSTEMS[name], catalogue.system(name).bounds.T
    symbols, sides = parse_equations(given["equations"], given["parameter"], given["constants"])
    z = [*sympy.symbols([f"U({k + 1})" for k in range(len(sides))]), sympy.Symbol("PAR(1)")]
    places = {x: a + (b - a) * unit for x, a, b, unit in zip(symbols, low, high, z, strict=True)}
    lines = []
    for i, side in enumerate((side.subs(places) for side in sides), 1):
        targets = [f"DFDU({i},{j})" for j in range(1, len(z))] + [f"DFDP({i},1)"]
        entries = zip([f"F({i})", *targets], [side, *map(side.diff, z)], strict=True)
        lines += [f"{to} = {sympy.fcode(e, source_format='free')}" for to, e in entries]
    start = (STARTS[name] - low[:-1]) / (high - low)[:-1]
    return "\n".join(
        [
            "SUBROUTINE FUNC(NDIM,U,ICP,PAR,IJAC,F,DFDU,DFDP)",
            "DOUBLE PRECISION U(NDIM),PAR(*),F(NDIM),DFDU(NDIM,NDIM),DFDP(NDIM,*)",
            *lines,
            "END\nSUBROUTINE STPNT(NDIM,U,PAR,T)\nDOUBLE PRECISION U(NDIM),PAR(*),T\nPAR(1) = 0",
            *(f"U({k}) = {value:.17f}d0" for k, value in enumerate(start, 1)),
            "END",
            *(f"SUBROUTINE {unused}\nEND" for unused in ("BCND", "ICND", "FOPT", "PVLS")),
        ]
    )


def auto(name, folder):
    """Compiles the problem. Returns what runs it, and what then reads its folds."""
    (folder / "problem.f90").write_text(fortran(name) + "\n")
    (folder / "fort.2").write_text(CONSTANTS.format(size=len(STARTS[name])))
    command = ["gfortran", "-O2", "-fopenmp", "problem.f90", *OBJECTS, "-o", "problem"]
    subprocess.run(command, cwd=folder, check=True)

    def run():
        quiet = subprocess.DEVNULL
        subprocess.run(["./problem"], cwd=folder, stdout=quiet, stderr=quiet, check=True)

    def folds():
        rows = [line.split() for line in (folder / "fort.7").read_text().splitlines()]
        shares = [float(row[4]) for row in rows if row[0] == "1" and row[2] == "2"]
        return sorted(catalogue.SYSTEMS[name]["parameter_range"][1] * np.array(shares))

    return run, folds


@pytest.mark.skipif(not (OBJECTS and shutil.which("gfortran")), reason="needs AUTO and gfortran")
@pytest.mark.parametrize("side", ["ours", "peer"])
def test_auto_branch(race, side, tmp_path_factory):
    """AUTO's time is that of its program, which has to start and to write its files."""
    if side == "ours":
        systems = {name: catalogue.system(name) for name in STARTS}
        diagrams = race(
            side, lambda: [trace_branch(systems[n], STARTS[n], 0.0) for n in STARTS], 3, rounds=50
        )
        found = [[point.parameter for point in diagram.thresholds] for diagram in diagrams]
    else:
        problems = [auto(name, tmp_path_factory.mktemp(name)) for name in STARTS]
        race(side, lambda: [run() for run, _ in problems], 3, rounds=50)
        found = [folds() for _, folds in problems]
    arrays = TASKS["equilibrium-paper"].arrays
    for name, folds in zip(STARTS, found, strict=True):
        assert folds == pytest.approx(arrays[f"test/{name}/truth"][:, -1], rel=1e-9)
