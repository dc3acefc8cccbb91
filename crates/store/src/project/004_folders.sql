-- The folder of definitions that a target stays in step with. A relative path starts at the project.
ALTER TABLE targets ADD COLUMN folder TEXT;

-- Each rule as it was when the target and the folder last agreed on it, and the file that held it.
CREATE TABLE synced (
    target TEXT NOT NULL,
    rule_id TEXT NOT NULL,
    file TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (target, rule_id)
) STRICT;
