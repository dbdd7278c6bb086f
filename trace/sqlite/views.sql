-- The tables are hrun's own. The views are for users' queries, and keep their
-- columns in every release. They are made anew after every migration.

DROP VIEW IF EXISTS runs;
CREATE VIEW runs AS SELECT
  id AS run,
  json_extract(summary, '$.task') AS task,
  json_extract(summary, '$.file') AS file,
  nullif(json_extract(summary, '$.outcome'), '') AS outcome,
  json_extract(summary, '$.reason') AS reason,
  json_extract(summary, '$.error_class') AS error_class,
  json_extract(summary, '$.answer') AS answer,
  json_extract(summary, '$.output') AS output,
  json_extract(summary, '$.model') AS model,
  json_extract(summary, '$.steps') AS steps,
  json_extract(summary, '$.attempts') AS attempts,
  json_extract(summary, '$.tool_calls') AS tool_calls,
  json_extract(summary, '$.denied') AS denied,
  json_extract(summary, '$.changed') AS changed,
  json_extract(summary, '$.commits') AS commits,
  json_extract(summary, '$.branch') AS branch,
  json_extract(summary, '$.repo') AS repo,
  json_extract(summary, '$.usage.input_tokens') AS input_tokens,
  json_extract(summary, '$.usage.cached_input_tokens') AS cached_input_tokens,
  json_extract(summary, '$.usage.output_tokens') AS output_tokens,
  json_extract(summary, '$.usage.cost') AS cost,
  json_extract(summary, '$.started') AS started,
  json_extract(summary, '$.seconds') AS seconds,
  json_extract(summary, '$.fork_of') AS fork_of,
  json_extract(summary, '$.replay_of') AS replay_of,
  batch,
  coalesce(json_extract(summary, '$.name'), json_extract(summary, '$.task')) AS name,
  json_extract(summary, '$.key') AS key,
  json_extract(summary, '$.matrix') AS matrix,
  json_extract(summary, '$.trial') AS trial,
  EXISTS (SELECT 1 FROM member WHERE member.run = id AND member.run != '' AND NOT stale AND NOT retired) AS is_latest
FROM run;

DROP VIEW IF EXISTS steps;
CREATE VIEW steps AS SELECT
  r.id AS run,
  json_extract(data, '$.step') AS step,
  attempt,
  scope AS node,
  coalesce(json_extract(data, '$.message.text'), '') AS text,
  coalesce(json_extract(data, '$.message.thinking'), '') AS thinking,
  coalesce(json_array_length(data, '$.message.calls'), 0) AS tool_calls,
  json_extract(data, '$.stop') AS stop,
  coalesce(json_extract(data, '$.usage.input_tokens'), 0) AS input_tokens,
  coalesce(json_extract(data, '$.usage.cached_input_tokens'), 0) AS cached_input_tokens,
  coalesce(json_extract(data, '$.usage.output_tokens'), 0) AS output_tokens,
  coalesce(json_extract(data, '$.usage.cache_write_tokens'), 0) AS cache_write_tokens,
  coalesce(json_extract(data, '$.usage.reasoning_tokens'), 0) AS reasoning_tokens,
  json_extract(data, '$.model') AS model,
  json_extract(data, '$.cost') AS cost,
  json_extract(data, '$.ms') / 1000.0 AS seconds
FROM run r JOIN event e ON e.run = r.n WHERE kind = 'reply';

DROP VIEW IF EXISTS tool_calls;
CREATE VIEW tool_calls AS SELECT
  r.id AS run,
  json_extract(e.data, '$.step') AS step,
  json_extract(e.data, '$.index') + 1 AS call,
  json_extract(e.data, '$.tool') AS tool,
  (SELECT json_extract(p.data, '$.message.calls[' || json_extract(e.data, '$.index') || '].args')
   FROM event p WHERE p.run = e.run AND p.seq < e.seq AND p.kind = 'reply' AND p.scope = e.scope
   ORDER BY p.seq DESC LIMIT 1) AS args,
  json_extract(e.data, '$.status') AS status,
  e.text AS result,
  coalesce(json_extract(e.data, '$.rule'), '') AS rule,
  coalesce(json_extract(e.data, '$.paths'), '[]') AS paths,
  e.scope AS node
FROM run r JOIN event e ON e.run = r.n WHERE e.kind = 'result'
  -- A call that never ran gets another result when the run is resumed.
  AND NOT (json_extract(e.data, '$.unrun') IS NOT NULL
    AND EXISTS (SELECT 1 FROM event l WHERE l.run = e.run AND l.seq > e.seq AND l.kind = 'resumed'));

DROP VIEW IF EXISTS checks;
CREATE VIEW checks AS SELECT
  r.id AS run,
  attempt,
  json_extract(data, '$.name') AS name,
  json_extract(data, '$.status') AS status,
  json_extract(data, '$.detail') AS detail,
  json_extract(data, '$.stage') AS stage
FROM run r JOIN event e ON e.run = r.n WHERE kind = 'check';
