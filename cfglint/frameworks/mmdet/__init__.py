"""mmdetection 3, 2 and 1, the onedl fork, and mmyolo."""
