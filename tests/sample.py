"""The source of the bundled sample. `python -m tests.sample` writes it to dataset/sample."""

import json
from pathlib import Path

from tests.stories import Story

RETRY = '''import time


def fetch_with_retry(fetch, attempts=3):
    """Call fetch until it works."""
    for attempt in range(attempts - 1):
        try:
            return fetch()
        except Exception:
            pass
        wait = 2 ** attempt
        time.sleep(wait)
    raise RuntimeError("gave up")
'''
RETRY_SETTINGS = "TIMEOUT = 30\nt = 5\n"
CACHE = """class Cache:
    def __init__(self, limit):
        self.limit = limit
        self.entries = {}

    def put(self, key, value):
        if len(self.entries) > self.limit:
            self.entries.pop(next(iter(self.entries)))
        self.entries[key] = value

    def get(self, key):
        return self.entries.get(key)

    def clear(self):
        print("clearing the cache")
        self.entries.clear()
"""
REPORT = """class ReportReader {
    String firstLine(Path path) throws IOException {
        BufferedReader reader = Files.newBufferedReader(path);
        return reader.readLine();
    }

    int size() {
        return 0;
    }

    boolean isDraft(String status) {
        return status == "draft";
    }
}
"""
SEARCH = """export function showResults(list, query, results) {
  list.innerHTML = `<h2>Results for ${query}</h2>`;
  for (const result of results) {
    list.append(row(result));
  }
}

export function showEmpty(list, query) {
  list.innerHTML = `<p>Nothing matches ${query}</p>`;
}
"""
PRICES = """export async function loadPrice(id: string): Promise<number> {
  const response = await fetch(`/prices/${id}`);
  const body = await response.json();
  return body.amount;
}

// Formatting

export function format(amount: any): string {
  return amount.toFixed(2);
}
"""
ORDERS = """public class Orders
{
    public Order Find(string id)
    {
        var sql = "SELECT * FROM orders WHERE id = '" + id + "'";
        return db.Query<Order>(sql).Single();
    }

    public bool HasAny(IEnumerable<Order> orders)
    {
        return orders.Count() > 0;
    }
}
"""


def story(name, number, title, body="This pull request is made up."):
    return Story(f"made-up/{name}", number, title, body)


def one_defect_stays_open():
    pull = story("fetcher", 1, "Retry failed downloads", "Fixes #40. This pull request is made up.")
    pull.link_issue(40, "Downloads fail on a brief outage", "One dropped connection ends the whole job.")
    pull.push("Retry downloads", {"retry.py": RETRY, "settings.py": RETRY_SETTINGS})
    loop = pull.comment("Off by one: `range(attempts - 1)` makes one attempt too few.", "retry.py", "for attempt")
    pull.comment("The name `t` does not tell what this setting means; please rename it.", "settings.py", "t = 5")
    pull.push("Make every attempt", edit=("retry.py", "attempts - 1", "attempts"))
    pull.reply(loop, "Done.")
    pull.comment("Catching `Exception` swallows programming errors. Catch `OSError` only.", "retry.py", "except")
    pull.push("Catch OSError only", edit=("retry.py", "except Exception", "except OSError"))
    pull.review("APPROVED")
    return pull.merge()


def a_defect_reopens():
    pull = story("fetcher", 2, "Add a bounded cache")
    wrong, right = "len(self.entries) > self.limit", "len(self.entries) >= self.limit"
    pull.push("Add the cache", {"cache.py": CACHE})
    pull.comment("This condition is wrong: the cache grows to one entry over its limit.", "cache.py", wrong)
    pull.push("Evict at the limit", edit=("cache.py", wrong, right))
    pull.comment("This print looks like a leftover from debugging.", "cache.py", "print(")
    pull.push("Tidy up", {"cache.py": CACHE.replace('        print("clearing the cache")\n', "")})
    pull.comment("The condition is wrong again: the cache grows to one entry over its limit.", "cache.py", wrong)
    pull.push("Evict at the limit again", edit=("cache.py", wrong, right))
    return pull.merge()


