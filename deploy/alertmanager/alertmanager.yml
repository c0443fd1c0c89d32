route:
  receiver: on-call
  # Not by case: one notification lists all the cases that deviate in the same way.
  group_by: [alertname, process, kind]
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 4h

inhibit_rules:
  - source_matchers: [alertname = SourceSilent]
    target_matchers: [alertname = MonitordSourceSilent]
    equal: [process]

receivers:
  # As it stands, alerts show only on Alertmanager's own page. Add a way to reach you.
  - name: on-call
    # webhook_configs: [{ url: "http://127.0.0.1:5001/" }]
