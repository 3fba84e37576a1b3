"""What the learned selectors share. Only `catsdk_learn.loop` imports torch."""
