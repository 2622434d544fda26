import pytest
from nltk import Tree

from sgtgeo import Document, SgtgeoError
from sgtgeo.graph.transform import warn_of_unparsed
from sgtgeo.graph.trees import tree_spans
from tests.graph.strategies import node_texts


@pytest.fixture
def nodes(make_builder, tmp_path):
    def find(trees, text):
        (tmp_path / "a.ptb").write_text(trees, encoding="utf-8")
        builder = make_builder(candidates="trees", trees=[tmp_path / "a.ptb"])
        graph = builder(Document(text))
        return set(node_texts(graph, Document(text))), graph.sentence_unparsed.sum()

    return find


def test_candidates_are_nodes_and_the_spans_under_flat_ones():
    tree = Tree.fromstring("(S (NP (D a) (J b) (N c)) (VP (V d) (NP (-NONE- *)) (NP (N e))) (. f))")
    leaves, spans = tree_spans(tree)
    assert {"".join(leaves[a:b]) for a, b in spans} == {*"abcdef", "ab", "bc", "abc", "de", "abcdef"}


def test_a_run_of_words_beside_a_phrase_gives_its_spans():
    leaves, spans = tree_spans(Tree.fromstring("(NP (D a) (J b) (N c) (PP (P d) (NP (N e))) (N f) (N g))"))
    assert {"".join(leaves[a:b]) for a, b in spans} == {*"abcdefg", "ab", "bc", "abc", "de", "fg", "abcdefg"}


def test_trees_are_aligned_by_characters_in_any_order(nodes):
    trees = """
    (S (NP (N Pell)) (VP (V did) (R n't)) (. .))
    ( (S (NP (N IL-2) (PRN (-LRB- -LRB-) (NP (N a\\/b)) (-RRB- -RRB-)))
         (VP (`` ``) (V won) ('' '')) (. .)) )
    """
    found, unparsed = nodes(trees, 'IL - 2 (a/b) "won". Pell didn\'t.')
    first = {'IL - 2 (a/b) "won".', "IL - 2 (a/b)", "IL - 2", "(a/b)", "(", "a/b", ")", "won", "."}
    assert (found, unparsed) == (first | {"Pell didn't.", "Pell", "didn't"}, 0)


def test_trees_keep_their_own_sentences(nodes):
    assert nodes("(S (NP (N A1) (. .)) (NP (N B1)))", "A1. B1") == ({"A1.", "A1", ".", "B1"}, 0)
    assert nodes("(NP (N a1) (N b1))\n(NP (N c1))", "a1 b1 c1") == ({"a1 b1", "a1", "b1", "c1"}, 0)


def test_a_sentence_without_a_tree_gets_runs_and_is_counted(nodes, caplog):
    found = nodes("(NP (N Pell))\n(S (P Of) (N Anja))", "Pell of Arden. Of Anja")
    assert found == ({"Pell", "Arden", "Of Anja", "Of", "Anja"}, 1)
    warn_of_unparsed(found[1])
    assert "no tree" in caplog.text


@pytest.mark.parametrize("bad", ["(S (N a)", "(S (N a)))", "just words", "(S " * 3000 + "a" + ")" * 3000], ids=range(4))
def test_a_bad_tree_is_named_by_line(nodes, bad):
    with pytest.raises(SgtgeoError, match=r"a\.ptb:2: not a bracketed tree"):
        nodes(f"(S (N a))\n{bad}\n", "a")