def a_force_push():
    pull = story("reports", 3, "Read report headers")
    pull.push("Read headers", {"ReportReader.java": REPORT})
    pull.comment("The reader is never closed, so this leaks a file handle.", "ReportReader.java", "BufferedReader")
    pull.comment("Comparing strings with `==` is a bug; use `equals`.", "ReportReader.java", "status ==")
    closed = REPORT.replace("        BufferedReader reader = Files.newBufferedReader(path);\n", "").replace(
        "        return reader.readLine();\n",
        "        try (var reader = Files.newBufferedReader(path)) {\n"
        "            return reader.readLine();\n        }\n",
    )
    fixed = {"ReportReader.java": closed.replace('status == "draft"', '"draft".equals(status)')}
    pull.push("Read headers", fixed, force=True, upstream={"Other.java": "class Other {}\n"})
    return pull.merge()


def a_duplicate():
    pull = story("storefront", 4, "Show search results")
    pull.push("Show results", {"search.js": SEARCH})
    pull.comment("The query goes into `innerHTML` unescaped, which allows XSS.", "search.js", "Results for")
    pull.comment("Same here.", "search.js", "Nothing matches")
    pull.comment("Nice, thanks for reusing `row`.", "search.js", "list.append")
    pull.push("Escape the query", edit=("search.js", "${query}", "${escapeHtml(query)}"))
    return pull.merge()


def a_late_fix():
    pull = story("storefront", 5, "Load prices")
    pull.push("Load prices", {"prices.ts": PRICES})
    pull.comment("A failed response is not handled. Check `response.ok` first.", "prices.ts", "await fetch")
    pull.comment("Avoid `any`: the type of `amount` should be `number`.", "prices.ts", "amount: any")
    check = "  if (!response.ok) throw new Error();\n  const body"
    pull.push("Check the response", edit=("prices.ts", "  const body", check))
    pull.comment("The error message should say which price failed to load.", "prices.ts", "throw new")
    pull.push("Name the price", edit=("prices.ts", "Error()", "Error(`No price for ${id}`)"))
    pull.push("Type the amount", edit=("prices.ts", "amount: any", "amount: number"))
    return pull.merge()


def a_bot_joins_in():
    pull = story("orders", 6, "Find orders by id")
    pull.push("Find orders", {"Orders.cs": ORDERS})
    pull.comment("`Count()` walks the whole sequence; prefer `Any()`.", "Orders.cs", "Count()", by="linter[bot]")
    pull.comment("Building the query from `id` allows SQL injection. Use a parameter.", "Orders.cs", "var sql")
    pull.review("CHANGES_REQUESTED")
    safe = ORDERS.replace("'\" + id + \"'", "@id").replace("(sql)", "(sql, new { id })")
    pull.push("Use a parameter", {"Orders.cs": safe.replace("Count() > 0", "Any()")})
    return pull.merge()


def rejected(number, title, path="tool.py", lines=3, by="reviewer", revised=True, merged=True):
    pull = story("fetcher", number, title)
    pull.push(title, {path: "".join(f"value_{line} = {line}\n" for line in range(lines))})
    pull.comment("This value should be one.", path, "value_0", by=by)
    if revised:
        pull.push("Start at one", edit=(path, "value_0 = 0", "value_0 = 1"))
    return pull.merge() if merged else pull


def a_lost_diff():
    pull = rejected(12, "Squash after review", revised=False, merged=False)
    del pull.saved["compare"][pull.head]
    pull.push("Squash", edit=("tool.py", "value_0 = 0", "value_0 = 1"), force=True)
    return pull.merge()


