import re
import shlex

import pytest
from playwright.sync_api import expect

from benchmarks.harness import Cli
from tests.browser import offline_page


def test_the_demo_recovers_what_it_planted_and_its_report_strikes_an_embryo_out(cli, installed):
    printed = Cli(cli.home)("demo")
    (fit,) = cli.rows("FROM arrhenius_fits")
    assert fit["ea_kj_mol"] == pytest.approx(65, abs=3)
    assert f"planted 65.0 kJ/mol, recovered {fit['ea_kj_mol']:.1f}" in printed
    assert (fit["max_temperature_c"], fit["n_dead"], fit["n_withheld"]) == (32, 3, 0)
    assert cli.value("SELECT list(temperature_c) FROM arrhenius_points WHERE NOT used AND residual_ln < -0.1") == [35]
    assert cli.value("SELECT reference_set FROM models") == "demo"

    assert ("━" in printed, len(printed.splitlines()) < 20) == (False, True)
    address = re.search(r"file://\S+", printed)[0]
    assert address in cli("report")
    fastest = cli.value("SELECT arg_max(embryo_id, rate) FROM arrhenius_embryos WHERE temperature_c = 32")
    with offline_page() as page:
        page.goto(address)
        expect(page.locator("#answer")).to_contain_text(f"(Ea) is {fit['ea_kj_mol']:.1f} kJ/mol")
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 300).length") == 6
        expect(page.locator("#doses")).to_have_count(0)

        page.get_by_role("link", name="demo-32-0c").click()
        expect(page.locator(".raw rect")).to_have_count(3 * 6)
        card = page.locator(f"[id='{fastest}']")
        card.scroll_into_view_if_needed()
        expect(card.locator("figcaption").first).to_contain_text("15.0 h")
        before = card.locator(".pair").screenshot()
        card.get_by_role("slider").fill("15")
        stage_hpf = cli.value(f"SELECT stage_hpf FROM trajectories WHERE embryo_id = '{fastest}' AND frame = 15")
        own, reference = card.locator("figcaption").all_inner_texts()
        assert own == f"5.0 h, age 7.0 hpf\nstage {stage_hpf:.1f} hpf"
        assert float(reference.split()[1]) == pytest.approx(stage_hpf, abs=0.3)
        assert card.locator(".pair").screenshot() != before

        card.get_by_label("Mark").check()
        expect(page.get_by_role("button", name="Save")).to_be_disabled()
        page.get_by_label("Reason", exact=True).fill("it's $(out) of focus")
        page.reload()
        cli(*shlex.split(page.get_by_label("Command").input_value())[1:])
        page.reload()
        expect(card).to_contain_text("excluded it's $(out) of focus")
        expect(card.get_by_label("Mark")).not_to_be_checked()

        (after,) = cli.rows("FROM arrhenius_fits")
        assert (after["n_excluded"], round(after["ea_kj_mol"], 1) < round(fit["ea_kj_mol"], 1)) == (1, True)
        page.goto(address)
        expect(page.locator("#answer")).to_contain_text(f"(Ea) is {after['ea_kj_mol']:.1f} kJ/mol")
