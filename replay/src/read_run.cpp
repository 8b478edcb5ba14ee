namespace grposim {}
