#pragma once

#include <array>
#include <string_view>

#include "tarn/base/error.h"

namespace tarn {

/// Step N takes the schema from version N to N + 1. A released step never changes.
/// `NAME` stands for text that sorts by its bytes. Levels of a namespace are joined by the byte 0x1F.
inline constexpr auto kMigrations = std::to_array<std::string_view>({R"sql(
  CREATE TABLE namespaces (
    name NAME NOT NULL PRIMARY KEY,
    parent NAME NOT NULL,
    properties TEXT NOT NULL  -- JSON
  );
  CREATE INDEX namespaces_by_parent ON namespaces (parent, name);
  CREATE INDEX namespaces_ignoring_case ON namespaces (lower(name));
  CREATE TABLE tables (  -- and views, which share their names
    id NAME NOT NULL UNIQUE,  -- chosen by the catalog, unlike the uuid
    namespace NAME NOT NULL REFERENCES namespaces,
    name NAME NOT NULL,
    uuid TEXT NOT NULL,
    metadata_file TEXT NOT NULL,
    is_view INTEGER NOT NULL,
    PRIMARY KEY (namespace, name)
  );
  CREATE INDEX tables_ignoring_case ON tables (namespace, lower(name));
  CREATE TABLE dropped_tables (
    id NAME NOT NULL PRIMARY KEY,
    namespace NAME NOT NULL,
    name NAME NOT NULL,
    uuid TEXT NOT NULL,
    metadata_file TEXT NOT NULL,
    dropped_at_ms BIGINT NOT NULL,
    purging INTEGER NOT NULL
  );
  CREATE INDEX dropped_tables_by_name ON dropped_tables (namespace, name);
  CREATE TABLE locations (  -- every folder that a table or view, even a dropped table, has had
    location NAME NOT NULL PRIMARY KEY,
    owner NAME NOT NULL,
    adopted INTEGER NOT NULL  -- it may hold others' files, so nothing in it is deleted
  );
  CREATE INDEX locations_by_owner ON locations (owner);
  CREATE TABLE receipts (  -- the replies to requests that had an idempotency key
    idempotency_key NAME NOT NULL PRIMARY KEY,
    reply TEXT NOT NULL,
    created_at_ms BIGINT NOT NULL
  );
  INSERT INTO namespaces VALUES ('main', '', '{}');
)sql",
                                                                     R"sql(
CREATE TABLE principals (
  id NAME NOT NULL PRIMARY KEY,
  kind TEXT NOT NULL,
  is_group INTEGER NOT NULL,
  name NAME NOT NULL,
  enabled INTEGER NOT NULL,
  external_id NAME NOT NULL,
  identity NAME NOT NULL,
  profile TEXT NOT NULL  -- JSON
);
CREATE UNIQUE INDEX principals_by_name ON principals (lower(name), is_group);
CREATE INDEX principals_by_external_id ON principals (external_id);
CREATE INDEX principals_by_identity ON principals (identity);

CREATE TABLE members (
  member_id NAME NOT NULL REFERENCES principals ON DELETE CASCADE,
  group_id NAME NOT NULL REFERENCES principals ON DELETE CASCADE,
  PRIMARY KEY (member_id, group_id)
);
CREATE INDEX members_by_group ON members (group_id);

CREATE TABLE tokens (
  id NAME NOT NULL PRIMARY KEY,
  hash NAME NOT NULL UNIQUE,
  principal_id NAME NOT NULL REFERENCES principals ON DELETE CASCADE,
  kind TEXT NOT NULL,
  root_id NAME NOT NULL,
  created_at_ms BIGINT NOT NULL,
  expires_at_ms BIGINT NOT NULL
);

CREATE TABLE grants (
  principal_id NAME NOT NULL REFERENCES principals ON DELETE CASCADE,
  object NAME NOT NULL,  -- a table's or view's id, or a slash and then a namespace
  privilege TEXT NOT NULL,
  PRIMARY KEY (principal_id, object, privilege)
);
CREATE INDEX grants_by_object ON grants (object);

CREATE TABLE access_version (version BIGINT NOT NULL);  -- grows when what a token may do changes
INSERT INTO access_version VALUES (0);

CREATE TABLE audit (
  id BIGINT NOT NULL PRIMARY KEY,
  at_ms BIGINT NOT NULL,
  principal TEXT NOT NULL,
  address TEXT NOT NULL,
  action TEXT NOT NULL,
  object TEXT NOT NULL,
  outcome TEXT NOT NULL,
  detail TEXT NOT NULL,
  times BIGINT NOT NULL
);
CREATE INDEX audit_by_time ON audit (at_ms);
)sql",
                                                                     R"sql(
  CREATE TABLE upkeep (
    table_id NAME NOT NULL PRIMARY KEY,
    due_ms BIGINT NOT NULL,  -- when a server should next look at it
    holder TEXT NOT NULL,    -- of its lease
    held_until_ms BIGINT NOT NULL
  );
  CREATE INDEX upkeep_by_time ON upkeep (due_ms);
  INSERT INTO upkeep SELECT id, 0, '', 0 FROM tables WHERE is_view = 0;

