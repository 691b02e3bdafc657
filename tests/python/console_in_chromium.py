"""Uses the console in headless Chromium, against the bridge of tests/tests/it/console/chromium.rs.

console_in_chromium.py ORIGIN TOKEN ORDER_DESCRIPTION
"""

import shutil
import sys

from playwright.sync_api import Locator, Page, expect, sync_playwright


def find_the_chargeback_and_resend_it(page: Page, token: str) -> None:
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("searchbox").fill("order-77")
    page.get_by_role("button", name="Find").click()
    case = page.get_by_role("listitem").filter(has_text="chargeback C1 ACTION_REQUIRED")
    expect(case).to_contain_text("the ledger is locked")
    case.get_by_role("link", name="shop").click()
    page.get_by_role("button", name="Resend shop:2").click()
    page.get_by_role("button", name="Resend 1 delivery").click()
    expect(page.get_by_role("status")).to_have_text("Resent 1 delivery.")


def see_markup_as_text(page: Page, description: str) -> None:
    page.get_by_role("link", name="Deliveries", exact=True).click()
    page.get_by_role("link", name="shop:1").click()
    expect(page.get_by_text(description, exact=True)).to_be_visible()
    expect(page.locator("b, img, script")).to_have_count(0)


def fit_a_phone(page: Page, origin: str) -> None:
    page.set_viewport_size({"width": 360, "height": 740})
    paths = ["/", "/events", "/deliveries", "/groups", "/drift", "/refusals", "/timeline?id=A1"]
    for url in [page.url, *(origin + path for path in paths)]:
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, f"{url} is too wide"


def tab_to(page: Page, target: Locator) -> None:
    for _ in range(60):
        if target.evaluate("element => element === document.activeElement"):
            expect(target).to_have_css("outline-style", "solid")
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {target}")


def press(page: Page, target: Locator) -> None:
    tab_to(page, target)
    with page.expect_event("load"):
        page.keyboard.press("Enter")


def resend_by_keyboard_alone(page: Page, token: str) -> None:
    press(page, page.get_by_role("button", name="Sign out"))
    tab_to(page, page.get_by_label("Token"))
    page.keyboard.type(token)
    press(page, page.get_by_role("button", name="Sign in"))
    press(page, page.get_by_role("link", name="Deliveries", exact=True))
    tab_to(page, page.get_by_label("Select shop:1"))
    page.keyboard.press("Space")
    press(page, page.get_by_role("button", name="Resend the selected"))
    press(page, page.get_by_role("button", name="Resend 1 delivery"))
    expect(page.get_by_role("status")).to_have_text("Resent 1 delivery.")


def main() -> None:
    origin, token, description = sys.argv[1:]
    chromium = shutil.which("chromium") or sys.exit("error: chromium is not on PATH")
    requests: list[str] = []
    complaints: list[str] = []
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"]).new_page()
        page.on("request", lambda request: requests.append(request.url))
        # A request that the content security policy stops shows only here.
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(origin)
        print("started")
        find_the_chargeback_and_resend_it(page, token)
        print("resent by mouse")
        see_markup_as_text(page, description)
        fit_a_phone(page, origin)
        print("looked at every page")
        resend_by_keyboard_alone(page, token)
    assert f"{origin}/style.css" in requests
    assert all(url.startswith(f"{origin}/") for url in requests), requests
    assert not complaints, complaints
    print("done")


if __name__ == "__main__":
    main()
