groups:
  - name: builderhelp
    rules:
      - alert: BuilderHelpDown
        expr: up{job="builderhelp"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No replica answers /metrics. Check the gateway, PostgreSQL, and that the token has not expired.

      - alert: CacheContamination
        expr: builderhelp_contamination_incidents > 0
        labels: {severity: page}
        annotations:
          summary: A resource claimed to be public depended on its caller. See `builderhelp store incidents`.

      - alert: RoutingBelowGoal
        expr: >
          sum without (result) (rate(builderhelp_routing_total{result="right"}[15m]))
          / sum without (result) (rate(builderhelp_routing_total[15m])) < 0.999
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Under 99.9% of requests reach the right pool and succeed.

      - alert: RequestsFailing
        expr: >
          rate(builderhelp_refusals_total{status="503"}[5m])
          / ignoring (status, le) rate(builderhelp_request_seconds_bucket{le="+Inf"}[5m]) > 0.01
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Over 1% of requests get 503. Each replica's /readyz says why.

      - alert: SlowAnswers
        expr: histogram_quantile(0.99, rate(builderhelp_request_seconds_bucket[5m])) > 2.5
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: One request in a hundred takes over 2.5 s.

      - alert: CatalogsDisagree
        expr: builderhelp_catalogs > 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Replicas have different files or plugins, so no client may cache a list. Finish the deploy.

      - alert: ChangeSetAside
        expr: max_over_time(builderhelp_set_aside[10m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: A changed file or plugin is broken, and its last good form is serving. Run `builderhelp check`.

      - alert: SourceFailing
        expr: >
          sum without (outcome) (rate(builderhelp_source_fetches_total{outcome="failed"}[10m]))
          / sum without (outcome) (rate(builderhelp_source_fetches_total[10m])) > 0.5
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Most fetches from {{ $labels.source }} fail.
