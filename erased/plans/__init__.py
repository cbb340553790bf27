"""The public plan classes, nearly all thin over the rule of one primitive."""
