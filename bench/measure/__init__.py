"""The benchmarks of `bench/run`."""
