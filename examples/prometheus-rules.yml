# Rules for a monitor that Prometheus scrapes as the job "scorefold". Set the limits to your model's.
groups:
  - name: scorefold-monitor
    rules:
      - alert: ScorefoldDown
        expr: up{job="scorefold"} == 0 or scorefold_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The monitor at {{ $labels.instance }} is not counting."
      - alert: ScorefoldSilent
        expr: scorefold_silence_seconds{source="predictions"} > 600
        labels: {severity: warning}
        annotations:
          summary: "No prediction has come for {{ $value | humanizeDuration }}."
      - alert: ScorefoldFallingBehind
        expr: max_over_time(scorefold_caught_up[15m]) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The monitor has not reached the end of its {{ $labels.source }} for half an hour."
      - alert: ScorefoldRejects
        expr: sum without (reason) (rate(scorefold_rejected_total[10m])) / rate(scorefold_events_total[10m]) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of events are malformed."
      - alert: ScorefoldEventsLost
        expr: increase(scorefold_offsets_lost_total[1h]) > 0 or increase(scorefold_gaps_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Events were deleted at their source before they were read."
      - alert: ScorefoldWebhookBehind
        expr: scorefold_webhook_unsent > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The monitor's own alerts do not reach their webhook."
  - name: scorefold-model
    rules:
      - alert: ModelBelowRequirement
        # As with --alert, both the bounds and the confidence interval must be below the limit.
        expr: >-
          scorefold_metric_ci_high{view="final", metric="roc_auc"} < 0.85
          and scorefold_metric_upper < 0.85
          and ignoring (metric, provisional, labeled) scorefold_rows{labeled="true"} >= 100
        labels: {severity: critical}
        annotations:
          summary: "ROC-AUC is below 0.85. {{ $labels.column }} {{ $labels.slice }}"
      - alert: ModelEstimatedBelowRequirement
        expr: scorefold_estimate_ci_high{view="closed", metric="roc_auc"} < 0.85
        labels: {severity: warning}
        annotations:
          summary: "ROC-AUC is estimated, without labels, to be below 0.85."
      - alert: ModelScoresDrift
        expr: scorefold_score_drift_ci_low{view="closed", measure="psi", column=""} > 0.25
        labels: {severity: warning}
        annotations:
          summary: "The scores have moved away from the reference."
      - alert: ModelInputDrifts
        expr: scorefold_column_drift_ci_low{view="closed", measure="psi"} > 0.25
        labels: {severity: warning}
        annotations:
          summary: "The column {{ $labels.column }} has moved away from its reference."
      - alert: ModelLabelsMissing
        expr: scorefold_view_label_coverage{view="final"} < 0.9
        labels: {severity: warning}
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of the last final window got a label."
      - alert: ModelAlertFiring
        expr: scorefold_alert_firing > 0
        labels: {severity: warning}
        annotations:
          summary: "The monitor finds this broken: {{ $labels.alert }}"
