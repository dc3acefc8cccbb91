-- What each save or import replaced, so that the rules before it can be put together again.
-- A null revision means that the rule was not there.
CREATE TABLE replaced (
    change INTEGER NOT NULL,
    rule_id TEXT NOT NULL,
    revision INTEGER REFERENCES revisions,
    PRIMARY KEY (change, rule_id)
) STRICT, WITHOUT ROWID;
