"""From pictures to measurements: objects, pixels and contours. It needs the extra `images`."""
