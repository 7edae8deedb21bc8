import json
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regimebench
from regimebench import UsageError
from regimebench.baselines import Autoregression, Persistence


def test_failures_are_recorded_in_plain_words_and_the_other_runs_go_on(project, evaluate):
    faults = {
        "Raises": (
            "print('got here'); {}['width']",
            "Raises.fit raised KeyError: 'width' (Raises.py, line 14)",
        ),
        "Shape": (
            "self.forecast = lambda q, rng: np.zeros(3)",
            "Shape.forecast returned shape (3,)",
        ),
        "Exits": ("sys.exit(0)", "Exits.fit called sys.exit(0)"),
        "Vanishes": ("os._exit(0)", "exited with status 0 before it had finished"),
        "Segfault": ("import ctypes; ctypes.string_at(0)", "segmentation fault"),
        "Killed": ("os.kill(os.getpid(), 9)", "out of memory"),
    }
    models = [project.model(f"{name}.py", fit, name=name) for name, (fit, _) in faults.items()]
    diverges = project.model("nan.py", "self.spread = np.inf", name="Diverges")
    runs = evaluate([*models, diverges, project.model()], jobs=2).set_index("model")

    for name, (_, message) in faults.items():
        assert (runs.loc[name, "status"], runs.loc[name, "value"]) == ("error", 0)
        assert message in runs.loc[name, "message"]
    assert "rollouts diverged" in runs.loc["Diverges", "message"]
    assert (runs.loc["Model", "status"], runs.loc["Model", "value"] > 0) == ("ok", True)
    assert set(regimebench.load_results()["model"]) == set(runs.index)
    log = next(Path("results").glob("runs/Raises*/*.log")).read_text()
    assert "got here" in log
    assert "Traceback" in log


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("resevoir", {}, "Did you mean 'reservoir'"),
        ("modle.py:Model", {}, "Did you mean 'model.py'"),
        ("model.py:Modle", {}, "Did you mean 'Model'"),
        ("model.py", {}, "model.py:MyModel"),
        ("nowhere.module:Model", {}, "No module named 'nowhere'"),
        ("model.py:Model", {"tasks": "holstein-qench"}, "Did you mean 'holstein-quench'"),
        ("model.py:Model", {"settings": {"spred": 2}}, "Did you mean 'spread'"),
        ("model.py:Model", {"tasks": "equilibrium-paper"}, "needs find_thresholds"),
        ("model.py:Model", {"name": "lstm"}, "is a baseline's"),
        ("model.py:Model", {"name": "lstm "}, "is a baseline's"),
        ("model.py:Model", {"seeds": 0}, "at least 1"),
        ("model.py:Model", {"split": "tset"}, "Did you mean 'test'"),
        (["model.py:Model", "model.py:Model"], {}, "both called 'Model'"),
        (["model.py:Model", "lstn"], {}, "Did you mean 'lstm'"),
        ("einn", {"settings": {"recipe": "papr"}}, "Did you mean 'paper'"),
        (Persistence(), {}, "Pass the class"),
    ],
)
def test_a_bad_request_is_refused_before_any_work(project, evaluate, model, options, message):
    project.model()
    with pytest.raises(UsageError, match=message):
        evaluate(model, **options)
    assert (project.fits, Path("results").exists()) == (0, False)


def test_numbers_depend_on_the_seed_but_not_on_company_order_name_or_process(project, evaluate):
    model = project.model()
    alone = evaluate(model, seeds=2, results=None)["value"].tolist()
    crowded = evaluate(["persistence", model], seeds=2, jobs=2)["value"].tolist()
    here = evaluate(model, seeds=2, name="other", in_process=True, results=None)["value"].tolist()
    assert alone == crowded[2:] == here
    assert alone[0] != alone[1]


def test_torch_is_seeded_even_if_it_is_imported_late(project, evaluate):
    model = project.model(
        fit="import torch; self.spread += torch.rand(1).item(); assert torch.get_num_threads() == 1"
    )
    first, second = (evaluate(model, results=None).iloc[0] for _ in range(2))
    assert (first["status"], first["value"]) == ("ok", second["value"])


def test_in_process_runs_let_a_debugger_see_the_exception(project, evaluate):
    with pytest.raises(ZeroDivisionError):
        evaluate(project.model(fit="1 / 0"), in_process=True)


def test_an_in_process_model_is_the_callers_own_object(evaluate):
    lock, built = threading.Lock(), []

    def factory():
        with lock:
            built.append(Persistence())
        return built[-1]

    with pytest.raises(UsageError, match="cannot be sent to a worker"):
        evaluate(factory)
    assert evaluate(factory, in_process=True)["status"].item() == "ok"
    assert built


def test_settings_override_presets_and_keep_variants_apart(project, evaluate):
    model = project.model(
        attributes="presets = {'holstein-*': {'spread': 2}, 'logistic-*': {'spread': 9}}"
    )
    runs = pd.concat([evaluate(model), evaluate(model, settings={"spread": np.float32(3)})])
    assert runs[["model", "settings"]].to_numpy().tolist() == [
        ["Model", '{"spread": 2}'],
        ["Model[spread=3.0]", '{"spread": 3.0}'],
    ]


def test_a_preset_may_hold_the_models_own_classes(project, evaluate):
    attributes = "class Half(float): pass\n    presets = {'*': {'spread': Half(0.5)}}"
    run = evaluate(project.model(attributes=attributes)).iloc[0]
    assert (run["status"], run["settings"]) == ("ok", '{"spread": 0.5}')


