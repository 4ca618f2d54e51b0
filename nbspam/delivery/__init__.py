"""Judging mail as it arrives, for `classify`, the daemon and `sort`, and finding it again afterwards."""
