"""One self-contained page, with no script and no request."""

from __future__ import annotations

from typing import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ... import __version__
from ...results import SEVERITIES, Finding, LabelRow, LabelTable, Plan, Report
from ...sheets import MOST_SHEETS, Sheet
from ...system.printable import printable
from ...wording import count
from .. import finding as finding_words
from .. import label_cells, plan_words, summary
from ..excerpt import excerpt
from .allowance import Allowance, Fitted, size_of
from .chart import chart
from .pictures import Picture, draw
from .plot import plot
from .sheet import SheetParts

# The bytes that each part of the page may take. The sheets get what the others leave.
ROOM_IN_ALL = 4_900_000
ROOM_FOR_FINDINGS = 900_000
ROOM_FOR_PICTURES = 1_400_000
ROOM_FOR_TABLES = 1_200_000
ROOM_FOR_PLANS = 200_000
ROOM_FOR_A_LIST = 100_000
LONGEST_TEXT = 2_000
LINES_SHOWN = 60
PICTURES_OF_A_FINDING = 3


def render(report: Report, colour: bool) -> str:
    """The page is ASCII, so no terminal's or server's idea of its encoding can garble it."""
    templates = Environment(
        loader=PackageLoader(__name__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_inert,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(count=count, summary=summary, words=finding_words, cells=label_cells, excerpt=excerpt)
    templates.globals.update(plan_words=plan_words, most_sheets=MOST_SHEETS)
    page = templates.get_template("page.html").render(
        report=report, version=__version__, parts=_Parts(templates, report)
    )
    return page.encode("ascii", "xmlcharrefreplace").decode() + "\n"


def _inert(value: object) -> object:
    """Every string that a template prints passes through here, and is then escaped."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return printable(value if len(value) <= LONGEST_TEXT else value[:LONGEST_TEXT] + "...")


class _Parts:
    """The parts of the page that grow with the project, each cut to its allowance."""

    def __init__(self, templates: Environment, report: Report) -> None:
        self._macros = vars(templates.get_template("parts.html").module)
        self._report = report
        self._sheets = SheetParts(vars(templates.get_template("sheet.html").module), report)
        self._pictures = Allowance(ROOM_FOR_PICTURES)
        self._tables = Allowance(ROOM_FOR_TABLES)

    def findings(self) -> Fitted[tuple[Finding, list[Markup]]]:
        worst_first = sorted(self._report.findings, key=lambda finding: SEVERITIES.index(finding.severity))
        illustrated = ((finding, self._figures(finding)) for finding in worst_first)
        return Allowance(ROOM_FOR_FINDINGS).fit(illustrated, lambda item: self._macros["finding"](item[0], LINES_SHOWN))

    def _figures(self, finding: Finding) -> list[Markup]:
        def figure(picture: Picture | None) -> Markup:
            return Markup(self._macros["figure"](picture) if picture else "")

        fitted = self._pictures.fit(finding.evidence[:PICTURES_OF_A_FINDING], lambda evidence: figure(draw(evidence)))
        return [markup for _, markup in fitted.items if markup]

    def sheets(self, *rest_of_page: str) -> Fitted[Sheet]:
        return self._sheets.fit(ROOM_IN_ALL - sum(map(size_of, rest_of_page)))

    def plans(self) -> Fitted[Plan]:
        def markup(plan: Plan) -> Markup:
            return Markup(self._macros["plan"](plan, plan_words.rows(plan), plot(plan), LINES_SHOWN))

        return Allowance(ROOM_FOR_PLANS).fit(self._report.plans, markup)

    def tables(self) -> Fitted[LabelTable]:
        return Allowance(ROOM_FOR_TABLES).fit(self._report.label_tables, self._table)

    def _table(self, table: LabelTable) -> Markup:
        """If not every row fits, the marked ones are kept first."""
        columns = label_cells.columns(table)

        def row_markup(numbered: tuple[int, LabelRow]) -> Markup:
            return Markup(self._macros["row"](numbered[1], columns))

        by_interest = sorted(enumerate(table.rows), key=lambda item: (item[1].kind == "class", not item[1].breaks))
        rows = self._tables.fit(by_interest, row_markup)
        rows.items.sort(key=lambda item: item[0][0])
        return Markup(self._macros["table"](table, columns, rows, chart(table)))

    def lines(self, texts: Iterable[str]) -> Fitted[str]:
        return Allowance(ROOM_FOR_A_LIST).fit(texts, self._macros["line"])
