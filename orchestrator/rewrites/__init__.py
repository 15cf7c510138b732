"""From a failure to the changes that are known to mend it. `rewrite` applies the `rules` of data/."""
