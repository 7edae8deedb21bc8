import os
import signal
import time
from pathlib import Path

import psutil
import pytest

from regimebench import load_results


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def leftovers(folder):
    """Processes, other than this one, that are still working in the folder."""
    everything = psutil.process_iter(["cwd"])
    return [p for p in everything if p.info["cwd"] == str(folder) and p.pid != os.getpid()]


def scores():
    return load_results().query("metric == 'score'")


def test_only_missing_or_failed_runs_are_done_unless_forced(project, evaluate):
    model = project.model(fit="assert not Path('broken').exists()")
    first = evaluate(model)
    Path("broken").touch()
    assert evaluate(model, seeds=2)["status"].tolist() == ["ok", "error"]
    Path("broken").unlink()
    assert evaluate(model, seeds=2)["status"].tolist() == ["ok", "ok"]
    assert project.fits == 3
    assert evaluate(model, force=True)["value"].item() == first["value"].item()
    assert project.fits == 4


DEPENDENCIES = {
    "an import inside a function": ("from lib.helper import X as x", "", "lib/helper.py", "X = {}"),
    "a dynamic import": ("x = __import__('hel' + 'per').X", "", "helper.py", "X = {}"),
    "an undeclared checkpoint": ("x = np.loadtxt('w.txt')", "", "w.txt", "{}"),
    "a declared checkpoint": ("x = int(os.popen('cat w/0').read())", "files = ['w']", "w/0", "{}"),
}


@pytest.mark.parametrize("dependency", DEPENDENCIES)
def test_a_change_reruns_the_model_and_versions_are_never_averaged(project, evaluate, dependency):
    reads, attributes, file, content = DEPENDENCIES[dependency]
    model = project.model(fit=f"{reads}; self.spread = x", attributes=attributes)
    project.write(file, content.format(1))
    before = evaluate(model, seeds=2, jobs=2)["value"].iloc[0]
    assert (evaluate(model)["value"].item(), project.fits) == (before, 2)
    project.write(file, content.format(2))
    after = evaluate(model)["value"].item()
    assert (after != before, project.fits) == (True, 3)
    assert scores()["value"].tolist() == [after]
    assert len(load_results(superseded=True).query("metric == 'score'")) == 3


def test_two_declared_checkpoints_that_swap_contents_are_a_change(project, evaluate):
    model = project.model(
        fit="self.spread = int(os.popen('cat w/best').read())", attributes="files = ['w']"
    )
    values = []
    for best, last in ("1", "2"), ("2", "1"):
        project.write("w/best", best)
        project.write("w/last", last)
        values.append(evaluate(model)["value"].item())
    assert (project.fits, values[0] != values[1]) == (2, True)


def test_two_imported_modules_that_swap_contents_are_a_change(project, evaluate):
    model = project.model(fit="import wide, narrow; self.spread = wide.SPREAD")
    values = []
    for wide, narrow in ("3", "0.5"), ("0.5", "3"):
        project.write("wide.py", f"SPREAD = {wide}")
        project.write("narrow.py", f"SPREAD = {narrow}")
        values.append(evaluate(model)["value"].item())
    assert (project.fits, values[0] != values[1]) == (2, True)


def test_going_back_to_earlier_code_makes_its_runs_current_again(project, evaluate):
    original = evaluate(project.model())["value"].item()
    evaluate(project.model(fit="self.spread = 2"))
    evaluate(project.model())
    assert (scores()["value"].tolist(), project.fits) == ([original], 2)


def test_a_hang_is_killed_with_its_children(project, evaluate):
    hang = "import subprocess; subprocess.Popen(['sleep', '600']); sum(range(10**15))"
    run = evaluate(project.model(fit=hang), timeout=3).iloc[0]
    assert (run["status"], run["value"], project.fits) == ("timeout", 0, 1)
    wait_for(lambda: not leftovers(project.folder))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_command_leaves_no_process_and_resumes(project, evaluate, stop):
    model = project.model(
        fit="while os.path.exists('hold') and os.path.getsize('fits.txt') > 1: pass"
    )
    Path("hold").touch()
    with project.run(model, "--seeds", "3") as command:
        wait_for(lambda: project.fits == 2)
        command.send_signal(stop)
        assert "Traceback" not in command.communicate()[0]
    assert command.returncode != 0
    wait_for(lambda: not leftovers(project.folder))
    assert len(scores()) == 1

    Path("hold").unlink()
    resumed = evaluate(model, seeds=3, jobs=2)["value"].tolist()
    assert project.fits == 2 + 2
    assert resumed == evaluate(model, seeds=3, results=None, in_process=True)["value"].tolist()


def test_two_commands_can_share_a_results_folder(project):
    model = project.model()
    commands = [project.run(model, other, "--seeds", "2") for other in ("persistence", "parroting")]
    outputs = [command.communicate()[0] for command in commands]
    assert [command.returncode for command in commands] == [0, 0], outputs
    assert scores()["model"].value_counts().to_dict() == {
        "Model": 2,
        "persistence": 2,
        "parroting": 2,
    }
