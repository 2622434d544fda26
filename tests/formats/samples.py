"""One small corpus, spelled in every format that can be read."""

import json

TEXTS = ["Zoë met Ada King in New York .", "Acme opened ."]
MENTIONS = [[(0, 3, "PER"), (8, 16, "PER"), (20, 28, "LOC")], [(0, 4, "ORG")]]
TOKEN_MENTIONS = [[(0, 1, "PER"), (2, 4, "PER"), (5, 7, "LOC")], [(0, 1, "ORG")]]
TAGS = [["B-PER", "O", "B-PER", "I-PER", "O", "B-LOC", "I-LOC", "O"], ["B-ORG", "O", "O"]]
BRACKETS = [["(PER)", "*", "(PER*", "*)", "*", "(LOC*", "*)", "*"], ["(ORG)", "*", "*"]]
EXPECTED = list(zip(TEXTS, MENTIONS, strict=True))
TOKENS = [text.split() for text in TEXTS]


def content(documents):
    return [(d.text, [(e.start, e.end, e.label) for e in d.entities]) for d in documents]


def found(documents):
    return [(e.text, e.label) for document in documents for e in document.entities]


def json_lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def spans(index, keys=("start", "end", "label"), mentions=MENTIONS):
    return [dict(zip(keys, mention, strict=True)) for mention in mentions[index]]


def quoted(index):
    return [(start, end, label, TEXTS[index][start:end]) for start, end, label in MENTIONS[index]]


def regions(index):
    return [{"start": a, "end": b, "text": text, "labels": [label]} for a, b, label, text in quoted(index)]


def each(record):
    return [record(index) for index in range(len(TEXTS))]


def _conll(i):
    return "-DOCSTART-\tO\n\n" + "".join(f"{w}\t{t}\n" for w, t in zip(TOKENS[i], TAGS[i], strict=True)) + "\n"


def _conll2012(i):
    rows = enumerate(zip(TOKENS[i], BRACKETS[i], strict=True))
    lines = "".join(f"nw/a   {i}   {n}   {word}   NN   *   -   -   -   -   {tag}   -\n" for n, (word, tag) in rows)
    return f"#begin document (nw/a); part 00{i}\n{lines}\n#end document\n"


def _pubtator(i):
    title, _, abstract = TEXTS[i].partition(" ")
    rows = "".join(f"{i}\t{a}\t{b}\t{text}\t{label}\tQ1\n" for a, b, label, text in quoted(i))
    return f"{i}|t|{title}\n{i}|a|{abstract}\n{rows}{i}\tCID\tQ1\tQ2\n\n"


def _bioc(i):
    annotations = "".join(
        f'<annotation><infon key="type">{label}</infon><location offset="{a}" length="{b - a}"/>'
        f"<text>{text}</text></annotation>\n"
        for a, b, label, text in quoted(i)
    )
    passage = f"<passage><offset>0</offset><text>{TEXTS[i]}</text>\n{annotations}</passage>"
    return f"<document><id>{i}</id>\n{passage}</document>\n"


def _bioc_json(i):
    annotations = [
        {"infons": {"type": label}, "text": text, "locations": [{"offset": a, "length": b - a}]}
        for a, b, label, text in quoted(i)
    ]
    return {"id": i, "passages": [{"offset": 0, "text": TEXTS[i], "annotations": annotations}]}


def _task(i):
    return {"data": {"text": TEXTS[i]}, "annotations": [{"result": [{"value": v} for v in regions(i)]}]}


def _genia(i):
    mentions = spans(i, ("start", "end", "entity_type"), TOKEN_MENTIONS)
    return {"tokens": TOKENS[i], "doc_id": i, "entity_mentions": mentions}


def _spert(i):
    return {"tokens": TOKENS[i], "entities": spans(i, ("start", "end", "type"), TOKEN_MENTIONS), "orig_id": i}


def _dygie(i):
    return {"doc_key": i, "sentences": [TOKENS[i]], "ner": [[[a, b - 1, t] for a, b, t in TOKEN_MENTIONS[i]]]}


def _doccano(i):
    return {"text": TEXTS[i], "entities": spans(i, ("start_offset", "end_offset", "label")), "relations": []}


def _row(i):
    return f'd{i},{TEXTS[i]},"' + json.dumps(MENTIONS[i]).replace('"', '""') + '"\n'


# File name: (format, content).
FILES = {
    "own.jsonl": ("jsonl", json_lines(*each(lambda i: {"text": TEXTS[i], "entities": spans(i)}))),
    "columns.conll": ("conll", "".join(each(_conll))),
    "onto.v4_gold_conll": ("conll2012", "".join(each(_conll2012))),
    "abstracts.txt": ("pubtator", "".join(each(_pubtator))),
    "bioc.xml": (
        "bioc",
        '<?xml version="1.0" encoding="UTF-8"?>\n<collection>\n' + "".join(each(_bioc)) + "</collection>\n",
    ),
    "bioc.json": ("bioc", json.dumps({"documents": each(_bioc_json)}, indent=1)),
    "genia.jsonlines": ("genia", json_lines(*each(_genia))),
    "spert.json": ("spert", json.dumps(each(_spert))),
    "dygie.jsonl": ("dygie", json_lines(*each(_dygie))),
    "tasks.json": ("label-studio", json.dumps(each(_task), indent=1)),
    "tasks_min.json": ("label-studio", json.dumps(each(lambda i: {"text": TEXTS[i], "ner": regions(i)}))),
    "doccano.jsonl": ("doccano", json_lines(*each(lambda i: {"text": TEXTS[i], "label": MENTIONS[i]}))),
    "relations.jsonl": ("doccano", json_lines(*each(_doccano))),
    "prodigy.jsonl": (
        "prodigy",
        json_lines(*each(lambda i: {"text": TEXTS[i], "spans": spans(i), "answer": "accept"})),
    ),
    "hub.jsonl": ("tokens", json_lines(*each(lambda i: {"tokens": TOKENS[i], "ner_tags": TAGS[i]}))),
    "table.csv": ("csv", "id,text,entities\n" + "".join(each(_row))),
}
