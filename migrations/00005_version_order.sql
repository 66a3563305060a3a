-- +goose Up
-- Ties are in order of name either way, so the ascending indexes cannot be read backwards for these.
CREATE INDEX clusters_by_version_descending ON clusters (version_key DESC, name);
CREATE INDEX clusters_by_node_version_descending ON clusters (node_version_key DESC, name);
