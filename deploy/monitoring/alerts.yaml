# docs/operations.md says what to do about each. Every replica reports the same
# gauges, read from the database, hence max().
groups:
  - name: slipway
    rules:
      - alert: SlipwayDown
        expr: absent(slipway_database_up)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No Slipway process is reporting.}

      - alert: SlipwayDatabaseUnreachable
        expr: slipway_database_up == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Slipway on {{ $labels.instance }} cannot read its database."}

      - alert: SlipwayRequestsFailing
        expr: |
          sum(rate(slipway_request_duration_seconds_count{code=~"INTERNAL|UNKNOWN|UNAVAILABLE"}[5m]))
            / sum(rate(slipway_request_duration_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "{{ $value | humanizePercentage }} of requests fail through no fault of the caller."}

      - alert: SlipwayQueueStalled
        expr: max by (queue) (slipway_queue_age_seconds) > 120
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "A job in the {{ $labels.queue }} queue has waited {{ $value | humanizeDuration }} for a worker."}

      - alert: SlipwayOperationStuck
        expr: max(slipway_open_operation_age_seconds) > 3 * 3600
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "An operation has been open for {{ $value | humanizeDuration }}."}

      - alert: SlipwayOperationsFailing
        expr: |
          sum(increase(slipway_operation_duration_seconds_count{outcome="failed"}[1h])) >= 3
            and
          sum(increase(slipway_operation_duration_seconds_count{outcome="failed"}[1h]))
            / sum(increase(slipway_operation_duration_seconds_count[1h])) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations: {summary: More than a quarter of the last hour's operations failed.}

      - alert: SlipwayGKECallsFailing
        # NOT_FOUND and FAILED_PRECONDITION are how GKE says "not yet" and "busy".
        expr: |
          sum(rate(slipway_gke_call_duration_seconds_count{code!~"OK|NOT_FOUND|ALREADY_EXISTS|FAILED_PRECONDITION|ABORTED|CANCELLED"}[10m]))
            / sum(rate(slipway_gke_call_duration_seconds_count[10m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of the calls to Google Cloud fail."}

      - alert: SlipwayFleetNotCounted
        expr: absent(slipway_sweep_age_seconds) and on () max(slipway_database_up) == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The fleet cannot be counted, so the alerts on sweeps, drift, policies and missing clusters cannot fire."}

      - alert: SlipwaySweepLate
        expr: max(slipway_sweep_age_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A project has not been checked for drift in {{ $value | humanizeDuration }}."}

      - alert: SlipwayDriftRemains
        expr: max(slipway_drifted_clusters) > 0
        for: 2h
        labels: {severity: info}
        annotations: {summary: "{{ $value }} clusters differ from their specs."}

      - alert: SlipwayClusterMissing
        expr: max(slipway_clusters{state="MISSING"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} clusters were deleted behind Slipway's back."}

      - alert: SlipwayRolloutHalted
        expr: max(slipway_rollouts{state="HALTED"}) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} rollouts have halted at a failure, and wait for someone to go on or go back."}

      - alert: SlipwayPolicyViolated
        expr: max by (policy) (slipway_policy_violations) > 0
        for: 2h
        labels: {severity: info}
        annotations: {summary: "{{ $value }} clusters violate the policy {{ $labels.policy }}."}

      - alert: SlipwayWebhookLate
        expr: max by (webhook) (slipway_webhook_lag_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The webhook {{ $labels.webhook }} is {{ $value | humanizeDuration }} behind."}

      - alert: SlipwayWebhookGaveUp
        expr: max by (webhook) (increase(slipway_webhook_given_up_total[1h])) > 0
        labels: {severity: warning}
        annotations: {summary: "The webhook {{ $labels.webhook }} has given up events, which its receiver will never get."}
