apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: recsvc
spec:
  groups:
    - name: recsvc
      rules:
        # An index that nothing has changed is old but not stale, so this is the age of the oldest waiting write.
        - alert: RecsvcIndexStale
          expr: max by (namespace, half) (recsvc_journal_age_seconds) > 3600
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "Changes to the {{ $labels.half }} have waited over an hour for a rebuild."
        - alert: RecsvcRebuildFailing
          expr: recsvc_rebuild_failed == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Rebuilds fail on {{ $labels.pod }}. `recsvc status` gives the cause."
        # A little under the default targets. Lower these if you lower those.
        - alert: RecsvcRecallLow
          expr: |
            min by (namespace, half) (recsvc_index_recall{half="documents"}) < 0.93
            or min by (namespace, half) (recsvc_index_recall{half="users"}) < 0.88
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "The index of {{ $labels.half }} has a recall of {{ $value }}."
        - alert: RecsvcErrors
          expr: |
            sum by (namespace, pod) (rate(recsvc_calls_total{code=~"INTERNAL|DATA_LOSS|RESOURCE_EXHAUSTED|UNAVAILABLE"}[5m]))
            / sum by (namespace, pod) (rate(recsvc_calls_total[5m])) > 0.01
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "Over 1% of the calls to {{ $labels.pod }} fail through no fault of the caller."
        - alert: RecsvcReplicationLagging
          expr: recsvc_replication_lag_seconds > 300
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The {{ $labels.role }} {{ $labels.pod }} is over 5 minutes behind. Its log gives the cause."
        - alert: RecsvcDown
          expr: up{job="recsvc"} == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.pod }} does not answer."
