CREATE TABLE throughline_version (version BIGINT NOT NULL);
INSERT INTO throughline_version VALUES (0);

-- caller, id and host are hashes, so that a name of any length fits an index. The body has the names.
CREATE TABLE throughline_sessions (
    archive BLOB NOT NULL PRIMARY KEY,
    caller BLOB NOT NULL,
    id BLOB NOT NULL,
    host BLOB NOT NULL,
    parent BLOB NOT NULL,
    revision BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    committed BIGINT NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (caller, id, host)
);
CREATE INDEX throughline_sessions_parent ON throughline_sessions (parent);

-- A run of originals. The directory has each one's reference, parent and digest.
CREATE TABLE throughline_blocks (
    archive BLOB NOT NULL,
    newest BIGINT NOT NULL,
    directory BLOB NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (archive, newest)
);

CREATE TABLE throughline_views (
    archive BLOB NOT NULL,
    id BIGINT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (archive, id)
);

-- The slot is the name, shortened where that is too long for an index.
CREATE TABLE throughline_records (
    scope BLOB NOT NULL,
    slot BLOB NOT NULL,
    name BLOB NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (scope, slot)
);

CREATE TABLE throughline_marks (
    mark BLOB NOT NULL,
    archive BLOB NOT NULL,
    PRIMARY KEY (mark, archive)
) WITHOUT ROWID;
CREATE INDEX throughline_marks_archive ON throughline_marks (archive);

-- The archive is empty unless the pin is a session's.
CREATE TABLE throughline_pins (
    id BIGINT NOT NULL PRIMARY KEY,
    caller BLOB NOT NULL,
    archive BLOB NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX throughline_pins_archive ON throughline_pins (archive, caller);

CREATE TABLE throughline_last_pin (id BIGINT NOT NULL);
INSERT INTO throughline_last_pin VALUES (0);
