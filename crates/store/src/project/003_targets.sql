-- `parameters` is a JSON object of texts. Names differ in more than letter case, since they become file names.
CREATE TABLE targets (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    parameters TEXT NOT NULL DEFAULT '{}',
    workspace TEXT
) STRICT;

INSERT INTO targets (name, workspace) VALUES ('dev', (SELECT body FROM workspace));
DROP TABLE workspace;

ALTER TABLE drafts ADD COLUMN target TEXT NOT NULL DEFAULT 'dev';
ALTER TABLE replaced ADD COLUMN target TEXT NOT NULL DEFAULT 'dev';
