"""Long-term memory: records in sharded LMDB, and the indexes, recall and graph that derive from them."""
