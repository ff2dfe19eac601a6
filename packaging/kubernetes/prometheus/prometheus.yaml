# Add this to the settings of a Prometheus that runs in the cluster, and mount the watch token beside them.
rule_files: [alerts.yaml]

scrape_configs:
  - job_name: warpline
    authorization:
      credentials_file: watch-token
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [warpline]
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: warpline;http
        action: keep
      # A camera's series then go on when its pod is replaced.
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_instance]
        target_label: instance