def stories():
    return [
        one_defect_stays_open(),
        a_defect_reopens(),
        a_force_push(),
        a_duplicate(),
        a_late_fix(),
        a_bot_joins_in(),
        rejected(7, "Try another parser", merged=False),
        rejected(8, "Document the values", path="values.md"),
        rejected(9, "Add a table of values", lines=401),
        rejected(10, "Add defaults", by="linter[bot]"),
        rejected(11, "Add limits", revised=False),
        a_lost_diff(),
    ]


LOOP = ("The retry loop is off by one: range(attempts - 1) makes too few attempts", "retry.py", "6")
NAME = ("The setting name t does not tell what it means", "settings.py", "2")
CATCH = ("Catching Exception swallows programming errors", "retry.py", "9")
LIMIT = ("The cache grows one entry over its limit", "cache.py", "7")
PRINT = ("A print is left over from debugging", "cache.py", "15")
LEAK = ("The reader is never closed and leaks a file handle", "ReportReader.java", "3")
EQUALS = ("Strings are compared with == instead of equals", "ReportReader.java", "12")
XSS = ("Unescaped query in innerHTML allows XSS", "search.js", "2")
RESPONSE = ("A failed response is not handled, as response.ok is never checked", "prices.ts", "2")
ANY = ("amount has the type any instead of number", "prices.ts", "9")
SQL = ("The query is built from id, which allows SQL injection", "Orders.cs", "5")
LOGGING = ("Consider more logging", None, None)
COMMENTS = ("Consider more comments", None, None)

RESPONSES = {
    "careful": {
        "fetcher-1": [{LOOP: "New"}, {LOOP: "Resolved", NAME: "Open", CATCH: "New"}, {CATCH: "Resolved", NAME: "Open"}],
        "fetcher-2": [{LIMIT: "New"}, {LIMIT: "Resolved"}, {LIMIT: "Reopened", PRINT: "Resolved"}, {LIMIT: "Resolved"}],
        "reports-3": [{LEAK: "New", EQUALS: "New"}, {LEAK: "Resolved", EQUALS: "Resolved"}],
        "storefront-4": [{XSS: "New", LOGGING: "New"}, {XSS: "Resolved"}],
        "storefront-5": [{RESPONSE: "New"}, {RESPONSE: "Resolved", ANY: "Open"}, {ANY: "Resolved"}],
        "orders-6": [{SQL: "New"}, {SQL: "Resolved"}],
    },
    "hasty": {
        "fetcher-1": [{LOGGING: "New", COMMENTS: "New"}, {LOOP: "Resolved", NAME: "Resolved"}, {CATCH: "Resolved"}],
        "fetcher-2": [{LOGGING: "New"}, {LIMIT: "Resolved"}, {PRINT: "Resolved", COMMENTS: "New"}, None],
        "reports-3": [{EQUALS: "New", COMMENTS: "New"}, {EQUALS: "Resolved", LOGGING: "New"}],
        "storefront-4": [{COMMENTS: "New"}, {XSS: "Open", LOGGING: "New"}],
        "storefront-5": [{ANY: "New", LOGGING: "New"}, {ANY: "Resolved"}, {COMMENTS: "New"}],
        "orders-6": [{SQL: "New", LOGGING: "New", COMMENTS: "New"}, {SQL: "Open"}],
    },
}


def response(task_id, states):
    defects = [
        {
            "title": text,
            "description": f"{text}.",
            "state_transition": {"current_state": state},
            "location": file and {"file": file, "lines": lines},
        }
        for (text, file, lines), state in (states or {}).items()
    ]
    return {"task_id": task_id, "generated_results": states and {"task_id": task_id, "defects": defects}}


def write_sample(folder):
    for pull in stories():
        pull.save(folder / "pulls")
    (folder / "responses").mkdir(exist_ok=True)
    for reviewer, pulls in RESPONSES.items():
        rows = (
            response(f"made-up__{pull}_round{number}", states)
            for pull, rounds in pulls.items()
            for number, states in enumerate(rounds, 1)
        )
        (folder / "responses" / f"{reviewer}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    write_sample(Path(__file__).parent.parent / "dataset" / "sample")
