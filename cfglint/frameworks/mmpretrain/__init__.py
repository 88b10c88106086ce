"""mmpretrain, and mmcls before it."""
