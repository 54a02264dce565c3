"""What an output of today's build has lost of a release's. Anything may be added."""

import csv
import html.parser
import io
import json
import math
import re
import xml.etree.ElementTree as ElementTree

from release_exceptions import EXCEPTIONS

# Lists whose items are known by these members, and not by their place.
KEYED = {"checks": ("name", "where"), "comparison": ("provider", "endpoint"),
         "providers": ("provider", "endpoint"), "missing": ("provider",)}


class Any:
    """Stands for any value of the same type."""

    def __init__(self, example):
        self.example = example


def assert_kept(release, where, found):
    """Fail with those of the differences that no exception covers."""
    patterns = [pattern for name, pattern, _ in EXCEPTIONS if name == release]
    lines = [f"{where} {difference}" for difference in found]
    left = [line for line in lines if not any(re.match(pattern, line) for pattern in patterns)]
    assert not left, f"differences from release {release}:\n" + "\n".join(left)


def by_key(name, items):
    if name not in KEYED or not all(isinstance(item, dict) for item in items):
        return None
    return {"/".join(item[key] for key in KEYED[name] if key in item): item for item in items}


def same_type(old, new):
    """A whole number may stand for a real one, but a count must stay whole."""
    return type(new) is type(old) or (type(old), type(new)) == (float, int)


def differences(old, new, path="", tolerance=1e-9):
    """Each place where `new` lacks or alters something of `old`."""
    example = old.example if isinstance(old, Any) else old
    name = path.rpartition(".")[2]
    if not same_type(example, new):
        yield f"{path}: was {example!r:.200}, is {new!r:.200}"
    elif isinstance(old, Any):
        return
    elif isinstance(old, dict):
        for key, value in old.items():
            if key in new:
                yield from differences(value, new[key], f"{path}.{key}", tolerance)
            else:
                yield f"{path}.{key}: is missing"
    elif isinstance(old, list) and by_key(name, old):
        yield from differences(by_key(name, old), by_key(name, new), path, tolerance)
    elif isinstance(old, list):
        if len(old) != len(new):
            yield f"{path}: had {len(old)} items, has {len(new)}"
        for index, (before, after) in enumerate(zip(old, new)):
            yield from differences(before, after, f"{path}.{index}", tolerance)
    elif not (math.isclose(old, new, rel_tol=tolerance) if isinstance(old, float) else old == new):
        yield f"{path}: was {old!r:.200}, is {new!r:.200}"


def number_or_text(text):
    return float(text) if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]?\d+)?", text) else text


def csv_value(title, cell):
    return dict.fromkeys(cell.split(" | "), True) if title == "findings" else number_or_text(cell)


def csv_differences(old, new):
    """Columns may be added, at the end, and so may a cell that was empty, and findings."""
    old, new = (csv.DictReader(io.StringIO(text)) for text in (old, new))
    yield from differences(old.fieldnames, new.fieldnames[:len(old.fieldnames)], ".columns")
    yield from differences(
        [{title: csv_value(title, cell) for title, cell in row.items() if cell} for row in old],
        [{title: csv_value(title, cell) for title, cell in row.items()} for row in new],
        ".rows", 1e-6)


def series(text):
    return [(name, set(re.findall(r'\w+="(?:[^"\\]|\\.)*"', labels)), float(value))
            for name, labels, value in re.findall(r"^(\w+)(.*) (\S+)$", text, re.M)]


def prometheus_differences(old, new):
    """Labels may be added, as long as the release's still select the one series."""
    for line in re.findall(r"^# TYPE .*", old, re.M):
        if line not in new.splitlines():
            yield f"{line}: is missing"
    today = series(new)
    for name, labels, value in series(old):
        alike = [(len(more), figure) for other, more, figure in today
                 if other == name and labels <= more]
        nearest = [figure for count, figure in alike if count == min(alike)[0]]
        yield from differences([value], nearest, f"{name}{{{','.join(sorted(labels))}}}",
                               1e-12 if "timestamp" in name else 1e-6)


def junit_tree(element):
    """Names, counts and outcomes. What a case says in words is left to `text_differences`."""
    tree = {name: name in ("message", "time") or value for name, value in element.attrib.items()}
    for child in element:
        tree.setdefault(child.tag, []).append(junit_tree(child))
    if element.tag == "testcase":
        tree["outcome"] = [child.tag for child in element if child.tag != "system-out"]
    if element.tag == "properties":
        return {child.get("name"): child.get("value") for child in element}
    return tree


def junit_differences(old, new):
    return differences(*(junit_tree(ElementTree.fromstring(text)) for text in (old, new)))


class Page(html.parser.HTMLParser):
    """What a reader sees, without the scales of the charts."""

    def __init__(self, text):
        super().__init__()
        self.text, self.is_shown = "", True
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.is_shown = tag not in ("style", "text")

    def handle_data(self, data):
        self.text += f" {data} " if self.is_shown else ""


def texts_of(tree):
    if isinstance(tree, (dict, list)):
        return {text for value in (tree.values() if isinstance(tree, dict) else tree)
                for text in texts_of(value)}
    return {tree} if isinstance(tree, str) else set()


def facts(text, document):
    """The figures and verdicts in a text for people, and what it quotes of the document."""
    text = " ".join(text.split())
    quoted = {each for each in (" ".join(each.split()) for each in texts_of(document))
              if each and each in text and re.search(rf"(?<!\w){re.escape(each)}(?!\w)", text)}
    return quoted | set(re.findall(
        r"(?<![\w.,])\d(?:[\d,.]*\d)?(?:%| (?:[num]?s|[kKMGT]?(?:i?B|bit|msg)(?:/s)?)\b)?"
        r"|\b(?:PASS|FAIL|INCOMPLETE|SUSPECT)\b|suspects: \S+$", text))


def text_differences(old, new, document):
    """Wording and layout are free."""
    return [f"{fact!r}: is missing" for fact in sorted(facts(old, document) - facts(new, document))]


FOR_PROGRAMS = {"csv": csv_differences, "prom": prometheus_differences, "xml": junit_differences}


def format_differences(folder, old, new):
    """Between the files OLD.EXTENSION and NEW.EXTENSION, in the formats that programs read."""
    for extension, compare in FOR_PROGRAMS.items():
        texts = [(folder / f"{stem}.{extension}").read_text() for stem in (old, new)]
        yield from (f"{extension} {difference}" for difference in compare(*texts))


def report_differences(folder, old, new):
    """The same in every format, for two reports of one document."""
    def both(extension):
        return [(folder / f"{stem}.{extension}").read_text() for stem in (old, new)]

    document, today = map(json.loads, both("json"))
    yield from (f"json {difference}" for difference in differences(document, today))
    yield from format_differences(folder, old, new)
    for extension, shown in (("txt", str), ("html", lambda text: Page(text).text),
                             ("xml", html.unescape)):
        for difference in text_differences(*map(shown, both(extension)), document):
            yield f"{extension} {difference}"
