-- What agents have remembered for later runs. A number is never used twice.
CREATE TABLE note (
  n      INTEGER PRIMARY KEY AUTOINCREMENT,
  file   TEXT NOT NULL,
  task   TEXT NOT NULL,
  source TEXT NOT NULL,  -- the workspace's folder or repository, if it has one
  run    TEXT NOT NULL,
  at     INTEGER NOT NULL,  -- Unix milliseconds
  text   TEXT NOT NULL,
  UNIQUE (file, task, source, text)
) STRICT;
