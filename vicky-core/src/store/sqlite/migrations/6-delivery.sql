-- In the inbox and the outbox, the row with the highest seq is never deleted, so that SQLite gives no
-- number twice. AUTOINCREMENT would write one more page with each message. The large columns come
-- last, so that reading the others does not walk through them.
CREATE TABLE inbox (
    seq INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    conversation TEXT NOT NULL,
    speaker TEXT NOT NULL,
    route TEXT NOT NULL,
    stopped INTEGER NOT NULL DEFAULT 0,
    created_ms INTEGER NOT NULL,
    finished_ms INTEGER,
    progress TEXT,
    summary TEXT,
    payload TEXT
) STRICT;
CREATE INDEX inbox_open ON inbox (conversation) WHERE finished_ms IS NULL;

CREATE TABLE outbox (
    seq INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    conversation TEXT NOT NULL,
    route TEXT NOT NULL,
    urgent INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued',
    failures INTEGER NOT NULL DEFAULT 0,
    -- The node that has begun the last attempt.
    node INTEGER,
    message_id TEXT,
    created_ms INTEGER NOT NULL,
    changed_ms INTEGER NOT NULL,
    payload TEXT,
    -- The lowest goes first. A row in its last state has none.
    priority INTEGER AS (CASE state WHEN 'sending' THEN 0 WHEN 'queued' THEN 2 - urgent END)
) STRICT;
CREATE INDEX outbox_waiting ON outbox (conversation, route, priority) WHERE priority IS NOT NULL;

CREATE TABLE chat_log (
    conversation TEXT NOT NULL,
    id TEXT NOT NULL,
    time_us INTEGER NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (conversation, id)
) STRICT;
CREATE INDEX chat_log_by_conversation ON chat_log (conversation, time_us);
CREATE INDEX chat_log_by_time ON chat_log (time_us);

-- Version 0.1.0 kept a record of each HTTP run in the state, and a job for each unfinished turn.
-- The message of a run's job has the run's id.
CREATE TEMP TABLE runs AS
    SELECT key AS id, 'run:' || substr(namespace, length('api-runs/') + 1) || '/' || key AS key,
        value AS record, value ->> 'conversation' AS conversation,
        value ->> 'status' = 'running' AS is_running
    FROM state WHERE namespace GLOB 'api-runs/*' AND json_valid(value);

INSERT OR IGNORE INTO inbox (key, conversation, speaker, route, created_ms, summary, payload)
    SELECT coalesce(runs.key, jobs.key), jobs.conversation, coalesce(speaker, ''), route, created_ms,
        record, payload
    FROM jobs LEFT JOIN runs
        ON route = 'api' AND runs.id = CASE WHEN json_valid(payload) THEN payload ->> 'id' END
    WHERE is_running IS NOT 0 ORDER BY seq;

INSERT OR IGNORE INTO inbox (key, conversation, speaker, route, created_ms, finished_ms, summary)
    SELECT key, coalesce(conversation, ''), '', 'api', unixepoch() * 1000, unixepoch() * 1000, record
    FROM runs ORDER BY key;

DELETE FROM state WHERE namespace GLOB 'api-runs/*';
DROP TABLE runs;
DROP TABLE jobs;
