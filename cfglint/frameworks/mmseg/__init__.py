"""mmsegmentation 1 and 0, and the onedl fork."""
