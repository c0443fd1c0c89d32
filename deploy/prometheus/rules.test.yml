rule_files: [rules.yml]

tests:
  - name: everything is wrong
    interval: 1m
    input_series:
      - { series: 'up{job="monitord"}', values: 0+0x80 }
      - { series: 'monitord_lag_records{process="loans"}', values: 20000+100x80 }
      - { series: 'monitord_events_total{process="loans"}', values: 0+100x80 }
      - { series: 'monitord_events_rejected_total{process="loans"}', values: 0+10x80 }
      - { series: 'monitord_store_failures_total{process="loans"}', values: 0+5x80 }
      - { series: 'monitord_source_silent{process="loans"}', values: 1+0x80 }
      - { series: 'monitord_deviations_total{process="loans"}', values: 0+10x80 }
      - { series: 'monitord_open_cases{process="loans"}', values: 100+0x80 }
      - { series: 'monitord_stalled_cases{process="loans"}', values: 30+0x80 }
      - { series: 'monitord_scored_cases{process="loans"}', values: 500+0x80 }
      - { series: 'monitord_scored_estimates{process="loans"}', values: 1000+0x80 }
      - { series: 'monitord_scored_estimates_covered{process="loans"}', values: 600+0x80 }
      - { series: 'monitord_drifts_total{process="loans"}', values: 0+0x65 1+0x14 }
      - { series: 'monitord_alert_failures_total{process="loans",sink="pager"}', values: 0+5x80 }
    alert_rule_test:
      - alertname: MonitordDown
        eval_time: 70m
        exp_alerts:
          - exp_labels: { job: monitord, severity: critical }
            exp_annotations:
              summary: "monitord cannot be scraped"
              runbook: docs/alerts.md#monitorddown
      - alertname: MonitordLagging
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: warning }
            exp_annotations:
              summary: "loans is falling behind its events"
              runbook: docs/alerts.md#monitordlagging
      - alertname: MonitordRejectingEvents
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: warning }
            exp_annotations:
              summary: "Over 1% of the records of loans are parked"
              runbook: docs/alerts.md#monitordrejectingevents
      - alertname: MonitordStoreFailing
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: critical }
            exp_annotations:
              summary: "loans cannot commit or restore"
              runbook: docs/alerts.md#monitordstorefailing
      - alertname: MonitordSourceSilent
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: critical }
            exp_annotations:
              summary: "The events of loans have stopped"
              runbook: docs/alerts.md#monitordsourcesilent
      - alertname: MonitordDeviationRateHigh
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: warning }
            exp_annotations:
              summary: "loans has over 5 deviations for 100 events"
              runbook: docs/alerts.md#monitorddeviationratehigh
      - alertname: MonitordManyCasesStalled
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: warning }
            exp_annotations:
              summary: "Over a fifth of the open cases of loans have stalled"
              runbook: docs/alerts.md#monitordmanycasesstalled
      - alertname: MonitordCoverageOff
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: warning }
            exp_annotations:
              summary: "The 80% intervals of loans are off"
              runbook: docs/alerts.md#monitordcoverageoff
      - alertname: MonitordDrift
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, severity: info }
            exp_annotations:
              summary: "loans has drifted from its model"
              runbook: docs/alerts.md#monitorddrift
      - alertname: MonitordAlertsFailing
        eval_time: 70m
        exp_alerts:
          - exp_labels: { process: loans, sink: pager, severity: critical }
            exp_annotations:
              summary: "Alerts of loans do not reach pager"
              runbook: docs/alerts.md#monitordalertsfailing

  - name: all is well, and a backlog is shrinking
    interval: 1m
    input_series:
      - { series: 'up{job="monitord"}', values: 1+0x80 }
      - { series: 'monitord_lag_records{process="loans"}', values: 900000-10000x80 }
      - { series: 'monitord_events_total{process="loans"}', values: 0+100x80 }
      - { series: 'monitord_events_rejected_total{process="loans"}', values: 0+0x80 }
      - { series: 'monitord_store_failures_total{process="loans"}', values: 1+0x80 }
      - { series: 'monitord_source_silent{process="loans"}', values: 0+0x80 }
      - { series: 'monitord_deviations_total{process="loans"}', values: 0+2x80 }
      - { series: 'monitord_open_cases{process="loans"}', values: 100+0x80 }
      - { series: 'monitord_stalled_cases{process="loans"}', values: 15+0x80 }
      - { series: 'monitord_scored_cases{process="loans"}', values: 500+0x80 }
      - { series: 'monitord_scored_estimates{process="loans"}', values: 1000+0x80 }
      - { series: 'monitord_scored_estimates_covered{process="loans"}', values: 790+0x80 }
      - { series: 'monitord_drifts_total{process="loans"}', values: 1+0x80 }
      - { series: 'monitord_alert_failures_total{process="loans",sink="pager"}', values: 3+0x80 }
    alert_rule_test:
      - { alertname: MonitordDown, eval_time: 70m }
      - { alertname: MonitordLagging, eval_time: 70m }
      - { alertname: MonitordRejectingEvents, eval_time: 70m }
      - { alertname: MonitordStoreFailing, eval_time: 70m }
      - { alertname: MonitordSourceSilent, eval_time: 70m }
      - { alertname: MonitordDeviationRateHigh, eval_time: 70m }
      - { alertname: MonitordManyCasesStalled, eval_time: 70m }
      - { alertname: MonitordCoverageOff, eval_time: 70m }
      - { alertname: MonitordDrift, eval_time: 70m }
      - { alertname: MonitordAlertsFailing, eval_time: 70m }

  - name: a backfill pages nobody
    interval: 1m
    input_series:
      - { series: 'monitord_partitions_backfilling{process="loans"}', values: 1+0x80 }
      - { series: 'monitord_lag_records{process="loans"}', values: 20000+100x80 }
      - { series: 'monitord_events_total{process="loans"}', values: 0+100x80 }
      - { series: 'monitord_events_rejected_total{process="loans"}', values: 0+10x80 }
      - { series: 'monitord_store_failures_total{process="loans"}', values: 0+5x80 }
      - { series: 'monitord_source_silent{process="loans"}', values: 1+0x80 }
      - { series: 'monitord_deviations_total{process="loans"}', values: 0+10x80 }
      - { series: 'monitord_open_cases{process="loans"}', values: 100+0x80 }
      - { series: 'monitord_stalled_cases{process="loans"}', values: 30+0x80 }
      - { series: 'monitord_scored_cases{process="loans"}', values: 500+0x80 }
      - { series: 'monitord_scored_estimates{process="loans"}', values: 1000+0x80 }
      - { series: 'monitord_scored_estimates_covered{process="loans"}', values: 600+0x80 }
      - { series: 'monitord_drifts_total{process="loans"}', values: 0+0x65 1+0x14 }
      - { series: 'monitord_alert_failures_total{process="loans",sink="pager"}', values: 0+5x80 }
    alert_rule_test:
      - { alertname: MonitordRejectingEvents, eval_time: 70m }
      - { alertname: MonitordSourceSilent, eval_time: 70m }
      - { alertname: MonitordDeviationRateHigh, eval_time: 70m }
      - { alertname: MonitordManyCasesStalled, eval_time: 70m }
      - { alertname: MonitordCoverageOff, eval_time: 70m }
      - { alertname: MonitordDrift, eval_time: 70m }
