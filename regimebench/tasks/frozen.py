"""A task whose data, reference statistics and anchors are generated once and kept in a file."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from regimebench.contract import Array, UsageError, unknown
from regimebench.tasks.interface import Outcome, generator

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from regimebench.tasks.charts import Chart

Evidence = Mapping[str, Array]

PUBLIC_DATA = Path(__file__).parent / "data"
PUBLIC_SEED = 0


@dataclass(frozen=True, kw_only=True)
class FrozenTask(ABC):
    """A task as a record. Its fields, less `summary` and `folder`, are its protocol.

    Attributes:
        folder: Where `<name>.parquet` lies.
        data_seed: What the data was generated from. A private one must never be shown.
    """

    name: str
    family: str
    version: int = 1
    summary: str = ""
    folder: Path = PUBLIC_DATA
    data_seed: int = field(default=PUBLIC_SEED, repr=False)

    # The fields that `generate` lets users change, and whether `build` can use a GPU.
    adjustable: ClassVar[tuple[str, ...]] = ()
    builds_on_gpu: ClassVar[bool] = False

    @property
    @abstractmethod
    def methods(self) -> tuple[str, ...]:
        """What a model must have to take part."""

    @abstractmethod
    def build(self, rng: Generator, device: str) -> Mapping[str, ArrayLike]:
        """Compute everything that scoring needs. It comes back as `arrays`."""

    @abstractmethod
    def load_data(self, seed: int = 0, split: str = "test") -> Any:
        """What a model is given to learn from."""

    @abstractmethod
    def score(self, model: Any, seed: int, split: str) -> Outcome:
        """Question a fresh model on the `"test"` or `"dev"` split."""

    @abstractmethod
    def reference(self, seed: int, split: str) -> Outcome:
        """The outcome of the true system."""

    def audit(self, outcome: Outcome) -> Iterator[str]:
        """Where a test run's gates, values, replicates and evidence contradict each other."""
        yield from ()

    def repeats_itself(self, seeds: Sequence[Outcome]) -> bool:
        """Whether outcomes on different seeds are more alike than any model's could be."""
        return False

    def charts(self, evidence: Evidence, truth: Evidence) -> "Sequence[Chart]":
        """The figures of a run's evidence, if it has any. `truth` is the reference's, or {}."""
        return ()

    def draw(self, figure: "Figure", evidence: Evidence, truth: Evidence) -> None:
        """Draw `charts` with Matplotlib. A task that overrides this gets a picture on the site."""
        from regimebench.tasks import plotting

        plotting.draw(figure, self.charts(evidence, truth))

    @property
    def path(self) -> Path:
        return Path(self.folder) / f"{self.name}.parquet"

    @property
    def protocol(self) -> str:
        names = {item.name for item in fields(self)} - {"summary", "folder"}
        return json.dumps(
            {name: getattr(self, name) for name in names}, sort_keys=True, default=repr
        )

    def generate(
        self,
        out: Path | str,
        data_seed: int = PUBLIC_SEED,
        settings: Mapping[str, Any] | None = None,
        device: str = "cpu",
    ) -> Self:
        """Write fresh data and anchors under `out`, and return the task that scores on them."""
        import pyarrow as pa

        from regimebench.tasks.array_tables import ARRAY_ROW, pack, write_file, write_parquet

        for name in settings or {}:
            if name not in self.adjustable:
                raise unknown(f"setting of {self.name}", name, self.adjustable)
        if device != "cpu" and not self.builds_on_gpu:
            raise UsageError(f"{self.name} is generated on the CPU only; got device={device!r}.")
        task = replace(self, folder=Path(out).absolute(), data_seed=data_seed, **settings or {})
        if task.path.exists():
            raise UsageError(
                f"{task.path} exists, and results may rest on it. Choose another folder, "
                "or delete that file."
            )
        # A folder that cannot be written should show before the work, not after it.
        write_file(probe := task.path.with_suffix(".probe"), b"")
        probe.unlink()
        arrays = task.build(generator(task.name, "data", data_seed), device)
        table = pa.Table.from_struct_array(pa.array(pack(arrays), ARRAY_ROW))
        header = {"protocol": task.protocol, "fingerprint": _digest(task.protocol, arrays)}
        write_parquet(
            table.replace_schema_metadata(header),
            task.path,
            compression_level=9,
            use_dictionary=False,
            use_byte_stream_split=["values.list.element"],
        )
        return task

    def with_data(self, folder: Path | str) -> Self:
        """This task on the data that `generate` wrote to `folder`."""
        moved = replace(self, folder=Path(folder).absolute())
        stored = json.loads(moved._header["protocol"])
        names = {"data_seed", *self.adjustable} if stored.get("name") == self.name else set()
        task = replace(moved, **{name: stored[name] for name in names & stored.keys()})
        task.arrays  # noqa: B018 - a mismatch or damage should show now, not in every run
        return task

    @cached_property
    def _header(self) -> dict[str, str]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        if not self.path.is_file():
            raise UsageError(
                f"There is no data for {self.name} in {self.folder}. "
                f"Make it with: regimebench generate {self.name} --data-seed N --out DIR"
            )
        try:
            stored = pq.read_schema(self.path).metadata or {}
            return {key: stored[key.encode()].decode() for key in ("protocol", "fingerprint")}
        except (pa.ArrowException, OSError, KeyError) as error:
            raise UsageError(f"{self.path} is damaged, or is not a task's data file.") from error

    @property
    def fingerprint(self) -> str:
        """A digest of the arrays' contents and the protocol."""
        stored, ours = json.loads(self._header["protocol"]), json.loads(self.protocol)
        if (name := stored.get("name", self.name)) != self.name:
            raise UsageError(
                f"{self.path} holds the data of another task, {name}. Rename it to {name}.parquet."
            )
        if self._header["protocol"] != self.protocol:
            names = sorted(key for key in stored | ours if stored.get(key) != ours.get(key))
            raise UsageError(
                f"{self.path} was generated for another version or protocol: it differs in "
                f"{', '.join(names)}. Generate it again."
            )
        return self._header["fingerprint"]

    @cached_property
    def arrays(self) -> dict[str, Array]:
        """The frozen arrays, read-only and checked against the fingerprint."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        from regimebench.tasks.array_tables import unpack

        expected = self.fingerprint
        try:
            arrays = unpack(pq.ParquetFile(self.path).read(use_threads=False).to_struct_array())
        except (pa.ArrowException, OSError, ValueError):
            arrays = {}
        if _digest(self.protocol, arrays) != expected:
            raise UsageError(f"{self.path} is damaged: it does not match its own fingerprint.")
        return arrays

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}


def _digest(protocol: str, arrays: Mapping[str, ArrayLike]) -> str:
    digest = hashlib.sha256(protocol.encode())
    for name in sorted(arrays):
        digest.update(f"{name}{np.shape(arrays[name])}".encode())
        digest.update(np.asarray(arrays[name], "<f8").tobytes())
    return digest.hexdigest()[:16]
