-- A budget counts cached and embedded tokens by what they cost. Older rows lack the two new fields.
CREATE OR REPLACE FUNCTION reserve_tokens(me bigint, reservation text, budgets text[], limits bigint[], wanted bigint)
RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    exceeded int;
    is_crowded boolean;
BEGIN
    PERFORM pg_advisory_xact_lock(2, lock) FROM (SELECT hashtext(it) AS lock FROM unnest(budgets) AS it ORDER BY 1) AS sorted;
    -- One statement, so that a charge counts either as reserved or as spent.
    SELECT min(number) FILTER (WHERE wanted > rest), bool_or(wanted + held > rest) INTO exceeded, is_crowded FROM (
        SELECT number,
            most - coalesce((
                SELECT (value::jsonb->>'input')::numeric + (value::jsonb->>'output')::numeric
                    + coalesce((value::jsonb->>'embedded')::numeric, 0) - coalesce((value::jsonb->>'discount')::numeric, 0)
                FROM state WHERE namespace = 'usage' AND key = name
            ), 0) AS rest,
            (SELECT coalesce(sum(tokens), 0) FROM reservations WHERE budget = name AND node IN (SELECT id FROM nodes)) AS held
        FROM unnest(budgets, limits) WITH ORDINALITY AS it (name, most, number)
    ) AS each;
    IF exceeded IS NOT NULL OR is_crowded THEN RETURN coalesce(exceeded, -1); END IF;
    INSERT INTO reservations (id, budget, node, tokens) SELECT reservation, unnest(budgets), me, wanted;
    RETURN 0;
END $$;
