"""What every format shares: checking mentions against the text, tag schemes, and what counts as labelled."""
