CREATE FUNCTION now_ms() RETURNS bigint LANGUAGE sql
    AS $$ SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint $$;

CREATE TABLE inbox (
    seq bigint GENERATED ALWAYS AS IDENTITY,
    key text COLLATE "C" PRIMARY KEY,
    conversation text COLLATE "C" NOT NULL,
    speaker text NOT NULL,
    route text NOT NULL,
    stopped boolean NOT NULL DEFAULT false,
    taken boolean NOT NULL DEFAULT false,
    created_ms bigint NOT NULL DEFAULT now_ms(),
    finished_ms bigint,
    progress text,
    summary text,
    payload text
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 1000);
CREATE INDEX inbox_open ON inbox (conversation, seq) WHERE finished_ms IS NULL;

-- Each conversation with open rows has a lease, though its node may be dead. A lease changes only
-- under the conversation's advisory lock.
CREATE TABLE leases (
    conversation text COLLATE "C" PRIMARY KEY,
    node bigint NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

CREATE TABLE outbox (
    seq bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    key text COLLATE "C" NOT NULL UNIQUE,
    conversation text COLLATE "C" NOT NULL,
    route text COLLATE "C" NOT NULL,
    urgent boolean NOT NULL,
    state text NOT NULL DEFAULT 'queued',
    failures int NOT NULL DEFAULT 0,
    -- The node that has begun the last attempt.
    node bigint,
    message_id text,
    created_ms bigint NOT NULL DEFAULT now_ms(),
    changed_ms bigint NOT NULL DEFAULT now_ms(),
    payload text,
    -- The lowest goes first. A row in its last state has none.
    priority int GENERATED ALWAYS AS (
        CASE state WHEN 'sending' THEN 0 WHEN 'queued' THEN 2 - urgent::int END
    ) STORED
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 1000);
CREATE INDEX outbox_waiting ON outbox (conversation, route, priority, seq) WHERE priority IS NOT NULL;
CREATE INDEX outbox_sent ON outbox (conversation) WHERE message_id IS NOT NULL;

CREATE TABLE chat_log (
    conversation text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    time_us bigint NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (conversation, id)
);
CREATE INDEX chat_log_by_conversation ON chat_log (conversation, time_us);
CREATE INDEX chat_log_by_time ON chat_log (time_us);

-- Each key has the tag of the first node that asked about it.
CREATE TABLE once (
    key text COLLATE "C" PRIMARY KEY,
    tag text NOT NULL,
    created timestamptz NOT NULL DEFAULT now()
);
INSERT INTO once SELECT key, tag, created FROM claims WHERE tag IS NOT NULL;

-- Version 0.1.0 kept a record of each HTTP run in the state, and a job for each unfinished turn.
-- The message of a run's job has the run's id. The JSON is searched as text, because PostgreSQL
-- refuses to parse a string that holds \u0000.
CREATE TEMP TABLE runs ON COMMIT DROP AS
    SELECT key AS id, 'run:' || substr(namespace, length('api-runs/') + 1) || '/' || key AS key,
        value AS record, substring(value FROM ',"conversation":"([^"]*)"') AS conversation,
        strpos(value, ',"status":"running"') > 0 AS is_running
    FROM state WHERE starts_with(namespace, 'api-runs/');

INSERT INTO inbox (key, conversation, speaker, route, stopped, taken, created_ms, summary, payload)
    SELECT coalesce(runs.key, jobs.key), jobs.conversation, coalesce(speaker, ''), route, stopped,
        starts > 0, created_ms, record, payload
    FROM jobs LEFT JOIN runs ON route = 'api' AND runs.id = substring(payload FROM ',"id":"([^"]*)"')
    WHERE payload IS NOT NULL AND is_running IS NOT false ORDER BY seq
    ON CONFLICT DO NOTHING;

INSERT INTO inbox (key, conversation, speaker, route, finished_ms, summary)
    SELECT key, coalesce(conversation, ''), '', 'api', now_ms(), record FROM runs ORDER BY key
    ON CONFLICT DO NOTHING;

-- No node has the number 0, so the first node that can takes these over.
INSERT INTO leases SELECT DISTINCT conversation, 0 FROM inbox WHERE finished_ms IS NULL;

DELETE FROM state WHERE starts_with(namespace, 'api-runs/');
DROP FUNCTION enter_job, adopt_jobs, due_jobs, finish_job, claim_message;
DROP TABLE jobs, claims;

-- The fence. The lock on the lease keeps any node from taking it over before this commits.
CREATE OR REPLACE FUNCTION has_lease(me bigint, chat text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM leases WHERE conversation = chat AND node = me FOR SHARE;
    RETURN FOUND AND is_alive(me);
END $$;

CREATE FUNCTION signal_inbox(node bigint, chat text) RETURNS void LANGUAGE sql
    AS $$ SELECT pg_notify('vicky', 'i' || node || ' ' || chat) $$;

-- The route of a conversation's first open row, and when that row came.
CREATE FUNCTION first_open_row(chat text) RETURNS TABLE (route text, created_ms bigint) LANGUAGE sql STABLE AS $$
    SELECT route, created_ms FROM inbox WHERE conversation = chat AND finished_ms IS NULL ORDER BY seq LIMIT 1
$$;

-- Gives nothing unless `me` holds the lease afterwards. Otherwise it gives one row of nulls, and then
-- the open rows that are new to the worker or stopped, as they were before it took them.
CREATE FUNCTION sync_inbox(
    me bigint, chat text, preferred bigint, newest bigint,
    keys text[], speakers text[], route_names text[], summaries text[], payloads text[]
) RETURNS SETOF inbox LANGUAGE plpgsql AS $$
DECLARE
    has_added boolean;
    old_holder bigint;
    holder bigint;
    route_name text;
    nothing inbox;
BEGIN
    -- Under the lock, a conversation's rows are committed in the order of their numbers.
    PERFORM pg_advisory_xact_lock(1, hashtext(chat));
    IF NOT is_alive(me) THEN RAISE 'this node was taken for dead, and is joining again'; END IF;
    INSERT INTO inbox (key, conversation, speaker, route, summary, payload)
        SELECT key, chat, speaker, route, summary, payload
        FROM unnest(keys, speakers, route_names, summaries, payloads)
            WITH ORDINALITY AS added (key, speaker, route, summary, payload, place)
        ORDER BY place ON CONFLICT DO NOTHING;
    has_added := FOUND;

    SELECT node INTO old_holder FROM leases WHERE conversation = chat;
    holder := old_holder;
    IF NOT is_alive(old_holder) THEN
        SELECT route INTO route_name FROM first_open_row(chat);
        -- Every node adds what it hears, and one that comes after the answer has nothing to do.
        IF NOT FOUND AND cardinality(keys) > 0 THEN RETURN; END IF;
        -- The rows that a dead node has left go to any node that serves their route.
        holder := coalesce((
            SELECT id FROM nodes WHERE route_name = ANY(routes) AND (id = preferred OR old_holder IS NOT NULL)
            ORDER BY id = preferred DESC, id = me DESC LIMIT 1
        ), me);
        INSERT INTO leases VALUES (chat, holder) ON CONFLICT (conversation) DO UPDATE SET node = holder;
    END IF;
    IF holder <> me THEN
        IF has_added OR holder IS DISTINCT FROM old_holder THEN PERFORM signal_inbox(holder, chat); END IF;
        RETURN;
    END IF;

    RETURN NEXT nothing;
    RETURN QUERY SELECT * FROM inbox
        WHERE conversation = chat AND finished_ms IS NULL AND (seq > newest OR stopped) ORDER BY seq;
    UPDATE inbox SET taken = true WHERE conversation = chat AND finished_ms IS NULL AND seq > newest AND NOT taken;
END $$;

-- A row that has been finished and deleted since belongs to no lease.
CREATE FUNCTION may_write_row(me bigint, row_key text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    chat text := (SELECT conversation FROM inbox WHERE key = row_key);
BEGIN
    RETURN CASE WHEN chat IS NULL THEN is_alive(me) ELSE has_lease(me, chat) END;
END $$;

CREATE FUNCTION stop_rows(chat text, who text, before_seq bigint) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1, hashtext(chat));
    RETURN QUERY WITH marked AS (
        UPDATE inbox SET stopped = true
        WHERE conversation = chat AND finished_ms IS NULL AND seq < before_seq
            AND speaker = coalesce(who, speaker) AND NOT stopped
        RETURNING seq, key
    ) SELECT key FROM marked ORDER BY seq;
    IF FOUND THEN PERFORM signal_inbox(node, chat) FROM leases WHERE conversation = chat; END IF;
END $$;

CREATE FUNCTION release_lease(me bigint, chat text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1, hashtext(chat));
    DELETE FROM leases WHERE conversation = chat AND node = me AND NOT EXISTS (SELECT FROM first_open_row(chat));
    RETURN FOUND OR NOT EXISTS (SELECT FROM leases WHERE conversation = chat AND node = me);
END $$;

-- A node takes over a dead node's lease if it serves the route of the first open row. If no node
-- does, a row gets 30 s for one to connect, and then any node takes it.
CREATE FUNCTION adopt_leases(me bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    chat text;
    served text[] := (SELECT routes FROM nodes WHERE id = me);
BEGIN
    IF served IS NULL THEN RETURN; END IF;
    -- A few at a time, so that the other nodes get their share.
    FOR chat IN SELECT conversation FROM leases LEFT JOIN LATERAL first_open_row(conversation) ON true
        WHERE node NOT IN (SELECT id FROM nodes) AND (
            coalesce(route, '') = '' OR route = ANY(served)
            OR created_ms < now_ms() - 30000 AND NOT EXISTS (SELECT FROM nodes WHERE route = ANY(routes))
        ) LIMIT 100
    LOOP
        CONTINUE WHEN NOT pg_try_advisory_xact_lock(1, hashtext(chat));
        UPDATE leases SET node = me WHERE conversation = chat AND NOT is_alive(node);
    END LOOP;
END $$;

CREATE FUNCTION held_leases(me bigint) RETURNS TABLE (chat text, newest bigint, has_stopped boolean)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM adopt_leases(me);
    RETURN QUERY SELECT leases.conversation, coalesce(last_seq, 0), coalesce(any_stopped, false)
        FROM leases, LATERAL (
            SELECT min(seq) AS first_seq, max(seq) AS last_seq, bool_or(stopped) AS any_stopped FROM inbox
            WHERE inbox.conversation = leases.conversation AND finished_ms IS NULL
        ) AS open_rows
        WHERE node = me ORDER BY first_seq;
END $$;

-- A dead node may not begin, because the others take its attempts to be over.
CREATE FUNCTION begin_attempt(me bigint, seqs bigint[]) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    chat text;
    route_name text;
    available int;
BEGIN
    SELECT conversation, route INTO chat, route_name FROM outbox WHERE seq = seqs[1];
    PERFORM pg_advisory_xact_lock(4, hashtext(chat));
    SELECT count(*) INTO available FROM (
        SELECT FROM outbox WHERE seq = ANY(seqs) AND (state = 'queued' OR state = 'sending' AND node = me)
        ORDER BY seq FOR UPDATE
    ) AS locked;
    IF available < cardinality(seqs) OR NOT is_alive(me) OR EXISTS (
        SELECT FROM outbox WHERE conversation = chat AND route = route_name AND priority = 0 AND seq <> ALL(seqs)
    ) THEN RETURN false; END IF;
    UPDATE outbox SET state = 'sending', node = me, changed_ms = now_ms() WHERE seq = ANY(seqs);
    RETURN true;
END $$;

-- Of the rows with one id, the first gives the time and the last gives the body.
CREATE FUNCTION write_chat_log(
    chats text[], ids text[], times bigint[], bodies text[], removed_chats text[], removed_ids text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO chat_log (conversation, id, time_us, body)
        SELECT chat, id, (array_agg(time_us ORDER BY place))[1], (array_agg(body ORDER BY place DESC))[1]
        FROM unnest(chats, ids, times, bodies) WITH ORDINALITY AS written (chat, id, time_us, body, place)
        GROUP BY chat, id ORDER BY chat, id
        ON CONFLICT (conversation, id) DO UPDATE SET body = excluded.body;
    IF cardinality(removed_ids) = 0 THEN RETURN; END IF;
    DELETE FROM chat_log WHERE (conversation, id) IN (SELECT * FROM unnest(removed_chats, removed_ids));
END $$;
