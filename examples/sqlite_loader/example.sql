-- sqlite3 example.db < example.sql
CREATE TABLE records (
    id INTEGER PRIMARY KEY,
    label INTEGER NOT NULL,
    height INTEGER NOT NULL,
    width INTEGER NOT NULL,
    pixels BLOB NOT NULL -- R, G, B, row after row
);
INSERT INTO records VALUES (1, 7, 1, 2, x'ff000000ff00'), (2, 3, 1, 1, x'0000ff');
