"""What the demo's agents are asked, and the steps in which the stand-ins answer. The scripts are fake_codex's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scene:
    context: str
    prompt: str
    steps: tuple[str, ...] = ()
    answer: str = ""
    options: str = ""  # the lines above its prompt

    def script(self, pace):
        """`{N}` in a step is a wait of N seconds, and `pace` stretches or shrinks it."""
        lines = []
        for step in self.steps:
            text, _, seconds = step.removesuffix("}").rpartition("{") if step.endswith("}") else (step, "", "")
            lines.append(text + (f"{float(seconds) * pace:.3f}" if seconds else ""))
        lines += [f"say {self.answer}"] if self.answer else []
        return "".join("\n@@" + line.replace("\n", "\\n") for line in lines)


FILES = {
    "shop/dates.py": '"""Dates as the payment provider sends them."""\n\nfrom datetime import datetime\n',
    "shop/orders.py": '"""The orders endpoint."""\n\nPAGE_SIZE = 50\n',
    "tests/test_dates.py": "from shop.dates import parse_stamp\n",
}

DATES = Scene(
    "checkout",
    "【目标】Fix the failing date parser test\n"
    "【上下文与输入】The nightly build has failed since the payment provider began to send UTC times.\n"
    "【交付与验收】The whole test suite passes.",
    (
        "sleep {1}",
        "think **Reproducing the failure** before changing anything.",
        "show pytest tests/test_dates.py -q => FAILED test_utc_suffix - ValueError: Invalid isoformat string: "
        "'2026-03-01T09:30:00Z'\n1 failed, 11 passed in 0.41s => 1 => {2}",
        'write shop/dates.py \n\ndef parse_stamp(stamp: str) -> datetime:\n    """Python 3.10 does not read a '
        'trailing Z."""\n    return datetime.fromisoformat(stamp.replace("Z", "+00:00"))',
        'write tests/test_dates.py \n\ndef test_utc():\n    assert parse_stamp("2026-03-01T09:30:00Z").tzinfo',
        "show pytest -q => 148 passed in 3.12s => 0 => {3}",
    ),
    "The parser now reads UTC times. `fromisoformat` rejects a trailing **Z** before Python 3.11, so I spell it out:"
    '\n\n```python\ndatetime.fromisoformat(stamp.replace("Z", "+00:00"))\n```\n\n'
    "| Check | Before | After |\n|---|--:|--:|\n| Passing | 146 | 148 |\n| Failing | 1 | 0 |",
)
RELEASE_NOTE = Scene(
    "checkout",
    "【已确认】The suite is green.\n【本轮目标】Add a line about the fix to the changelog",
    ("sleep {3}", "write CHANGELOG.md ## Unreleased\n\n- Payment times that end in Z are read as UTC.", "sleep {2}"),
    "Added one line under **Unreleased** in `CHANGELOG.md`. No code changed.",
)
PAGING = Scene(
    "orders-api",
    "Add cursor paging to the orders endpoint",
    (
        "think **Choosing a cursor.** An order id is unique and only grows, so it needs no tie-breaker.",
        "show rg -n PAGE_SIZE shop => shop/orders.py:3:PAGE_SIZE = 50 => 0 => {1}",
        "write shop/orders.py \n\ndef page(orders, after=0):\n    return orders.after(after).limit(PAGE_SIZE)",
        "hold until-corrected",
    ),
)
CORRECTION = Scene(
    PAGING.context,
    "Clients that send no cursor must still get the first page.",
    (
        "think **Keeping the old default**, as asked.",
        "write tests/test_orders.py def test_no_cursor_gives_the_first_page(orders):\n    assert page(orders)",
        "show pytest tests/integration -q => 62 passed in 8.80s => 0 => {9}",
        "tokens 430000",
    ),
    "## Cursor paging\n\n`GET /orders` takes `after`, the last id that the client has.\n\n"
    "1. A page holds at most 50 orders.\n2. Clients that send no cursor get the first page, as before.\n\n"
    "All 62 integration tests pass.",
)
LOGIN = Scene(
    "ctx-login-timeout",
    "【目标】排查登录接口偶发超时的原因\n【边界与授权】只读，不要修改代码。\n【交付与验收】给出原因和修复建议。",
    (
        "think **先看日志**，确认超时集中在哪一步。",
        "show rg -c 'pool exhausted' logs/auth.log => 37 => 0 => {4}",
        "sleep {6}",
    ),
    "## 结论\n\n超时来自**数据库连接池耗尽**：日志里有 37 次 `pool exhausted`，都出现在整点的报表任务期间。\n\n"
    "- 给报表任务单独的连接池\n- 把登录查询的等待上限设为 2 秒",
)
UPGRADE = Scene(
    "ctx-upgrade",
    "Upgrade the web framework to its next major version",
    ("show pip index versions flask => Available versions: 3.1.2, 3.1.1, 3.0.3 => 0 => {1}", "fail 429"),
)
INVOICES = Scene(
    "invoices",
    "Attach a PDF invoice to each order",
    (
        "think **Rendering a PDF** needs a package, and the sandbox has no network.",
        "escalate pip install weasyprint==63.1 => The invoices need a PDF renderer, which is not installed.",
        "write shop/invoices.py def invoice(order):\n    return render_pdf('invoice.html', order=order)",
        "show pytest tests/test_invoices.py -q => 4 passed in 1.92s => 0 => {3}",
    ),
    "Each order now gets a PDF invoice, from `shop/invoices.py`.",
)
AUDIT = Scene("ctx-licence-audit", "List the licences of all our dependencies", ("sleep {2}", "limit {90}"))
AFTER_THE_LIMIT = Scene(
    AUDIT.context,
    "Your last turn was cut short",
    ("show pip-licenses --summary => 31  MIT\n12  BSD-3-Clause\n 6  Apache-2.0 => 0 => {4}",),
    "All 49 dependencies have permissive licences: 31 MIT, 12 BSD and 6 Apache. None is copyleft.",
)
# A plan: one job is repaired, another fails for good, one join passes and the other is held.
CART = Scene(
    "cart",
    "Round each price to whole cents",
    ("sleep {2}", "write shop/cart.py def cents(price):\n    return round(price, 2)", "sleep {2}"),
    "Prices are rounded, and all tests pass.",
    "/check pytest -q\n",
)
CART_REPAIR = Scene(
    CART.context,
    "test_half_a_cent",
    (
        "think **`round` goes to the even digit**, and prices must round up.",
        "write shop/cart.py \n\ndef total(prices):\n    return sum(prices).quantize(CENT, ROUND_HALF_UP)",
        "sleep {3}",
    ),
    "The total is now rounded once, to whole cents, and half a cent goes up.",
)
SEARCH = Scene(
    "search",
    "Let the product search ignore accents",
    ("sleep {3}", "write shop/search.py def key(name):\n    return without_accents(name).casefold()"),
    "A search for *creme* now finds *crème*.",
)
TAX = Scene(
    "tax",
    "Charge VAT by the customer's country",
    ("sleep {4}", "write shop/tax.py def rate(country):\n    return RATES[country]"),
    "VAT now follows the customer's country.",
)
TAX_REPAIR = Scene(
    TAX.context, "test_norway", ("sleep {2}",), "The table has no rate for Norway, and I will not guess one."
)
NIGHT = Scene("night", "", options="/after cart search")
RECEIPTS = Scene(
    "receipts",
    "Show the VAT on each receipt",
    ("sleep {2}", "write shop/receipts.py def vat_line(order):\n    return f'VAT {order.vat}'"),
    "Each receipt has a line for VAT.",
    "/after tax\n",
)
PING = Scene("", "ping", (), "pong")
TO_CODEX = (DATES, RELEASE_NOTE, PAGING, CORRECTION, LOGIN, UPGRADE, INVOICES, AUDIT, PING, CART, SEARCH, TAX, RECEIPTS)

