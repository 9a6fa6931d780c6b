# These rules watch streamdet itself. Incidents in the traffic go straight to Alertmanager, with their subject.
groups:
  - name: streamdet
    rules:
      - alert: StreamdetDown
        expr: max(up{job="streamdet"}) == 0 or absent(up{job="streamdet"})
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No streamdet worker answers, so nobody watches the traffic.

      - alert: StreamdetWorkerDown
        expr: up{job="streamdet"} == 0 and on () max(up{job="streamdet"}) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} does not answer; the other workers carry its share."

      - alert: StreamdetNotScoring
        expr: streamdet_healthy == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} fails its health check; /healthz says why."

      # Unlike a feed alert, this also fires where no record has ever arrived.
      - alert: StreamdetNoRecords
        expr: >-
          max(up{job="streamdet"}) == 1
          unless (sum(increase(streamdet_records_total[15m])) > 0)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: streamdet has accepted no record for an hour.

      - alert: StreamdetFallingBehind
        expr: >-
          sum by (topic) (min_over_time(streamdet_consumer_lag_messages[5m])) > 100000
          and sum by (topic) (deriv(streamdet_consumer_lag_messages[10m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The backlog of {{ $labels.topic }} keeps growing; add workers or partitions."

      - alert: StreamdetLosingRecords
        expr: >-
          sum by (reason) (rate(streamdet_records_skipped_total[10m]))
          / on () group_left ()
          (sum(rate(streamdet_records_skipped_total[10m])) + (sum(rate(streamdet_records_total[10m])) or vector(0)))
          > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records are skipped as {{ $labels.reason }}."

      - alert: StreamdetLongFlows
        expr: >-
          sum(rate(streamdet_unplaced_bytes_total[1h]))
          / (sum(rate(streamdet_unplaced_bytes_total[1h])) + sum(rate(streamdet_traffic_bytes_total[1h])))
          > 0.25
        for: 1h
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the bytes are reported too late to be placed;
            set the exporters' active timeout to 60 s.

      # A detector that closes no slice has nothing new to save.
      - alert: StreamdetCheckpointOld
        expr: >-
          time() - max by (instance) (streamdet_checkpoint_timestamp_seconds) > 1800
          and sum by (instance) (increase(streamdet_slices_total[10m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has not saved its state for half an hour; a restart would replay it all."

      - alert: StreamdetSinkFailing
        expr: sum by (sink) (streamdet_sink_waiting_alerts) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Alerts wait for the {{ $labels.sink }} sink; the worker's log says why."

      - alert: StreamdetAlertsNotDelivered
        expr: sum by (sink, outcome) (increase(streamdet_sink_alerts_total{outcome=~"rejected|stale"}[15m])) > 0
        labels:
          severity: info
        annotations:
          summary: "The {{ $labels.sink }} sink passed over alerts as {{ $labels.outcome }}; they are in the alerts topic."
