"""The model card stored in a checkpoint."""

from pydantic import BaseModel

from ptrgen.core.tokens import TargetKind

_SCORE_TEMPLATES = {
    "exact_match": "{:.1f}% of the outputs match exactly.",
    "rouge1": "ROUGE-1 is {:.2f}.",
    "rouge2": "ROUGE-2 is {:.2f}.",
    "rougeL": "ROUGE-L is {:.2f}.",
    "loss": "The loss is {:.3f}.",
    "repeat_rate": "{:.2%} of the outputs repeat themselves.",
    "unk_rate": "{:.2%} of the outputs hold <unk>.",
    "baseline_rouge1": "The better trivial baseline, the source or its start, has ROUGE-1 {:.2f}.",
    "baseline_rouge2": "That baseline's ROUGE-2 is {:.2f}.",
}


class CurvePoint(BaseModel, frozen=True, allow_inf_nan=False):
    """One validation during training. Each figure is a mean over target tokens."""

    step: int
    seconds: float
    train_loss: float  # since the point before, with dropout and the examples varied
    valid_loss: float
    probability: float  # of the right word, which is 0 for one that the model cannot write
    loss_by_kind: dict[TargetKind, float]  # only the kinds that the validation pairs hold
    p_gen_by_kind: dict[TargetKind, float]  # empty without a pointer


class ModelCard(BaseModel, frozen=True):
    description: str = ""
    data: str = ""  # what it was trained on
    terms: str = ""  # the licences and credits of that data
    targets: str = ""  # how the training targets were made
    limits: str = ""
    command: str = ""
    step: int = 0  # optimiser steps so far, those of the model it started from included
    training: dict[str, bool | int | float | str | None] = {}  # the options of its last run
    scores: dict[str, dict[str, float | None]] = {}  # by data set, then by measure
    curves: tuple[CurvePoint, ...] = ()  # of its last run, also past the step that was kept

    def format_facts(self) -> dict[str, str]:
        """Return the non-empty sections, by heading."""
        facts = {
            "About": self.description,
            "Data": self.data,
            "Terms": self.terms,
            "Targets": self.targets,
            "Limits": self.limits,
            "Command": self.command,
        }
        if self.training.get("pointer") and (weight := self.training.get("generator_weight")):
            facts["Objective"] = (
                f"Its last run added {weight} times the generator's own cross-entropy."
            )
        for data, scores in self.scores.items():
            facts[f"On {data}"] = " ".join(
                sentence.format(scores[name])
                for name, sentence in _SCORE_TEMPLATES.items()
                if scores.get(name) is not None
            )
        return {heading: text for heading, text in facts.items() if text}
