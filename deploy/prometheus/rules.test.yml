# promtool test rules deploy/prometheus/rules.test.yml
rule_files:
  - rules.yml
evaluation_interval: 1m

tests:
  - name: a healthy deployment that works off a backlog raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="streamdet", instance="a"}', values: 1x180 }
      - { series: 'streamdet_healthy{instance="a"}', values: 1x180 }
      - { series: 'streamdet_records_total{format="native"}', values: 0+6000x180 }
      - { series: 'streamdet_records_skipped_total{reason="late"}', values: 0+60x180 }
      - { series: 'streamdet_consumer_lag_messages{topic="flows"}', values: 9000000-10000x180 }
      - { series: streamdet_unplaced_bytes_total, values: 0+10x180 }
      - { series: streamdet_traffic_bytes_total, values: 0+90x180 }
      - { series: 'streamdet_checkpoint_timestamp_seconds{instance="a"}', values: 0+60x180 }
      - { series: 'streamdet_slices_total{instance="a"}', values: 0+1x180 }
      - { series: 'streamdet_sink_waiting_alerts{sink="webhook"}', values: 0x100 1 1 0x78 }
      - { series: 'streamdet_sink_alerts_total{sink="webhook", outcome="delivered"}', values: 0+1x180 }
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[3h])
        eval_time: 3h
        exp_samples: []

  - name: one worker stops, then the other
    interval: 1m
    input_series:
      - { series: 'up{job="streamdet", instance="a"}', values: 0x30 }
      - { series: 'up{job="streamdet", instance="b"}', values: 1x15 0x14 }
    alert_rule_test:
      - { eval_time: 15m, alertname: StreamdetDown, exp_alerts: [] }
      - eval_time: 15m
        alertname: StreamdetWorkerDown
        exp_alerts:
          - exp_labels: { severity: warning, job: streamdet, instance: a }
            exp_annotations: { summary: a does not answer; the other workers carry its share. }
      - { eval_time: 25m, alertname: StreamdetWorkerDown, exp_alerts: [] }
      - eval_time: 25m
        alertname: StreamdetDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No streamdet worker answers, so nobody watches the traffic." }

  - name: every record is unreadable
    interval: 1m
    input_series:
      - { series: 'up{job="streamdet", instance="a"}', values: 1x70 }
      - { series: 'streamdet_records_skipped_total{reason="unreadable"}', values: 0+60x70 }
    alert_rule_test:
      - eval_time: 20m
        alertname: StreamdetLosingRecords
        exp_alerts:
          - exp_labels: { severity: warning, reason: unreadable }
            exp_annotations: { summary: 100% of the records are skipped as unreadable. }
      - eval_time: 65m
        alertname: StreamdetNoRecords
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: streamdet has accepted no record for an hour. }

  - name: a worker is stuck
    interval: 1m
    input_series:
      - { series: 'streamdet_healthy{instance="a"}', values: 0x30 }
      - { series: 'streamdet_consumer_lag_messages{topic="flows", partition="0"}', values: 0+50000x30 }
    alert_rule_test:
      - eval_time: 6m
        alertname: StreamdetNotScoring
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: a fails its health check; /healthz says why. }
      - eval_time: 30m
        alertname: StreamdetFallingBehind
        exp_alerts:
          - exp_labels: { severity: warning, topic: flows }
            exp_annotations: { summary: The backlog of flows keeps growing; add workers or partitions. }

  - name: checkpoints fail on a busy worker, and an idle one needs none
    interval: 1m
    input_series:
      - { series: 'streamdet_checkpoint_timestamp_seconds{instance="busy"}', values: 0x40 }
      - { series: 'streamdet_slices_total{instance="busy"}', values: 0+1x40 }
      - { series: 'streamdet_checkpoint_timestamp_seconds{instance="idle"}', values: 0x40 }
      - { series: 'streamdet_slices_total{instance="idle"}', values: 7x40 }
    alert_rule_test:
      - eval_time: 40m
        alertname: StreamdetCheckpointOld
        exp_alerts:
          - exp_labels: { severity: warning, instance: busy }
            exp_annotations: { summary: busy has not saved its state for half an hour; a restart would replay it all. }

  - name: exporters hold flows for long
    interval: 1m
    input_series:
      - { series: streamdet_unplaced_bytes_total, values: 0+600x70 }
      - { series: streamdet_traffic_bytes_total, values: 0+600x70 }
    alert_rule_test:
      - eval_time: 70m
        alertname: StreamdetLongFlows
        exp_alerts:
          - exp_labels: { severity: info }
            exp_annotations:
              summary: 50% of the bytes are reported too late to be placed; set the exporters' active timeout to 60 s.

  - name: a sink is dead, and another refuses an alert
    interval: 1m
    input_series:
      - { series: 'streamdet_sink_waiting_alerts{sink="alertmanager"}', values: 2x10 }
      - { series: 'streamdet_sink_alerts_total{sink="webhook", outcome="rejected"}', values: 0x4 1x5 }
    alert_rule_test:
      - eval_time: 6m
        alertname: StreamdetSinkFailing
        exp_alerts:
          - exp_labels: { severity: critical, sink: alertmanager }
            exp_annotations: { summary: Alerts wait for the alertmanager sink; the worker's log says why. }
      - eval_time: 6m
        alertname: StreamdetAlertsNotDelivered
        exp_alerts:
          - exp_labels: { severity: info, sink: webhook, outcome: rejected }
            exp_annotations: { summary: The webhook sink passed over alerts as rejected; they are in the alerts topic. }
