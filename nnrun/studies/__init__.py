"""Many runs: sweeps, searches and cross-validation on one runner, and comparing what they leave."""
