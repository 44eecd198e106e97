"""Pages as a notebook shows them."""

from html import escape

from ppdm.common.model.results import Results
from ppdm.common.model.rules import rules_of, uneven_event
from ppdm.common.model.tree import Tree
from ppdm.report.outline import outline_of, strongest
from ppdm.report.page_contents import preview_page, study_page
from ppdm.report.pages import render
from ppdm.report.preview import Preview
from ppdm.report.rulebook import rulebooks_of

_STRONGEST_RULES = 6


def results_html(results: Results, reader: str | None = None) -> str:
    """Without the party's own rows, as a notebook is saved and passed on with its outputs."""
    return _framed(study_page(results, rulebooks_of(results), reader, None), "The study's report")


class NotebookPreview(Preview):
    def _repr_html_(self) -> str:
        return _framed(preview_page(self), "What would leave")


def tree_html(tree: Tree) -> str:
    event = uneven_event(tree)
    rules = strongest(tree, rules_of(tree, brief=True, event=event), _STRONGEST_RULES)
    return _framed(
        render("tree.html", tree=tree, rules=rules, outline=outline_of(tree, event)), "A tree"
    )


def _framed(page: str, title: str) -> str:
    """In a frame, so that the page's styles and the notebook's leave each other alone."""
    style = "width:100%;height:42em;border:0;background:white"
    return (
        f'<iframe title="{escape(title)}" sandbox style="{style}" srcdoc="{escape(page)}"></iframe>'
    )
