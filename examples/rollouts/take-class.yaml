# yaml-language-server: $schema=../../internal/service/console/static/rollout.schema.json
#
# The class standard is pinned, and has been edited since its clusters took it. This brings them the edit.
name: take-class
filter: class = "standard"
change:
  takeClass: true
waves:
  - {name: canary, filter: labels.env = "dev", percent: 10, soak: 3s}
  - {name: dev, filter: labels.env != "prod", maxParallel: 30}
  - {name: prod, maxParallel: 20}
