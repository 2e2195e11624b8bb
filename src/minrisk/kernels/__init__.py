"""Compiled loops: arrays in, arrays out, one thread each."""
