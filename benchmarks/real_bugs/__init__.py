"""`solve` on real bugs, each a commit's tests on its parent's source."""
