-- Version 0.1.0 only hid what was forgotten, behind an entry in the history. Each of those entries
-- becomes a job that erases it, and so does each forgetting that had not reached its history yet.
INSERT INTO state (namespace, key, value)
    SELECT 'erasing', conversation || char(10) || id, '{"until_ms":' || created_ms || ',' || substr(body, 2)
    FROM entries INDEXED BY landmarks WHERE landmark AND body GLOB '{"kind":"forget",*';
UPDATE entries INDEXED BY landmarks SET landmark = 0, body = '{"kind":"erased"}'
    WHERE landmark AND body GLOB '{"kind":"forget",*';

INSERT INTO state (namespace, key, value)
    SELECT 'erasing', (value ->> 0) || char(10) || key,
        '{"until_ms":' || (unixepoch() * 1000) || ',' || substr(value -> 1, 2)
    FROM state WHERE namespace = 'memory' AND key GLOB 'owed *' AND json_valid(value);
DELETE FROM state WHERE namespace = 'memory' AND key GLOB 'owed *';
