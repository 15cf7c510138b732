"""From a failure to the changes that are known to mend it.

`rewrite` reads the log's `errors`, and applies the `rules` of data/ to the `project`. Most rules are `patterns` in a
`source` file. The others are the programs `includes`, `properties`, `standard` and `targets`.
"""
