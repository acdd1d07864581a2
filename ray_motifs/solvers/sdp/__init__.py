"""The semidefinite relaxation (3.33), with certified bounds. docs/sdp.md has the proofs."""
