"""Drives the explorer's page in headless Chromium."""

import shutil

import pytest
from harness import EXAMPLES, gmir
from playwright.sync_api import sync_playwright

import mir

DIGITS = EXAMPLES / "digits.ll"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
MARKUP = "</script><img src=x onerror=alert(1)>{{DATA}}<!--"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. Afterwards it must have logged nothing, and asked for nothing but itself."""
    page, path, complaints, requests = browser.new_page(), tmp_path / "page.html", [], []
    page.set_viewport_size({"width": 1400, "height": 900})
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(*arguments, status=0):
        assert gmir("explore", *arguments, "-o", path).status == status
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert (complaints, requests) == ([], [path.as_uri()])


def rows(page, column, kind=""):
    return page.locator(f'.column[data-title="{column}"] .row{kind}')


def texts(page, column, kind=".lit"):
    return [" ".join(text.split()) for text in rows(page, column, kind).all_text_contents()]


def test_a_click_lights_up_descendants_and_ancestors(visit):
    page = visit(DIGITS)
    rows(page, "source").filter(has_text="udiv").click()
    assert texts(page, "read") == ["%rest:_(s32) = G_UDIV %left, 10"]
    assert [text.split()[2] for text in texts(page, "combine")] == ["G_UMULH", "G_LSHR"]
    assert [text.split()[2] for text in texts(page, "binary")] == [
        "OpExtInst",
        "OpShiftRightLogical",
    ]
    rule = page.locator("#rule").inner_text()
    assert "division.py" in rule and "def divide_by_multiplying(" in rule

    rows(page, "binary").filter(has_text="OpISub").click()
    assert texts(page, "source") == ["16 %digit = sub i32 %left, %tens"]
    assert texts(page, "read") == ["%digit:_(s32) = G_SUB %left, %tens"]
    page.keyboard.press("Escape")
    assert page.locator(".lit").count() == 0


def test_stepping_through_rewrites(visit):
    page = visit(DIGITS)
    rows(page, "source").filter(has_text="udiv").click()
    page.locator("#details").get_by_role("button", name="step").first.click()
    assert texts(page, "code", ".removed") == ["- %rest:_(s32) = G_UDIV %left, 10"]
    assert any("G_UMULH" in text for text in texts(page, "code", ".added"))
    number = int(page.locator("#counter").inner_text().split()[0])
    page.keyboard.press("n")
    assert page.locator("#counter").inner_text().startswith(f"{number + 1} of")
    assert not any("G_UDIV" in text for text in texts(page, "code", ""))
    page.get_by_role("button", name="previous").click()
    assert "divide_by_multiplying" in page.locator("#rule h2").inner_text()
    page.keyboard.press("Home")
    shown = "() => document.querySelectorAll('.added, .removed').length"
    for _ in range(int(page.locator("#counter").inner_text().split()[-1])):
        assert page.evaluate(shown) > 0
        page.keyboard.press("n")


def test_every_view_by_keyboard_on_three_targets(visit):
    page = visit(DIGITS, "-t", "vulkan", "-t", "dxil", "-t", "amdgpu", "--local-size", 64)
    press = page.keyboard.press
    press("/")
    page.keyboard.type("udiv")
    for key in ("Enter", "Escape", "ArrowDown", "ArrowRight"):
        press(key)
    assert texts(page, "read", ".chosen") == ["%tens:_(s32) = G_MUL %rest, 10"]

    press("5")
    for target, opcode in {"vulkan": "OpIMul", "dxil": "mul i32", "amdgpu": "v_m"}.items():
        assert opcode in texts(page, target)[0]

    press("3")
    before, after = (page.locator(f'[data-title="{x} structurize"]') for x in ("before", "after"))
    assert before.locator(".block").count() == 3 < after.locator(".block").count()
    assert before.locator(".merge").count() == 0 < after.locator(".edge.merge").count()
    assert before.locator(".block.lit text").first.text_content() == "loop:"

    for key in "tt4":
        press(key)
    assert any("%number:vgpr" in text for text in texts(page, "banks", ".divergent"))
    assert not any(":sgpr" in text for text in texts(page, "live ranges", ".divergent.lit"))
    assert "is in vgpr" in page.locator(".range.lit title").first.text_content()

    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    press("d")
    assert page.evaluate(background) != light


def test_names_stay_text(visit, tmp_path):
    (path := tmp_path / "<b>.ll").write_text(
        f'define i32 @"{MARKUP}"(i32 %"{MARKUP}") {{\n"{MARKUP}b":\n'
        f'  %r = mul i32 %"{MARKUP}", 5 ; {MARKUP}\n  ret i32 %r\n}}\n'
    )
    page = visit(path)
    rows(page, "source").nth(2).click()
    assert MARKUP in texts(page, "read")[0] and page.title().startswith("<b>.ll")
    for key in "2345":
        page.keyboard.press(key)
        assert page.locator("img, b").count() == 0
    assert "<img" not in mir.read(path)._repr_html_()


def test_a_failed_compilation_is_shown_up_to_its_error(visit):
    page = visit(DIGITS, "--disable-rule", "shift", status=1)
    assert "shift: it is disabled" in page.locator("pre.message").inner_text()
    assert texts(page, "source", ".failed") == ["14 %rest = udiv i32 %left, 10"]
    for key in "2345":
        page.keyboard.press(key)


def test_a_long_module_draws_only_what_is_in_sight(visit, tmp_path):
    body = "".join(f"%x{n + 1} = {('xor', 'mul')[n % 2]} i32 %x{n}, %y\n" for n in range(5000))
    (path := tmp_path / "long.ll").write_text(
        f"define i32 @f(i32 %x0, i32 %y) {{\n{body}ret i32 %x5000\n}}\n"
    )
    page = visit(path)
    for key in ("End", "ArrowUp", "ArrowUp"):
        page.keyboard.press(key)
    assert texts(page, "select") == ["%x5000:int(s32) = OpIMul %x4999, %y"]
    assert page.locator(".row").count() < 500


def test_jupyter():
    module = mir.read(DIGITS)
    assert ">G_UDIV</span> %left" in module._repr_html_()
    frame = mir.explore(module, "vulkan", optimize=0)._repr_html_()
    assert frame.startswith('<iframe sandbox="allow-scripts"') and frame.count("<") == 2
