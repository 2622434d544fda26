"""Where a person's time is best spent: the documents to label next, and the labels to look at again."""
