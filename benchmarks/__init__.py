"""Each feature timed beside the best alternative. Run `python -m benchmarks [NAME...]`."""
