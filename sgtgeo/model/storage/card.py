"""The model card."""

import json
from typing import Any

from sgtgeo.model.storage.sharing import is_folder
from sgtgeo.model.trained import TrainedModel
from sgtgeo.view.markdown import literal


def model_card(model: TrainedModel) -> str:
    """Markdown, with the front matter that the Hugging Face Hub reads."""
    run, encoder = model.training, model.settings.encoder.partition("@")[0]
    depth = model.network.encoder.depth
    labelled = "dictionary matches" if run.get("supervision") == "distant" else "entities"
    return "\n".join(
        [
            "---",
            "library_name: sgtgeo",
            "pipeline_tag: token-classification",
            *([] if is_folder(encoder) else [f"base_model: {json.dumps(encoder)}"]),
            "---",
            "",
            f"# Span Graph Transformer on {literal(encoder.rpartition('/')[2])}",
            "",
            f"Finds {'nested' if model.label_space.nested else 'flat'} named entities in whole documents.",
            *(["Types that were not labelled together may overlap."] if model.label_space.layers else []),
            "",
            "```python",
            "import sgtgeo",
            "",
            'tagger = sgtgeo.Tagger.from_pretrained("this/folder")',
            'print(tagger.predict(["Your text."])[0].entities)',
            "```",
            "",
            "## Dev scores",
            "",
            *(_dev_scores(model) if run["dev"] else ["None: no fully labelled text was held out."]),
            "",
            "## Training",
            "",
            *_origins(run),
            f"The encoder has {depth} layers." if depth else "Convolutions take the place of the encoder's layers.",
            f"{run['words']:,} words with {run['entities']:,} {labelled}; preset `{model.settings.preset}`, graph "
            f"`{model.settings.graph}`, seed {model.settings.seed}; {run['seconds'] / 60:.1f} minutes on "
            f"{run['device']} in {run['precision']}. `sgtgeo.json` has every setting and each epoch's scores.",
            *([_of_int8(run)] if "int8" in run else []),
            "",
        ]
    )


def _of_int8(run: dict[str, Any]) -> str:
    check, measure = run["int8"], "the agreement with the teacher" if run.get("held_out_taught") else "F1"
    return (
        f"On {check['documents']:,} held-out documents int8 moves {measure} by {100 * check['f1_change']:+.2f}, "
        f"and {check['agreement']:.1%} of the entities stay the same. "
        f"`precision=auto` {'takes it on a CPU' if check['is_safe'] else 'does not take it'}."
    )


def _origins(run: dict[str, Any]) -> list[str]:
    """A model of 752d27f records none of these."""
    sentences = {
        f"Trained on {run.get('date')}, on {run.get('documents', 0):,} documents.": "date" in run,
        "It is fine-tuned from an earlier model.": run.get("continued") and run["epochs"],
        "Only its graph was trained, on the first pass of an earlier model.": not run["epochs"],
        "Not all entities of its text were marked.": run.get("supervision") == "partial",
        "It also learnt from a dictionary's matches in bare text.": run.get("with_dictionary"),
        f"It learnt from a model's labels for {run.get('bare_documents', 0):,} documents.": run.get("bare_documents"),
    }
    return [sentence for sentence, holds in sentences.items() if holds]


def _dev_scores(model: TrainedModel) -> list[str]:
    run, threshold = model.training, model.threshold
    scored = run["refine"].get(model.refine, {})
    changed = set(run.get("changed_since", ()))
    if threshold != scored.get("threshold"):
        changed.add("threshold")
    if changed:
        return [
            f"None for this model, whose threshold is {threshold:g}: {', '.join(f'`{n}`' for n in sorted(changed))} "
            "changed after training. `sgtgeo evaluate` measures it."
        ]
    rows = [*run["dev"]["by_type"].items(), ("all types", run["dev"])]
    return [
        f"Exact match on character offsets, on {run['dev']['documents']:,} held-out documents, with "
        f"`refine={model.refine}` and threshold {threshold:g}. These data chose the model, so new text may score less.",
        "",
        "| Type | Precision | Recall | F1 | Entities |",
        "|---|--:|--:|--:|--:|",
        *(
            f"| {literal(label)} | {100 * row['precision']:.1f} | {100 * row['recall']:.1f} "
            f"| {100 * row['f1']:.1f} | {row['gold']} |"
            for label, row in rows
        ),
    ]