  CREATE TABLE deletions (  -- files that go once they are due, unless the table has come to need them
    table_id NAME NOT NULL,
    file NAME NOT NULL,
    due_ms BIGINT NOT NULL,
    PRIMARY KEY (table_id, file)
  );
  CREATE INDEX deletions_by_time ON deletions (table_id, due_ms);

  CREATE TABLE runs (
    table_id NAME NOT NULL,
    service NAME NOT NULL,
    started_ms BIGINT NOT NULL,
    ended_ms BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    files BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    detail TEXT NOT NULL
  );
  CREATE INDEX runs_by_table ON runs (table_id, service, started_ms);
  CREATE TABLE adoptions (  -- folders whose files a table reads and does not own; several tables may share one
    table_id NAME NOT NULL,
    location NAME NOT NULL,
    PRIMARY KEY (table_id, location)
  );
  CREATE INDEX adoptions_by_location ON adoptions (location);
)sql",
                                                                     R"sql(
  CREATE TABLE mounts (  -- other catalogs; each also has a row in namespaces
    name NAME PRIMARY KEY,
    type TEXT NOT NULL,
    options TEXT NOT NULL  -- JSON, secrets included
  );

  CREATE TABLE rules (  -- row filters and masks
    table_id NAME NOT NULL,
    name NAME NOT NULL,
    principal_id NAME NOT NULL REFERENCES principals ON DELETE CASCADE,
    column_name TEXT NOT NULL,  -- empty for a filter
    expression TEXT NOT NULL,
    schema_id INTEGER NOT NULL,
    PRIMARY KEY (table_id, name, principal_id)
  );
  CREATE INDEX rules_by_principal ON rules (principal_id);
)sql",
                                                                     R"sql(
  ALTER TABLE rules ADD COLUMN left_group TEXT NOT NULL DEFAULT '';  -- set if it holds for a group's former member

  CREATE TABLE claimed_groups (  -- the groups that a user's latest OIDC token named
    member_id NAME NOT NULL REFERENCES principals ON DELETE CASCADE,
    group_id NAME NOT NULL REFERENCES principals ON DELETE CASCADE,
    PRIMARY KEY (member_id, group_id)
  );
  CREATE INDEX claimed_groups_by_group ON claimed_groups (group_id);

  ALTER TABLE dropped_tables ADD COLUMN is_view INTEGER NOT NULL DEFAULT 0;
  CREATE TABLE dropped_namespaces (
    id NAME NOT NULL PRIMARY KEY,  -- the object of its grants while it is dropped
    name NAME NOT NULL,
    properties TEXT NOT NULL,
    dropped_at_ms BIGINT NOT NULL
  );

  CREATE TABLE definers (  -- who last wrote each view's query
    view_id NAME NOT NULL PRIMARY KEY,
    principal_id NAME NOT NULL  -- empty for an administrator who used no token
  );

  CREATE TABLE encrypted_tables (table_id NAME NOT NULL PRIMARY KEY);

  CREATE TABLE restores (id NAME NOT NULL PRIMARY KEY);  -- a random id for the restore that made this lake, if one did

  CREATE TABLE leases (
    name NAME NOT NULL PRIMARY KEY,
    holder TEXT NOT NULL,
    until_ms BIGINT NOT NULL
  );

  CREATE TABLE statements (  -- running and past ones, and runs of ingests
    id NAME NOT NULL PRIMARY KEY,
    number BIGINT NOT NULL UNIQUE,
    principal_id NAME NOT NULL,
    ingest NAME NOT NULL,
    is_running INTEGER NOT NULL,
    seen_ms BIGINT NOT NULL,
    keep_until_ms BIGINT NOT NULL,
    cancelled_by TEXT NOT NULL,
    record TEXT NOT NULL  -- JSON
  );
  CREATE INDEX statements_by_expiry ON statements (keep_until_ms);
  CREATE INDEX statements_by_ingest ON statements (ingest);
  CREATE INDEX statements_by_state ON statements (is_running, number);
)sql"});

/// Before this version, the secrets of mounts were stored in the clear.
inline constexpr size_t kFirstVersionWithEncryptedSecrets = 5;

/// The statements that bring a schema of `version` up to date, with `name_type` for `NAME`.
/// Throws Error (kUnsupported) if it is newer than this program.
[[nodiscard]] inline std::string MigrationFrom(size_t version, std::string_view name_type, std::string_view catalog) {
  if (version > kMigrations.size()) {
    throw Error(ErrorKind::kUnsupported, "catalog {} has schema version {}, and this Tarn knows up to {}; upgrade Tarn",
                catalog, version, kMigrations.size());
  }
  constexpr std::string_view kName = "NAME";
  std::string sql;
  for (; version < kMigrations.size(); ++version) sql += kMigrations.at(version);
  for (size_t at = sql.find(kName); at != std::string::npos; at = sql.find(kName, at))
    sql.replace(at, kName.size(), name_type);
  return sql;
}

}  // namespace tarn
