"""From mentions to entities: concept ids, patterns and redaction."""
