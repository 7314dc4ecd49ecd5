"""What the tests, the benchmarks and the demo share: private servers, scratch sites and made-up mail."""
