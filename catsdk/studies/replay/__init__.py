"""Replay: adaptive tests given to logged examinees, judged by predicting their hidden answers."""
