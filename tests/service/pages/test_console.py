from playwright.sync_api import expect

from tests.service.pages.support import MARKUP
from tests.service.support import answer, bearer, new_key, ok, start


def sign_in(page, server, secret):
    page.goto(f"{server.url}/console")
    page.get_by_label("Key").fill(secret)
    page.get_by_role("button", name="Open").click()


def go(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def test_only_a_manage_key_opens_it(page, server, store):
    for secret, reason in ("nonsensé", "unknown"), (new_key(store, "s", "deliver"), "manage"):
        sign_in(page, server, secret)
        expect(page.get_by_role("alert")).to_contain_text(reason)
        expect(page.get_by_role("navigation")).to_be_hidden()
    sign_in(page, server, new_key(store, "s", "manage"))
    expect(page.get_by_text("There are no live sessions")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_it_follows_the_clients_own_sessions_and_only_reads(page, server, client, store, secret):
    store.sessions.start("d", owner="another", examinee_id="a stranger")
    session = start(client, "one", examinee_id=MARKUP, available=["text"])
    methods = set()
    page.on("request", lambda request: methods.add(request.method))
    page.clock.install()
    sign_in(page, server, secret)
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(MARKUP)

    result = ok(answer(client, session, response=MARKUP))["result"]
    page.clock.run_for(6000)
    expect(page.get_by_text("There are no live sessions")).to_be_visible()
    go(page, "Results")
    expect(rows).to_contain_text(f"{result['theta']:.2f} ± {result['se']:.2f}")
    go(page, session["id"][-8:])
    expect(page.get_by_role("region", name="Items")).to_contain_text(MARKUP)
    page.reload()
    expect(page.get_by_role("region", name="Result")).to_contain_text("max_items")
    go(page, "Designs")
    expect(rows.filter(has_text="one@1")).to_contain_text("max_items 1")
    assert methods == {"GET"}
    assert page.evaluate("window.ran") is None


def test_a_banks_report_is_drawn_from_the_clients_own_answers(page, server, client, store, secret):
    ok(answer(client, start(client, "one", available=["single"]), response="B"))
    sign_in(page, server, secret)
    go(page, "Banks")
    go(page, "kinds@1")
    expect(page.get_by_role("region", name="Versions")).to_contain_text("6 added")
    go(page, "Report")
    report = page.frame_locator("iframe")
    expect(report.locator("body")).to_contain_text(" 1 examinee")
    expect(report.locator("body")).to_have_css("font-size", "15px")
    expect(report.get_by_role("img").first).not_to_have_js_property("naturalWidth", 0)

    other = bearer(new_key(store, "newcomer", "manage"))
    assert "no responses yet" in client.get("/v1/banks/kinds/report", headers=other).text
    assert client.get("/v1/banks/absent/report").status_code == 404
