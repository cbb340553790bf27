"""The sort kernel: networks across short rows, and partitions of long ones."""
