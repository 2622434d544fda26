"""Times the span-graph layer beside PyG's ``TransformerConv`` and dense attention."""
