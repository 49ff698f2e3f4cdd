"""The wording of a trigger eval's figures."""

from gatewright.runtime.records.behaviour import Behaviour
from gatewright.runtime.records.skill_figures import SkillFigures
from gatewright.spec.diagnostics import counted


def describe_skills(behaviour: Behaviour) -> list[str]:
    """Return a line with the precision and the recall of each skill."""
    return [f"{skill}: {_describe(figures)}" for skill, figures in behaviour.skills.items()]


def _describe(figures: SkillFigures) -> str:
    hits = figures.true_positives
    precision = _share(figures.precision, hits, hits + figures.false_positives)
    recall = _share(figures.recall, hits, hits + figures.false_negatives)
    text = f"precision {precision}, recall {recall}"
    if figures.unmeasured:
        text += f"; {counted(figures.unmeasured, 'trial')} not measured"
    return text


def _share(share: float | None, part: int, whole: int) -> str:
    return "undefined" if share is None else f"{share:.2f} ({part:,}/{whole:,})"
