"""Tables of text, read as people save them: delimited text, workbooks and Parquet."""