def test_a_models_open_files_are_flushed(project, evaluate):
    evaluate(project.model(fit="global log; log = open('log.txt', 'w'); log.write('kept')"))
    assert Path("log.txt").read_text() == "kept"


def test_a_thread_that_never_ends_does_not_hold_up_the_result(project, evaluate):
    fit = "import threading; threading.Thread(target=time.sleep, args=[600]).start()"
    assert evaluate(project.model(fit=fit))["status"].item() == "ok"


def test_classes_factories_and_closures_give_the_same_score(evaluate):
    window = 7
    by_class = evaluate(Autoregression, settings={"window": window}, results=None)
    assert by_class["model"].item() == "autoregression[window=7]"
    # A factory is given no presets.
    settings = Autoregression.presets["holstein-[qt]*"] | {"window": window}
    for factory in partial(Autoregression, **settings), lambda: Autoregression(**settings):
        run = evaluate(factory, results=None)
        assert (run["model"].item(), run["value"].item()) == (
            "Autoregression",
            by_class["value"].item(),
        )


def test_a_script_needs_no_main_guard_and_its_changes_in_memory_count(project, evaluate):
    project.model(
        "source/model.py", fit="self.spread = SCALE", attributes="global SCALE; SCALE = 1"
    )
    project.write("source/metrics.py", "raise SystemExit('shadowed')")
    project.write("source/tasks.py", "raise SystemExit('shadowed')")
    project.write(
        "source/script.py",
        """
        import model, regimebench
        class Local(model.Model):
            pass
        model.SCALE = 2
        frame = regimebench.evaluate([model.Model, Local], "holstein-quench", split="dev")
        print(*frame.query("metric == 'score'")["value"])
        """,
    )
    script = partial(subprocess.check_output, [sys.executable, "source/script.py"], text=True)
    expected = evaluate(project.model(), settings={"spread": 2}, results=None)["value"].item()
    assert list(map(float, script().split())) == [expected, expected]
    script()
    # Both run again, as the same versions.
    assert project.fits == 1 + 2 + 2
    assert regimebench.load_results(superseded=True)["model_fingerprint"].nunique() == 2


def test_a_model_file_that_calls_evaluate_does_not_recurse(project, evaluate):
    project.write("loop.py", "import regimebench\nregimebench.evaluate('loop.py:Model')")
    with pytest.raises(UsageError, match="calls evaluate when it is imported"):
        evaluate("loop.py:Model")


def test_the_rows_hold_all_that_is_needed_to_recompute_the_score(project):
    del project.forecast  # The usual model, which has a climate to measure.
    model = project.model(
        attributes="pretrained = True; save = lambda self, to: (to / 'w').write_text('1')"
    )
    frame = regimebench.evaluate(model, "holstein-transfer", quiet=True)
    pd.testing.assert_frame_equal(frame, regimebench.load_results())
    score, ranked = frame.iloc[0], frame[frame["points"].notna()]

    def recomputed(values):
        share = np.log(ranked["worst"] / values) / np.log(ranked["worst"] / ranked["best"])
        return (100 * share.clip(0, 1) * ranked["gate_passed"]) @ ranked["weight"]

    assert (len(ranked), ranked["weight"].sum()) == (10, pytest.approx(1))
    assert score["value"] == pytest.approx(recomputed(ranked["value"]))
    assert score["replicates"] == pytest.approx(
        [recomputed(v) for v in np.stack(ranked["replicates"]).T]
    )
    assert (score["pretrained"], score["uses_equations"], score["public"]) == (True, False, True)
    assert min(score["fit_seconds"], score["predict_seconds"], score["peak_memory_mb"]) > 0
    evidence = regimebench.load_evidence("Model", "holstein-transfer")
    assert evidence["coupling=0.8/autocorrelation"].shape == (201,)
    assert next(Path("results").glob("runs/*/*.saved/w")).read_text() == "1"


def test_a_python_that_is_installed_through_a_link_knows_its_own_library(project):
    """As Homebrew's is: its prefix is spelled one way, and its modules are found another."""
    Path("linked").symlink_to(sys.base_prefix)
    project.model()
    project.write(
        "script.py",
        """
        import sys, sysconfig
        link = f"{sys.path[0]}/linked"
        sysconfig.get_config_vars().update(installed_base=link, installed_platbase=link)
        assert sysconfig.get_path("stdlib").startswith(link)
        import regimebench
        from model import Model
        print(regimebench.evaluate(Model, "holstein-quench", split="dev")["status"][0])
        """,
    )
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "ok\n"


def test_a_worker_does_not_inherit_the_allocator_setting_of_dask(project, evaluate, monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    model = project.model(fit="assert 'MALLOC_TRIM_THRESHOLD_' not in os.environ")
    assert evaluate(model)["status"].item() == "ok"


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_run_names_a_gpu_only_if_it_used_one(evaluate, device):
    import torch

    run = evaluate("lstm", settings={"steps": 5, "device": device}).iloc[0]
    assert (torch.cuda.get_device_name() in run["machine"]) == (device == "cuda")


def test_the_versions_that_a_model_declares_are_stored_without_secrets(project, evaluate):
    model = project.model(fit="self.versions = {'weights': 'abc', 'api_key': 'sk-1', 'numpy': '0'}")
    found = json.loads(evaluate(model)["versions"].iloc[0])
    assert (found["weights"], found["api_key"]) == ("abc", "<hidden>")
    assert found["numpy"] == np.__version__
