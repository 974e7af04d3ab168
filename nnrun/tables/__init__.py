"""Raw tables in, typed columns and chosen features out, and result tables back to files."""
