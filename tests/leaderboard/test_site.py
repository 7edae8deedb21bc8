"""What a build writes. `test_browser.py` looks at the pages."""

import html
import re

import pandas as pd
import pytest

from regimebench import UsageError, build_leaderboard, evaluate, generate, load_evidence
from regimebench.leaderboard.figures import evidence_figure
from regimebench.leaderboard.site import build_site

SMALL = build_leaderboard(None, "einn", "equilibrium-paper")


def test_the_manual_and_the_code_are_linked_only_where_they_exist(tmp_path):
    def links(**options):
        pages = build_site(SMALL, tmp_path, **options).parent.glob("*.html")
        return {link for page in pages for link in re.findall(r'href="(.*?)"', page.read_text())}

    assert not any(link.startswith("manual") for link in links())
    (tmp_path / "manual").mkdir()
    (tmp_path / "manual/index.html").touch()
    assert {"manual/index.html", "https://a.example/b"} <= links(repository="https://a.example/b")
    with pytest.raises(UsageError, match="must start with https"):
        build_site(SMALL, tmp_path, repository="javascript:alert(1)")


def test_the_front_page_has_its_picture_if_the_published_run_is_on_the_board(tmp_path):
    for board, shown in (build_leaderboard(None, "lstm*", "paper"), True), (SMALL, False):
        assert ("figures/front.js" in build_site(board, tmp_path).read_text()) == shown


def test_the_model_on_the_page_for_entering_gets_a_score(tmp_path):
    page = build_site(SMALL, tmp_path / "site").with_name("enter.html").read_text()
    (code,) = re.findall(r'<code id="example">(.*?)</code>', page, re.DOTALL)
    (tmp_path / "mine.py").write_text(html.unescape(code))
    options = {"split": "dev", "results": None, "in_process": True, "quiet": True}
    runs = evaluate(f"{tmp_path}/mine.py:Mine", "holstein-quench", **options)
    assert (runs["message"].iloc[0], runs["value"].iloc[0] > 30) == ("", True)


def test_a_pdf_is_drawn_again_only_if_its_run_has_changed(tmp_path):
    def pdf(**settings):
        options = {"name": "mine", "results": tmp_path, "in_process": True, "quiet": True}
        evaluate("continuation", "equilibrium-paper", 1, settings, **options)
        site = build_site(build_leaderboard(tmp_path, ["mine", "einn"], "paper"), tmp_path / "site")
        (file,) = site.parent.glob("figures/*.pdf")
        return file.read_bytes()

    # A PDF holds the time of its making, so equal bytes were not drawn twice.
    first = pdf()
    assert pdf() == first != pdf(starts=1)


def test_a_rebuild_removes_the_pages_of_models_left_out_and_nothing_else(tmp_path):
    build_site(build_leaderboard(None, "lstm", "logistic-clean"), tmp_path)
    assert list(tmp_path.rglob("*lstm*"))
    (tmp_path / "figures/mine.png").touch()
    build_site(build_leaderboard(None, "continuation", "paper"), tmp_path)
    assert not list(tmp_path.rglob("*lstm*"))
    assert (tmp_path / "figures/mine.png").exists()


@pytest.mark.parametrize("name", ["index.html", "site.css", "tables/equilibrium-paper.tex"])
def test_a_users_own_file_stops_the_build_before_anything_is_written(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("my own")
    with pytest.raises(UsageError, match=f"overwrite .*{name}"):
        build_site(SMALL, tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["my own"]


def test_the_answers_of_a_private_evaluation_stay_out_unless_asked_for(tmp_path):
    options = {"results": tmp_path, "in_process": True, "quiet": True}
    generate("equilibrium-paper", 731905284617, tmp_path / "data")
    evaluate("continuation", name="mine", data=tmp_path / "data", **options)
    for private in (True, False):
        site = build_site(build_leaderboard(tmp_path, "mine"), tmp_path / "site", private).parent
        evidence = pd.read_parquet(site / "leaderboard.parquet")["evidence"]
        assert (evidence.notna().any(), any(site.glob("figures/mine*"))) == (private, private)


def test_a_diverged_run_can_still_be_drawn(tmp_path):
    class Diverges:
        def fit(self, train, validation, rng):
            pass

        def forecast(self, query, rng):
            return rng.random((len(query.parameters), query.steps, 1)) * float("inf")

    evaluate(Diverges, "paper", results=tmp_path, in_process=True, quiet=True)
    for task, panels in ("logistic-clean", 5), ("holstein-quench", 7):
        figure = evidence_figure(task, load_evidence("Diverges", task, results=tmp_path))
        figure.savefig(tmp_path / "figure.png")
        assert len(figure.axes) == panels
