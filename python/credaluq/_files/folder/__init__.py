"""A folder with a result for each shard, which a later run resumes."""
