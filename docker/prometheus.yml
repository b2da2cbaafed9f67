# One target for each site: any replica gives the figures of all.
global:
  scrape_interval: 15s
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: builderhelp
    scheme: https
    authorization:
      credentials_file: metrics.token
    static_configs:
      - targets: [records.example.com]
