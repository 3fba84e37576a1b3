"""The example banks and designs, installed as `catsdk.itembanks`."""
