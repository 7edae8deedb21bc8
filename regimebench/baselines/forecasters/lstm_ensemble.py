"""Several briefly trained LSTMs, averaged at every step."""

from dataclasses import dataclass, fields
from pathlib import Path

from numpy.random import Generator

from regimebench.baselines.forecasters.lstm import Lstm
from regimebench.baselines.numerics.search import Settings
from regimebench.contract import Trajectories, require_count


class _Member(Lstm):
    def _sizes(self, channels: int, window: int) -> Settings:
        sizes = super()._sizes(channels, window)
        return sizes | {"steps": sizes["steps"] * 3 // 8}


@dataclass(kw_only=True)
class LstmEnsemble(Lstm):
    """Each step has the mean of its `members`' predicted means, and of their spreads.

    It is made for unseen parameters, where one network errs in its own way, and more so the longer
    it has trained. `steps` and the other settings are each member's.
    """

    members: int = 3

    presets = Lstm.presets | {
        pattern: Lstm.presets[pattern] | {"steps": steps}
        for pattern, steps in {
            "holstein-[qt]*": 900,
            "holstein-transfer": 2000,
            "logistic-*": 2000,
        }.items()
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("members", self.members)

    def fit(self, train: Trajectories, validation: Trajectories, rng: Generator) -> None:
        self._reopen()
        settings = {field.name: getattr(self, field.name) for field in fields(Lstm)}
        self._members = []
        for _ in range(self.members):
            self._members.append(member := _Member(**settings))
            member.fit(train, validation, rng)
            # The first one chooses for all, but each stops at its own best step.
            settings |= {name: value for name, value in member.chosen.items() if name != "steps"}
        self._become(self._with(self._members[0].chosen))
        first = self._members[0]
        self._encoding, self._limits = first._encoding, first._limits
        self._networks = [member._networks[0] for member in self._members]

    def save(self, folder: Path) -> None:
        """Write each member's `weights.pt` to a folder of its own."""
        for k, member in enumerate(self._members):
            (own := Path(folder) / f"member-{k}").mkdir(exist_ok=True)
            member.save(own)