FREEZE = Scene(
    "release-plan",
    "When does the release freeze begin?",
    ("sleep {2}",),
    "The freeze begins on **Thursday at 17:00**. Fixes to checkout may still go in with one review.",
)
CLIENTS = Scene(
    "api-clients",
    "Which clients still call the orders endpoint without paging?",
    ("sleep {25}",),
    "Two of them: the warehouse export and version 4 of the mobile app. Keep the first page as the default.",
)
TELL_TEAM = Scene(
    "release-plan",
    "Tell the team that cursor paging is ready for review",
    ("sleep {3}",),
    "[INPUT_REQUIRED] Should that go to the backend channel or to everyone?",
)
TO_HERMES = (FREEZE, CLIENTS, TELL_TEAM)

UNSCRIPTED = Scene(
    "",
    "",
    ("think Reading the task.", "show git status --short => M shop/dates.py => 0 => {3}"),
    "I am a stand-in with no model behind me, so this is all that I can say. A real agent would have done the task.",
)
# The two weeks before the demo: a title, and its answer.
EARLIER = (
    ("Remove the unused coupon tables", "Dropped three tables in one migration, which can be rolled back."),
    ("Speed up the product search query", "An index on the lower-cased name took it from 840 ms to 12 ms."),
    ("为退款流程补充单元测试", "新增 9 个测试，覆盖部分退款和重复请求。"),
    ("Review the cart refactoring", "One real problem: the total is rounded twice. The rest is sound."),
    ("Write the on-call guide for payments", "The guide covers the five alerts, each with its first check."),
    ("Find out why the image build is slow", "The dependency layer was rebuilt each time. It is cached now."),
)
EARLIER_QUESTIONS = (
    ("What did we decide about guest checkout?", "It stays, but it will ask for an email address first."),
    ("Is the staging database free today?", "Yes, until the load test at 16:00."),
)


def script_for(prompt, scenes, pace):
    """The bridge puts its own words before a prompt, never after it."""
    for repair in (CART_REPAIR, TAX_REPAIR):
        if prompt.startswith("The bridge has run the check") and repair.prompt in prompt:
            return repair.script(pace)
    otherwise = AFTER_THE_LIMIT if prompt.startswith(AFTER_THE_LIMIT.prompt) else UNSCRIPTED
    return next((scene for scene in scenes if prompt.endswith(scene.prompt)), otherwise).script(pace)
