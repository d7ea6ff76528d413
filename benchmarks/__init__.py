"""Time ogive beside its peers, and check that they agree. docs/speed.md describes the method."""
