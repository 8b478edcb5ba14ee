"""Each kind of --report, opened in headless Chromium."""

import html
import re
import shutil

import pytest
from command_line import settings
from program import QUICK, ROOT, RUN, SCENARIO, document_of, number_in, scenario_named

DETAILS = {"trainer", "servers", "queue_depth", "in_flight", "staleness_histogram", "lengths"}
CURVES = {"tokens_per_second", "mean_staleness_steps", "drop_fraction"}
SWEEP = ("sweep", SCENARIO, "--vary", "max_staleness=0,2,4")
# The command, and the charts that its report must have.
KINDS = {
    "run": (("run", SCENARIO), DETAILS),
    "replay": (("replay", RUN, "--set", "max_staleness=8"), DETAILS | {"metric:buffer_qsize"}),
    "tune": (("tune", RUN), DETAILS | CURVES),
    "gpus": (("tune", SCENARIO, "--gpus", "3", "--set", "max_steps=12"), DETAILS | {"front"}),
    "sweep": (SWEEP, CURVES),
    "words": (("sweep", SCENARIO, "--vary", "weight_sync.kv_cache=keep,recompute"), CURVES),
    "grid": ((*SWEEP, "--vary", "max_inflight_tasks=-1,16"), {"heat:tokens_per_second", "heat:mean_staleness_steps"}),
    "cube": ((*SWEEP, "--vary", "max_inflight_tasks=16", "--vary", "weight_sync_steps=1,2"), {"front"}),
    "compare": (("compare", SCENARIO, "--frameworks", "trl,areal"), {"tokens_per_second", "gpu_hours"}),
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Gives a kind's document and report, each made once."""
    folder = tmp_path_factory.mktemp("reports")
    documents = {}

    def made(kind):
        file = folder / f"{kind}.html"
        if kind not in documents:
            documents[kind] = document_of(*KINDS[kind][0], *QUICK, "--report", file)
        return documents[kind], file

    return made


@pytest.fixture
def opened(browser):
    """Opens a file. The test fails if the page logs anything, throws, opens a dialog or asks for another resource."""
    troubles = []
    pages = []

    def open_file(file, width=1200, scheme="light", unfold=True):
        page = browser.new_page(viewport={"width": width, "height": 900}, color_scheme=scheme, offline=True)
        pages.append(page)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == file.as_uri() or troubles.append(request.url))
        page.goto(file.as_uri())
        if unfold:
            page.evaluate("dispatchEvent(new Event('beforeprint'))")
        return page

    yield open_file
    for page in pages:
        page.close()
    assert troubles == []


def attributes(page, selector, name):
    return page.locator(selector).evaluate_all("(nodes, name) => nodes.map((node) => node.getAttribute(name))", name)


def cells(page, selector):
    return page.locator(selector).evaluate_all("(rows) => rows.map((row) => [...row.cells].map((c) => c.textContent))")


def read_off(page, chart, selector, name):
    """The values that marks stand for, read off their height against the chart's grid as a person would."""
    within = f'[data-chart="{chart}"]'
    ticks, heights = ([float(text) for text in attributes(page, f"{within} .grid", key)] for key in ("data-y", "y1"))
    per_pixel = (ticks[-1] - ticks[0]) / (heights[-1] - heights[0])
    return [ticks[0] + (float(y) - heights[0]) * per_pixel for y in attributes(page, f"{within} {selector}", name)]


@pytest.mark.parametrize("kind", KINDS)
def test_each_report_has_its_charts_and_costs_and_fits_a_phone(kind, report, opened):
    document, file = report(kind)
    page = opened(file, width=360, scheme="dark")
    assert set(attributes(page, "figure", "data-chart")) >= KINDS[kind][1]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not re.search(r"NaN|undefined|Infinity", page.inner_html("main"))
    costs = document.get("costs") or document["current"]["costs"]
    assert [(row[0], row[1]) for row in cells(page, "#costs tbody tr")] == [(c["key"], c["source"]) for c in costs]


def test_the_page_follows_the_colour_scheme(report, opened):
    def brightness(scheme):
        style = "getComputedStyle(document.body)"
        colours = opened(report("run")[1], scheme=scheme).evaluate(f"[{style}.backgroundColor, {style}.color]")
        return [sum(map(int, re.findall(r"\d+", colour))) / 765 for colour in colours]

    assert brightness("light") == pytest.approx([1, 0], abs=0.15)
    assert brightness("dark") == pytest.approx([0, 1], abs=0.15)


