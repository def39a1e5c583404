import csv
import json
import re
import shutil
import xml.etree.ElementTree as ET

import pytest
from helpers import cli, needs, needs_module, problems, read, write

from codegen_rerank import Options, compare, evaluate, explain, format_run, report
from codegen_rerank.views.differences import format_comparison, junit
from codegen_rerank.views.tables import Table

HOSTILE = "</script><img src=x onerror=alert(1)><!--[a](b)|`\x1b[31m\x00\ud800\u202e&"


@pytest.fixture(scope="module")
def browser():
    needs_module("playwright")
    needs(shutil.which("chromium"), "chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def opened(browser, path, **options):
    page, trouble = browser.new_page(**options), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: trouble.append(dialog))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request))
    page.goto(path.as_uri())
    return page, trouble


@pytest.fixture(scope="module")
def hostile(tmp_path_factory, any_sandbox):
    folder = tmp_path_factory.mktemp("hostile")
    tasks = write(
        folder / "p.jsonl",
        [row | {"task_id": HOSTILE} for row in read(problems(folder / "p.jsonl", 1))],
    )
    runs = []
    for name, text in (
        ("old", "    return x + 1"),
        (HOSTILE, f"    print({HOSTILE[:-4]!r}); raise ValueError({HOSTILE!r})"),
    ):
        rows = [
            {"task_id": HOSTILE, "completion": t, HOSTILE: 1}
            for t in [text] * 9 + [f"    '{HOSTILE}'"]
        ]
        (folder / "s.jsonl.settings.json").write_text(json.dumps({"model": name}))
        options = Options(rerankers=["ucs", f"field:{HOSTILE}"])
        runs.append(
            evaluate(
                write(folder / "s.jsonl", rows),
                tasks,
                folder / str(len(runs)),
                options,
                sandbox=any_sandbox,
            )
        )
    return compare(*runs)


def test_the_page_works_by_keyboard_offline_and_in_both_themes(browser, demo_run, tmp_path):
    path = report(demo_run, tmp_path / "report.html")
    page, trouble = opened(browser, path)
    assert (
        page.locator("#leaderboard tbody tr").count()
        == page.locator("#curves polyline").count()
        == 7
    )
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.type("VOWELS")
    assert page.inner_text("#count") == "1 of 10 tasks"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_selector(".group pre .keyword")
    assert "wrong_answer" in page.inner_text("#tasks") and "behave like it" in page.inner_text(
        "#tasks"
    )
    colour = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(colour) != opened(browser, path, color_scheme="dark")[0].evaluate(colour)
    assert trouble == []


def test_hostile_text_stays_text_in_the_page(browser, hostile, tmp_path):
    page, trouble = opened(browser, report(hostile, tmp_path / "report.html"))
    page.click(".task > summary")
    page.wait_for_selector(".group pre")
    for selector in (
        "h1",
        "#findings",
        "#leaderboard",
        ".task > summary",
        ".group pre",
        ".group dl",
    ):
        assert "</script><img src=x" in page.inner_text(selector)
    assert "REGRESSION" in page.inner_text("#verdict")
    assert page.locator("img").count() == 0 and trouble == []


def test_hostile_text_stays_text_everywhere_else(hostile):
    markdown = format_comparison(hostile, "markdown") + format_run(hostile.new, "markdown")
    texts = [
        format_comparison(hostile),
        explain(hostile.new, HOSTILE),
        markdown,
        junit([(HOSTILE, hostile)]),
    ]
    texts += [
        cli("export", hostile.new.path, "--format", style).stdout
        for style in ("text", "csv", "latex")
    ]
    for text in texts:
        assert "onerror" in text and not re.search("[\x00\x1b\ud800\u202e]", text)
    assert not re.search(r"(?<!\\)(<img|\[a\]|`)", markdown)
    assert "</script>" in ET.fromstring(texts[3]).find("testsuite").get("name")
    cells = list(csv.reader(Table(["name", "gain"], [["=1+1", "-1.5"]]).render("csv").splitlines()))
    assert cells[1] == ["'=1+1", "-1.5"]
