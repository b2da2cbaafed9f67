# promtool test rules docker/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: A healthy site raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="builderhelp"}', values: 1x40}
      - {series: builderhelp_contamination_incidents, values: 0x40}
      - {series: 'builderhelp_routing_total{result="right"}', values: 0+10000x40}
      - {series: 'builderhelp_routing_total{result="failed"}', values: 0+1x40}
      - {series: 'builderhelp_refusals_total{status="503"}', values: 0+1x40}
      - {series: 'builderhelp_request_seconds_bucket{le="2.5"}', values: 0+9999x40}
      - {series: 'builderhelp_request_seconds_bucket{le="+Inf"}', values: 0+10000x40}
      - {series: builderhelp_catalogs, values: 1x30 2x5 1x5}
      - {series: builderhelp_set_aside, values: 0x40}
      - {series: 'builderhelp_source_fetches_total{source="permits",outcome="ok"}', values: 0+9x40}
      - {series: 'builderhelp_source_fetches_total{source="permits",outcome="failed"}', values: 0+1x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 35m, exp_samples: []}

  - name: Each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="builderhelp"}', values: 0x40}
      - {series: builderhelp_contamination_incidents, values: 1x40}
      - {series: 'builderhelp_routing_total{result="right"}', values: 0+100x40}
      - {series: 'builderhelp_routing_total{result="failed"}', values: 0+5x40}
      - {series: 'builderhelp_refusals_total{status="503"}', values: 0+5x40}
      - {series: 'builderhelp_request_seconds_bucket{le="2.5"}', values: 0+90x40}
      - {series: 'builderhelp_request_seconds_bucket{le="10.0"}', values: 0+100x40}
      - {series: 'builderhelp_request_seconds_bucket{le="+Inf"}', values: 0+100x40}
      - {series: builderhelp_catalogs, values: 2x40}
      - {series: builderhelp_set_aside, values: 1x40}
      - {series: 'builderhelp_source_fetches_total{source="permits",outcome="failed"}', values: 0+1x40}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: "{}", value: 8}]