def test_run_shows_the_documents_figures(report, opened):
    document, file = report("run")
    page = opened(file)
    shown = {row[0]: row[1] for row in cells(page, "#summary tbody tr")}
    for label, key in [("step time", "seconds_per_step"), ("trained tokens/s", "tokens_per_second")]:
        assert number_in(shown[label]) == pytest.approx(document["summary"][key]["value"], rel=0.005)
    assert document["limit"] in page.inner_text("#lead")
    shares = read_off(page, "staleness_histogram", "rect", "y")
    assert shares == pytest.approx(document["histograms"]["staleness_steps"]["shares"])
    assert sum(read_off(page, "lengths", "rect", "y")) == pytest.approx(1)
    assert sum(read_off(page, "lengths", "circle", "cy")) == pytest.approx(1)
    widths = page.locator('[data-chart="trainer"] .stack i').evaluate_all("(all) => all.map((i) => i.offsetWidth)")
    times_s = [time_s for time_s in document["time_per_step"]["trainer"].values() if time_s > 0]
    assert [width / sum(widths) for width in widths] == pytest.approx([t / sum(times_s) for t in times_s], abs=0.005)


def test_replay_draws_each_recorded_metric_over_its_band(report, opened):
    document, file = report("replay")
    page = opened(file)
    for name, metric in document["metrics"].items():
        assert read_off(page, f"metric:{name}", "circle", "cy") == pytest.approx(metric["recorded"], abs=1e-9)
        assert page.locator(f'[data-chart="metric:{name}"] .band').count() == 1
    assert "max_staleness=8" in page.inner_text("#what_if")


def test_tune_marks_the_current_and_recommended_values_on_its_curves(report, opened):
    document, file = report("tune")
    page = opened(file)
    values = [point["config"]["max_inflight_tasks"] for point in document["points"]]
    best = document["best"]["config"]["max_inflight_tasks"]
    for key in CURVES:
        expected = [point["summary"][key]["value"] for point in document["points"]]
        assert read_off(page, key, "circle", "cy") == pytest.approx(expected, abs=1e-9)
        places = attributes(page, f'[data-chart="{key}"] circle', "cx")
        for role, value in [("recommended", best), ("current", 32), ("automatic", 96)]:
            guide = f'[data-chart="{key}"] [data-mark="{role}: {value}"] line'
            assert attributes(page, guide, "x1") == [places[values.index(value)]]
    assert page.inner_text("#paste pre") == f"max_inflight_tasks={best}"
    assert page.inner_text("#commands pre").splitlines() == document["launch"]["commands"]


def test_a_colleague_sees_what_ran_and_the_answer_first(report, opened):
    page = opened(report("replay")[1])
    assert page.inner_text("#command pre") == f"grposim replay {RUN} --repeats 3 --set max_staleness=8"
    order = attributes(page, "section", "id")
    assert order.index("decision") < order.index("lead") < order.index("time") < order.index("metrics")


def test_tune_opens_with_the_decision_and_folds_the_details_away(report, opened):
    document, file = report("tune")
    page = opened(file, unfold=False)
    best = document["best"]["config"]["max_inflight_tasks"]
    assert f"max_inflight_tasks to {best}" in page.inner_text("#headline")
    assert cells(page, "#decision tbody tr")[0] == ["max_inflight_tasks", "32", str(best)]
    assert attributes(page, "main > section", "id") == ["decision", "paste", "pipeline", "explorer", "lead"]
    assert page.locator(".pipeline .limit b").first.inner_text().lower() == document["current"]["bottleneck"]
    assert not page.locator("#points table").is_visible()
    page.click("#points summary")
    page.locator("#points svg").first.wait_for()


def test_what_would_stop_the_run_stands_above_the_commands(tmp_path, opened):
    words = ["--set", "max_staleness=0", "--set", "max_inflight_tasks=-1", "--vary", "max_inflight_tasks=-1,16"]
    document = document_of("tune", SCENARIO, *words, *QUICK, "--report", tmp_path / "tune.html")
    page = opened(tmp_path / "tune.html")
    assert attributes(page, "main > section", "id")[:3] == ["decision", "obstacles", "paste"]
    assert document["current"]["failure"] in page.inner_text("#obstacles")
    page.get_by_role("radio").first.check()
    assert "Would fail" in page.inner_text("#choice")


@pytest.mark.parametrize("source", [SCENARIO, "HARDWARE"])
def test_every_control_shows_the_figures_that_run_gives(source, tmp_path, opened):
    if source == "HARDWARE":
        source = tmp_path / "plan.yaml"
        document_of("init", "verl-fully-async", "--gpu", "H100", "--model", "Qwen3-4B", "--gpus", 4, "-o", source)
    terms = ["--price-per-gpu-hour", 2, *QUICK]
    explorer = document_of("tune", source, *terms, "--report", tmp_path / "tune.html")["explorer"]
    assert 2 <= len(explorer["controls"]) <= 4
    assert (tmp_path / "tune.html").stat().st_size < 2e6
    page = opened(tmp_path / "tune.html", width=390)
    places = [control["recommended"] for control in explorer["controls"]]
    for row, control in enumerate(explorer["controls"]):
        page.locator("fieldset").nth(row).locator(":checked").focus()
        page.keyboard.press("ArrowRight")
        places[row] = (places[row] + 1) % len(control["values"])
        index = 0
        for place, one in zip(places, explorer["controls"], strict=True):
            index = index * len(one["values"]) + place
        point = explorer["points"][index]
        changes = {change["key"]: "null" if change["value"] is None else change["value"] for change in point["changes"]}
        ran = document_of("run", source, *settings(changes), *terms)
        assert point["summary"] == ran["summary"]
        shown = {cell[0]: cell[1:] for cell in cells(page, "#choice tbody tr")}
        figures = ran["summary"] | ran
        for label, key in [
            ("step time", "seconds_per_step"),
            ("trained tokens/s", "tokens_per_second"),
            ("price of the whole run", "price"),
        ]:
            assert [number_in(text) for text in shown[label]] == pytest.approx(
                [figures[key]["value"], figures[key]["low"]], rel=0.005
            )
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    choice = page.inner_text("#choice")
    page.reload()
    assert page.inner_text("#choice") == choice


