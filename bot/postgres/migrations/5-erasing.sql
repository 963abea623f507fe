-- Version 0.1.0 only hid what was forgotten, behind an entry in the history. Each of those entries
-- becomes a job that erases it, and so does each forgetting that had not reached its history yet.
INSERT INTO state
    SELECT 'erasing', conversation || chr(10) || id, '{"until_ms":' || created_ms || ',' || substr(body, 2)
    FROM entries WHERE landmark AND starts_with(body, '{"kind":"forget",');
UPDATE entries SET landmark = false, body = '{"kind":"erased"}'
    WHERE landmark AND starts_with(body, '{"kind":"forget",');

INSERT INTO state
    SELECT 'erasing', (value::json ->> 0) || chr(10) || key,
        '{"until_ms":' || now_ms() || ',' || substr((value::json -> 1)::text, 2)
    FROM state WHERE namespace = 'memory' AND starts_with(key, 'owed ');
DELETE FROM state WHERE namespace = 'memory' AND starts_with(key, 'owed ');
