-- A session's archive, or a pin's number as eight bytes.
CREATE TABLE throughline_erased (id BLOB NOT NULL PRIMARY KEY) WITHOUT ROWID;
INSERT INTO throughline_erased SELECT slot FROM throughline_records WHERE scope = CAST('forgotten' AS BLOB);

-- The name of each caller with a pin. A pin's row has only its hash.
CREATE TABLE throughline_callers (caller BLOB NOT NULL PRIMARY KEY, name BLOB NOT NULL);
INSERT INTO throughline_callers SELECT slot, name FROM throughline_records WHERE scope = CAST('callers' AS BLOB);

-- It has a row if the archive began as a copy of another.
CREATE TABLE throughline_copy (is_copy BIGINT NOT NULL PRIMARY KEY);
INSERT INTO throughline_copy SELECT 1 FROM throughline_records WHERE scope = CAST('copy' AS BLOB);

DELETE FROM throughline_records WHERE scope IN (CAST('forgotten' AS BLOB), CAST('callers' AS BLOB), CAST('copy' AS BLOB));
