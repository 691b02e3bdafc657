-- Format 1, as 0.1.0 made it. Times are microseconds since the Unix epoch.
-- Text is kept as bytes, which take NUL and sort as SQLite's text does.

-- Named numbers, such as the log's id and how far it is indexed.
CREATE TABLE settings (name BYTEA PRIMARY KEY, value BIGINT NOT NULL);

-- The accounts that have events.
CREATE TABLE accounts (name BYTEA PRIMARY KEY);

-- The log. seq counts from 1 with no gaps, and received_at never falls.
CREATE TABLE events (
    seq BIGINT PRIMARY KEY,
    -- Random for each commit. It tells this event from one that held the same seq before a restore.
    mark BIGINT NOT NULL,
    received_at BIGINT NOT NULL,
    size BIGINT NOT NULL,
    account BYTEA NOT NULL,
    kind BYTEA NOT NULL,
    id BYTEA NOT NULL,
    content BYTEA NOT NULL,
    -- The seq of the entity's first event.
    entity BIGINT NOT NULL,
    entity_key BYTEA NOT NULL,
    ordering_key BYTEA NOT NULL,
    revision BIGINT NOT NULL,
    flags BIGINT NOT NULL,
    status_term BIGINT NOT NULL,
    status BYTEA NOT NULL,
    current_status BYTEA NOT NULL,
    changed_periods BYTEA NOT NULL,
    order_currency BYTEA,
    signature BYTEA NOT NULL,
    body BYTEA NOT NULL
);
-- Compressing a row of ordinary size would cost intake more than it saves.
ALTER TABLE events SET (toast_tuple_target = 8160);
-- Each of these grows at a few places only, which keeps a commit to a few pages.
CREATE INDEX events_by_entity ON events (entity, content, seq);
CREATE INDEX events_by_kind ON events (kind, seq, account);
CREATE INDEX events_by_status ON events (kind, status_term, seq, account);

-- Waffo's ids rise with time, so these keys arrive nearly in order.
CREATE TABLE entities (
    entity_key BYTEA PRIMARY KEY,
    entity BIGINT NOT NULL,
    state BYTEA NOT NULL
);

-- When an event's content came again.
CREATE TABLE repeats (seq BIGINT NOT NULL, received_at BIGINT NOT NULL);
CREATE INDEX repeats_by_event ON repeats (seq, received_at);

-- Which entities name which ids. Derived from the log, behind the acknowledgement.
CREATE TABLE lookups (
    -- A run of entities. Terms are random, so this keeps inserts within a part that fits the cache.
    segment BIGINT NOT NULL,
    term BIGINT NOT NULL,
    -- Ids link entities only within one scope. 0 finds but never links.
    scope BIGINT NOT NULL,
    entity BIGINT NOT NULL,
    PRIMARY KEY (segment, term, scope, entity)
);
CREATE INDEX lookups_by_entity ON lookups (entity);

-- Findings, grouped. Derived from the log, like lookups.
CREATE TABLE drift (
    kind BYTEA NOT NULL,
    pointer BYTEA NOT NULL,
    finding BYTEA NOT NULL,
    value BYTEA NOT NULL,
    json_type BYTEA NOT NULL,
    events BIGINT NOT NULL,
    first_seen BIGINT NOT NULL,
    last_seen BIGINT NOT NULL,
    example BYTEA NOT NULL,
    PRIMARY KEY (kind, pointer, finding, value, json_type)
);

CREATE TABLE consumer_groups (
    -- Never reused, so that a deleted group's deliveries can be cleared at leisure.
    id BIGINT PRIMARY KEY,
    -- NULL once deleted.
    name BYTEA UNIQUE,
    -- Three lists, joined with commas.
    accounts BYTEA NOT NULL,
    kinds BYTEA NOT NULL,
    retry_waits BYTEA NOT NULL,
    ack_deadline BIGINT NOT NULL,
    paused BIGINT NOT NULL,
    -- Every matching event up to this seq has a delivery. Later ones cost nothing until it moves.
    queued_through BIGINT NOT NULL,
    -- The furthest place that it was rewound from.
    rewound_from BIGINT NOT NULL
);

CREATE TABLE members (
    id BIGINT PRIMARY KEY,
    group_id BIGINT NOT NULL,
    name BYTEA NOT NULL,
    -- Renewed by the replica that it is connected to. Past it, the member is lost.
    alive_until BIGINT NOT NULL
);

-- state: 0 in flight, 1 ready, 2 waiting, 3 done, 4 parked. outcome: 0 pending, 1 success, 2 failed.
CREATE TABLE deliveries (
    group_id BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    -- A digest of the ordering key.
    lane BIGINT NOT NULL,
    kind BYTEA NOT NULL,
    state BIGINT NOT NULL,
    replayed BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    outcome BIGINT NOT NULL DEFAULT 0,
    attempts BIGINT NOT NULL DEFAULT 0,
    losses BIGINT NOT NULL DEFAULT 0,
    suspect BIGINT NOT NULL DEFAULT 0,
    handouts BIGINT NOT NULL DEFAULT 0,
    due_at BIGINT NOT NULL DEFAULT 0,
    member_id BIGINT NOT NULL DEFAULT 0,
    member BYTEA,
    -- Why it last failed: 0 never, 1 a nack, 2 its deadline, 3 a lost member.
    failure BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (group_id, seq)
);
CREATE INDEX deliveries_at_head ON deliveries (group_id, state, suspect, due_at, seq) WHERE state < 2;
CREATE INDEX deliveries_open ON deliveries (group_id, lane, state, seq) WHERE state < 3;
-- Holds every column that the delivery log is filtered on.
CREATE INDEX deliveries_by_outcome ON deliveries (group_id, outcome, kind, seq, state, due_at);

-- Consumers' own words, which may be personal. Rows are only appended, or blanked where they lie.
CREATE TABLE nack_reasons (
    id BIGINT PRIMARY KEY,
    seq BIGINT NOT NULL,
    group_id BIGINT NOT NULL,
    erased BIGINT NOT NULL,
    reason BYTEA NOT NULL
);
CREATE INDEX nack_reasons_by_event ON nack_reasons (seq, group_id, id);

CREATE TABLE refusals (
    id BIGINT PRIMARY KEY,
    -- Of the account, the signature and the body.
    digest BYTEA NOT NULL UNIQUE,
    class BIGINT NOT NULL,
    account BYTEA NOT NULL,
    cause BYTEA NOT NULL,
    peer BYTEA NOT NULL,
    size BIGINT NOT NULL,
    times BIGINT NOT NULL,
    first_seen BIGINT NOT NULL,
    last_seen BIGINT NOT NULL,
    -- The header as it came.
    signature BYTEA NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX refusals_by_class ON refusals (class, id, size);

CREATE TABLE tokens (
    digest BYTEA PRIMARY KEY,
    name BYTEA NOT NULL,
    -- Four lists, joined with commas.
    scopes BYTEA NOT NULL,
    accounts BYTEA NOT NULL,
    kinds BYTEA NOT NULL,
    group_names BYTEA NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

CREATE TABLE audit (
    id BIGINT PRIMARY KEY,
    actor BYTEA NOT NULL,
    acted_at BIGINT NOT NULL,
    action BYTEA NOT NULL,
    detail BYTEA NOT NULL
);
