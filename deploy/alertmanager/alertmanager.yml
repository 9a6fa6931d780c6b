# The receivers notify nobody until you give them an integration, such as `email_configs` or `pagerduty_configs`.
route:
  receiver: warnings
  # A group for each incident, so that a new one never waits for another's `group_interval`.
  group_by: [alertname, deployment, incident]
  group_wait: 10s
  routes:
    - matchers: ['severity="critical"']
      receiver: pager
    - matchers: ['severity="info"']
      receiver: nobody

receivers:
  - name: pager
  - name: warnings
  - name: nobody

# An incident that grows from warning to critical fires under both labels. Only the graver one notifies.
inhibit_rules:
  - source_matchers: ['severity="critical"', 'incident!=""']
    target_matchers: ['severity="warning"']
    equal: [deployment, incident]
