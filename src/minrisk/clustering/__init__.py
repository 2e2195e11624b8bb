"""Groups without labels: k-means, hierarchies, and how many there are."""