def test_the_button_copies_the_lines_of_the_choice(report, opened):
    document, file = report("tune")
    page = opened(file)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("radio").first.check()
    page.click("#choice button")
    page.get_by_text("Copied").wait_for()
    first = document["explorer"]["controls"][0]
    assert page.evaluate("navigator.clipboard.readText()") == f"max_inflight_tasks={first['values'][0]}"


@pytest.mark.parametrize(("kind", "section"), [("tune", "points"), ("compare", "cases"), ("gpus", "front")])
def test_a_phone_shows_the_deciding_columns_without_scrolling(kind, section, report, opened):
    table = opened(report(kind)[1], width=390).locator(f"#{section} .table").first
    edges = table.locator("th").evaluate_all("(all) => all.map((th) => [th.textContent, th.getBoundingClientRect()])")
    seen = {title for title, box in edges if box["width"] > 0 and box["right"] <= 390}
    assert seen >= {"gain", "staleness (steps)", "dropped"}


def test_the_heat_map_holds_every_point(report, opened):
    document, file = report("grid")
    header, *rows = cells(opened(file), '[data-chart="heat:tokens_per_second"] tr')
    shown = {(int(row[0]), int(column)): row[i] for row in rows for i, column in enumerate(header) if i > 0}
    assert len(shown) == len(document["points"])
    assert "fails" in shown.values()
    for point in document["points"]:
        text = shown[point["config"]["max_staleness"], point["config"]["max_inflight_tasks"]]
        if point["summary"]:
            assert number_in(text) == pytest.approx(point["summary"]["tokens_per_second"]["value"], rel=0.005)
        else:
            assert text == "fails"


def test_compare_puts_gpu_hours_beside_speed(report, opened):
    document, file = report("compare")
    header, *rows = cells(opened(file), "#cases .table >> nth=0 >> tr")
    for row, point in zip(rows, document["points"], strict=True):
        shown = dict(zip(header, row, strict=True))
        assert number_in(shown["GPU-hours"]) == pytest.approx(point["gpu_hours"]["value"], rel=0.005)
        assert number_in(shown["s/step"]) == pytest.approx(point["summary"]["seconds_per_step"]["value"], rel=0.005)


@pytest.mark.parametrize("name", ["<script>", "</script><img src=x onerror=alert(1)><!--&amp;{{script}}"])
def test_a_name_stays_text(name, tmp_path, opened):
    shutil.copytree(ROOT / RUN, tmp_path / "runs" / name.replace("/", "_"))
    document_of("replay", name.replace("/", "_"), *QUICK, "--report", "../replay.html", cwd=tmp_path / "runs")
    scenario = scenario_named(tmp_path, name + ".yaml")
    document_of("compare", scenario, "--frameworks", "trl", *QUICK, "--report", "compare.html", cwd=tmp_path)
    for file, shown in [("replay.html", name.replace("/", "_")), ("compare.html", scenario)]:
        page = opened(tmp_path / file)
        assert page.inner_text("h1").startswith(shown + ": ")
        assert page.locator("script").count() == 3
        assert page.locator("img").count() == 0


def test_a_report_draws_inside_a_notebooks_frame(report, opened, tmp_path):
    source = html.escape(report("run")[1].read_text(encoding="utf-8"))
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f'<!doctype html><iframe sandbox="allow-scripts" width="800" srcdoc="{source}"></iframe>')
    chart = opened(notebook).frame_locator("iframe").locator('[data-chart="queue_depth"] svg')
    assert 300 < float(chart.get_attribute("width")) < 400


def test_a_report_that_loads_with_no_width_draws_once_it_has_one(report, opened, tmp_path):
    file = tmp_path / "hidden.html"
    file.write_text(report("run")[1].read_text(encoding="utf-8").replace("<main>", "<main hidden>"), encoding="utf-8")
    page = opened(file)
    chart = page.locator('[data-chart="queue_depth"] svg')
    assert chart.count() == 0
    page.evaluate("document.querySelector('main').hidden = false")
    assert float(chart.get_attribute("width")) > 300
