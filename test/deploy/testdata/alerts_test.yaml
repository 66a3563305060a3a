# For `promtool test rules`. ALERTS lists whatever fires, so each case also shows that nothing else does.
rule_files: [../../../deploy/monitoring/alerts.yaml]
tests:
  - name: a busy, healthy fleet
    interval: 1m
    input_series:
      - {series: slipway_database_up, values: 1x180}
      - {series: 'slipway_request_duration_seconds_count{code="OK"}', values: 0+60x180}
      - {series: 'slipway_request_duration_seconds_count{code="INVALID_ARGUMENT"}', values: 0+60x180}
      - {series: 'slipway_request_duration_seconds_count{code="UNAVAILABLE"}', values: 0+1x180}
      - {series: 'slipway_queue_age_seconds{queue="clusters"}', values: 1x180}
      - {series: slipway_open_operation_age_seconds, values: 0+30x180}
      - {series: 'slipway_operation_duration_seconds_count{outcome="succeeded"}', values: 0+9x180}
      - {series: 'slipway_operation_duration_seconds_count{outcome="failed"}', values: 0+1x180}
      - {series: 'slipway_gke_call_duration_seconds_count{code="OK"}', values: 0+60x180}
      - {series: 'slipway_gke_call_duration_seconds_count{code="FAILED_PRECONDITION"}', values: 0+60x180}
      - {series: slipway_sweep_age_seconds, values: 60x180}
      - {series: slipway_drifted_clusters, values: 1x100 0 1x78}
      - {series: 'slipway_clusters{state="ACTIVE"}', values: 50x180}
      - {series: 'slipway_clusters{state="MISSING"}', values: 0x180}
      - {series: 'slipway_rollouts{state="HALTED"}', values: 0x180}
      - {series: 'slipway_rollouts{state="WAITING"}', values: 2x180}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 3h, exp_samples: []}

  - name: nothing reports
    interval: 1m
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="SlipwayDown"}', value: 1}]

  - name: the fleet's gauges are left out
    interval: 1m
    input_series:
      - {series: slipway_database_up, values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="SlipwayFleetNotCounted"}', value: 1}]

  - name: everything else is wrong
    interval: 1m
    input_series:
      - {series: slipway_database_up, values: 0x180}
      - {series: 'slipway_request_duration_seconds_count{code="OK"}', values: 0+60x180}
      - {series: 'slipway_request_duration_seconds_count{code="UNAVAILABLE"}', values: 0+6x180}
      - {series: 'slipway_queue_age_seconds{queue="clusters"}', values: 0+60x180}
      - {series: slipway_open_operation_age_seconds, values: 3600+60x180}
      - {series: 'slipway_operation_duration_seconds_count{outcome="succeeded"}', values: 0+2x180}
      - {series: 'slipway_operation_duration_seconds_count{outcome="failed"}', values: 0+1x180}
      - {series: 'slipway_gke_call_duration_seconds_count{code="OK"}', values: 0+60x180}
      - {series: 'slipway_gke_call_duration_seconds_count{code="PERMISSION_DENIED"}', values: 0+30x180}
      - {series: slipway_sweep_age_seconds, values: 0+60x180}
      - {series: slipway_drifted_clusters, values: 2x180}
      - {series: 'slipway_clusters{state="MISSING"}', values: 1x180}
      - {series: 'slipway_rollouts{state="HALTED"}', values: 1x180}
      - {series: 'slipway_policy_violations{policy="private-nodes"}', values: 1x180}
      - {series: 'slipway_webhook_lag_seconds{webhook="chat"}', values: 0+60x180}
      - {series: 'slipway_webhook_given_up_total{webhook="chat"}', values: 0+1x180}
    promql_expr_test:
      - expr: *firing
        eval_time: 3h
        exp_samples:
          - {labels: '{alertname="SlipwayDatabaseUnreachable"}', value: 1}
          - {labels: '{alertname="SlipwayRequestsFailing"}', value: 1}
          - {labels: '{alertname="SlipwayQueueStalled"}', value: 1}
          - {labels: '{alertname="SlipwayOperationStuck"}', value: 1}
          - {labels: '{alertname="SlipwayOperationsFailing"}', value: 1}
          - {labels: '{alertname="SlipwayGKECallsFailing"}', value: 1}
          - {labels: '{alertname="SlipwaySweepLate"}', value: 1}
          - {labels: '{alertname="SlipwayDriftRemains"}', value: 1}
          - {labels: '{alertname="SlipwayClusterMissing"}', value: 1}
          - {labels: '{alertname="SlipwayRolloutHalted"}', value: 1}
          - {labels: '{alertname="SlipwayPolicyViolated"}', value: 1}
          - {labels: '{alertname="SlipwayWebhookLate"}', value: 1}
          - {labels: '{alertname="SlipwayWebhookGaveUp"}', value: 1}
