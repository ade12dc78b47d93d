"""The server's page in headless Chromium. With HETRA_SCREENSHOTS set to a folder, it leaves pictures there."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from conftest import BUILD, needs
from playwright.sync_api import expect, sync_playwright
from served import ODD_NAME, SAMPLES, TOKEN, Server, fill, site

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")


@pytest.fixture
def page(request):
    needs(shutil.which("chromium") and (BUILD / "lib/hetra/http/server.so").exists(), "Chromium and libmicrohttpd")
    fill(hetra.Market("m.db"))
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        opened.asked, faults = [], []
        opened.on("request", lambda sent: opened.asked.append(sent))
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("dialog", lambda dialog: faults.append(dialog))
        yield opened
        if folder := os.environ.get("HETRA_SCREENSHOTS"):
            opened.screenshot(path=f"{folder}/{request.node.name}.png", full_page=True)
        assert (faults, opened.title()) == ([], "hetra market")


def drop(page, name):
    files = page.evaluate_handle(
        "([name, text]) => { const made = new DataTransfer(); made.items.add(new File([text], name)); return made; }",
        [name, Path(name).read_text()],
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": files})


def test_browsing_shows_users_text_as_text(page, tmp_path):
    with Server(tmp_path, token=False) as server:
        page.goto(server.url)
        names = page.locator("#learnwares td:first-child")
        expect(names).to_have_text([ODD_NAME, "north", "south"])
        expect(page.locator("#learnwares td:last-child").first).to_have_text("<script>alert(2)</script>")
        page.select_option("#target", "price")
        page.fill("#column", "AGE")
        expect(names).to_have_text([ODD_NAME, "north"])
        page.select_option("#tag", "t0")
        expect(names).to_have_text(["north"])
        assert all(sent.url.startswith(server.url) for sent in page.asked)


def test_a_dropped_specification_gives_a_verdict_a_picture_and_a_bundle(page, tmp_path):
    mine = pd.concat([site(0, 10, 200), site(8, 11, 100)]).drop(columns="zone")
    user_spec = hetra.spec.create(mine, exclude="price")
    user_spec.save("need.json")
    expected = hetra.Market("m.db").search(user_spec).learnwares
    with Server(tmp_path, token=False) as server:
        page.goto(server.url)
        expect(page.locator("#market")).to_be_visible()
        drop(page, "need.json")
        expect(page.locator("#verdict")).to_have_text("Match:")
        north, south = (f"{weight:.3f}" for weight in expected["weight"])
        cells = ["north", "1", north, "rooms, area, age", "zone", "south", "1", south, "rooms, area", "zone"]
        expect(page.locator("#matches td")).to_have_text(cells)
        expect(page.locator("#picture circle.own")).to_have_count(len(user_spec.points))
        page.select_option("#across", label="rooms")
        page.select_option("#up", label="area")
        expect(page.locator("#picture circle")).to_have_count(len(user_spec.points) + 40)
        with page.expect_download() as download:
            page.click("#download")
        download.value.save_as("bundle.db")
        assert len(hetra.Market("bundle.db").reuse(mine)) == len(mine)


def test_a_private_market_asks_for_its_token_and_no_table_is_sent(page, tmp_path):
    far = site(-9, 0)
    far.to_csv("rows.csv")
    hetra.spec.create(far, exclude="price").save("far.json")
    with Server(tmp_path, "--private") as server:
        page.goto(server.url)
        for token, problem in [("wrong", "the token is unknown, or has been revoked"), (TOKEN, "")]:
            page.fill("#token", token)
            page.press("#token", "Enter")
            expect(page.locator("#problem")).to_have_text(problem)
        drop(page, "rows.csv")
        expect(page.locator("#problem")).to_contain_text("not a specification, so it was not sent")
        assert [sent for sent in page.asked if sent.method == "POST"] == []
        page.set_input_files("#spec", "far.json")
        expect(page.locator("#verdict")).to_have_text("No match:")
        expect(page.locator("#download")).to_be_hidden()


def test_a_reader_gives_a_token_and_sees_owners_versions_and_what_files_hold(page, tmp_path, monkeypatch):
    market = hetra.Market("m.db")
    reader = market.add_token("auditor", "reader")
    monkeypatch.setenv("HETRA_TOKEN", market.add_token("<b>east</b>", "writer"))
    with Server(tmp_path, token=False) as server:
        served = hetra.Market(server.url)
        served.add("east", SAMPLES / "svm-1.json", SAMPLES / "spec-1.json", allow_rows=True)
        served.add("east", SAMPLES / "linear-svm-1.json", SAMPLES / "spec-1.json", replace=True)
        page.goto(server.url)
        expect(page.locator("#problem")).to_contain_text("needs a token")
        page.fill("#token", reader)
        page.press("#token", "Enter")
        expect(page.locator("#site")).to_have_text("auditor (reader)")
        row = page.locator("#learnwares tr").nth(1)
        expect(row.locator("td")).to_contain_text(["east", "<b>east</b>", "2", "no training row"])
        row.locator("button").click()
        expect(page.locator("#versions tr")).to_contain_text(["no training row", "4 training rows"])
        expect(page.locator("#versions code")).to_have_text(list(served.history("east")["sha256"][::-1]))
