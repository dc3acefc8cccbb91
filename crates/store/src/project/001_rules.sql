CREATE TABLE revisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    rule_id TEXT NOT NULL,
    reason TEXT NOT NULL,
    created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    body TEXT NOT NULL
) STRICT;

CREATE TRIGGER revisions_are_immutable BEFORE UPDATE ON revisions
BEGIN
    SELECT RAISE(ABORT, 'a revision can''t be changed');
END;

CREATE TABLE rules (
    id TEXT PRIMARY KEY,
    target TEXT NOT NULL DEFAULT 'dev',
    type TEXT NOT NULL,
    name TEXT NOT NULL,
    class TEXT NOT NULL,
    ruleset TEXT NOT NULL,
    revision INTEGER NOT NULL REFERENCES revisions,
    UNIQUE (target, type, name, class, ruleset)
) STRICT;

-- Each edit gets a new id, so an id stands for one text. A null body is a deletion that is not saved yet.
CREATE TABLE drafts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    rule_id TEXT NOT NULL UNIQUE,
    body TEXT
) STRICT;

CREATE TABLE workspace (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    body TEXT NOT NULL
) STRICT;
