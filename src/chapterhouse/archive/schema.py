"""The archive's tables. Chapters, artifacts and sessions can be rebuilt from the files, the rest from the logs."""

from chapterhouse.base.ledger import Part

_VERSION_1 = """
CREATE TABLE workspaces (
  id INTEGER PRIMARY KEY,
  root TEXT NOT NULL UNIQUE,
  epoch TEXT NOT NULL,               -- changes when a document goes, which outdates the index
  dirty INTEGER NOT NULL DEFAULT 1,  -- a writer may have left files that the ledger does not know
  swept INTEGER NOT NULL DEFAULT 0   -- how many tombstones the files are known to honour
);
CREATE TABLE sessions (
  id INTEGER PRIMARY KEY,
  workspace INTEGER NOT NULL REFERENCES workspaces,
  host TEXT NOT NULL,
  name TEXT NOT NULL,
  folder TEXT NOT NULL,
  parent TEXT,
  relation TEXT,
  title TEXT NOT NULL DEFAULT '',
  UNIQUE (workspace, name, host)
);
CREATE INDEX sessions_by_folder ON sessions (workspace, folder COLLATE NOCASE);
CREATE TABLE logs (
  workspace INTEGER NOT NULL REFERENCES workspaces,
  path TEXT NOT NULL,
  session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
  progress TEXT NOT NULL,
  PRIMARY KEY (workspace, path)
);
CREATE INDEX logs_by_session ON logs (session);
CREATE TABLE documents (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  workspace INTEGER NOT NULL REFERENCES workspaces,
  path TEXT NOT NULL,
  digest TEXT NOT NULL,
  size INTEGER NOT NULL,
  UNIQUE (workspace, path)
);
CREATE INDEX documents_in_order ON documents (workspace, id);
CREATE TABLE chapters (
  id INTEGER PRIMARY KEY REFERENCES documents ON DELETE CASCADE,
  session INTEGER NOT NULL REFERENCES sessions,
  number INTEGER NOT NULL,
  log TEXT NOT NULL,
  first INTEGER NOT NULL,
  last INTEGER NOT NULL,
  sha256 TEXT NOT NULL,
  title TEXT NOT NULL,
  started TEXT NOT NULL,
  ended TEXT NOT NULL,
  topics TEXT NOT NULL,
  files TEXT NOT NULL,
  line TEXT NOT NULL,
  collections TEXT NOT NULL
);
CREATE INDEX chapters_by_range ON chapters (session, log, last);
CREATE INDEX chapters_by_number ON chapters (session, number);
CREATE TABLE citations (
  chapter INTEGER NOT NULL REFERENCES chapters ON DELETE CASCADE,
  artifact TEXT NOT NULL,
  PRIMARY KEY (chapter, artifact)
) WITHOUT ROWID;
CREATE INDEX citations_by_artifact ON citations (artifact);
CREATE TABLE messages (
  workspace INTEGER NOT NULL,
  key INTEGER NOT NULL,
  chapter INTEGER NOT NULL,
  PRIMARY KEY (workspace, key, chapter)
) WITHOUT ROWID;
CREATE TABLE repeats (             -- the session's log repeats messages of another session's chapter
  session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
  chapter INTEGER NOT NULL REFERENCES chapters ON DELETE CASCADE,
  PRIMARY KEY (session, chapter)
) WITHOUT ROWID;
CREATE INDEX repeats_by_chapter ON repeats (chapter)
"""

PART = Part("archive", [_VERSION_1])
