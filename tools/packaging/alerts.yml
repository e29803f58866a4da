# Prometheus alert rules for Leveret; see metrics.md in /usr/share/doc/leveret/docs.
# They select the job "leveret", since a RabbitMQ that the same Prometheus scrapes has some of the same names.
groups:
  - name: leveret-node
    rules:
      - alert: LeveretDown
        expr: up{job="leveret"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: LeveretMemoryAlarm
        expr: rabbitmq_alarms_memory_used_watermark{job="leveret"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} blocks publishers, because it is at its memory limit."

      - alert: LeveretDiskAlarm
        expr: rabbitmq_alarms_free_disk_space_watermark{job="leveret"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} blocks publishers, because its disk is nearly full."

      - alert: LeveretDiskFailure
        expr: leveret_alarms_disk_failure{job="leveret"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} blocks publishers, because its writes are failing."

      - alert: LeveretMemoryHigh
        expr: >-
          rabbitmq_process_resident_memory_bytes{job="leveret"}
          / (rabbitmq_resident_memory_limit_bytes{job="leveret"} > 0) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory limit."

      - alert: LeveretDiskLow
        expr: >-
          rabbitmq_disk_space_available_bytes{job="leveret"}
          - rabbitmq_disk_space_available_limit_bytes{job="leveret"} < 2^30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanize1024 }}B from its disk alarm."

      # A compaction takes space and gives it back, so the trend must last.
      - alert: LeveretDiskFilling
        expr: >-
          predict_linear(rabbitmq_disk_space_available_bytes{job="leveret"}[1h], 4 * 3600)
          < rabbitmq_disk_space_available_limit_bytes{job="leveret"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will reach its disk alarm within four hours at this rate."

      - alert: LeveretFileDescriptorsHigh
        expr: rabbitmq_process_open_fds{job="leveret"} / rabbitmq_process_max_fds{job="leveret"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its file descriptors."

      - alert: LeveretSlowCommits
        expr: histogram_quantile(0.99, rate(leveret_commit_duration_seconds_bucket{job="leveret"}[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the commits on {{ $labels.instance }} take more than 250 ms."

      - alert: LeveretFailedLogins
        expr: increase(leveret_login_failures_total{job="leveret"}[5m]) > 20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Logins keep failing on {{ $labels.instance }}. Its audit log has their addresses."

      - alert: LeveretCertificateExpiring
        expr: leveret_certificate_expiry_timestamp_seconds{job="leveret"} - time() < 14 * 86400 >= 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within 14 days."

      - alert: LeveretCertificateEnding
        expr: leveret_certificate_expiry_timestamp_seconds{job="leveret"} - time() < 86400
        labels: {severity: critical}
        annotations:
          summary: "The certificate of {{ $labels.instance }} has expired, or will within a day."

  # Every node reports on the copies. Only the leader's report is used, so that one fault is one alert.
  - name: leveret-cluster
    rules:
      - alert: LeveretNoLeader
        expr: leveret_cluster_has_leader{job="leveret"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} knows no leader, and serves no clients."

      - alert: LeveretTooFewCopies
        expr: >-
          leveret_alarms_too_few_copies{job="leveret"} == 1
          and on (instance) leveret_cluster_leader{job="leveret"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} blocks publishers, because too few copies are in sync."

      - alert: LeveretReplicaOutOfSync
        expr: >-
          leveret_cluster_node_in_sync{job="leveret"} == 0
          and on (instance) leveret_cluster_leader{job="leveret"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} is out of sync, and cannot take over."

      - alert: LeveretReplicaLag
        expr: >-
          leveret_cluster_node_lag_bytes{job="leveret"} > 16 * 2^20
          and on (instance) leveret_cluster_leader{job="leveret"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} is {{ $value | humanize1024 }}B behind the leader."

      - alert: LeveretEtcdUnreachable
        expr: leveret_cluster_etcd_reachable{job="leveret"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach etcd, which a failover needs."

  # With /metrics, a rule on queues sees the totals of the broker. With /metrics/per-object it names the queue.
  - name: leveret-messages
    rules:
      # An application asks for expiry and deduplication, so neither is a loss.
      - alert: LeveretMessagesDropped
        expr: increase(leveret_dropped_messages_total{job="leveret", reason!~"expired|duplicate"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is dropping messages: {{ $labels.reason }}."

      - alert: LeveretDeadLettersHeld
        expr: leveret_queue_dead_letters_held{job="leveret"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.queue $labels.instance }} holds dead letters that no queue takes."

      - alert: LeveretOldMessages
        expr: >-
          leveret_queue_oldest_message_age_seconds{job="leveret"} > 3600
          and rabbitmq_queue_consumers{job="leveret"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.queue $labels.instance }} has consumers, and a message over an hour old."

      # The age is used in place of a count, because a stream's messages always count as ready.
      - alert: LeveretNoConsumers
        expr: >-
          leveret_queue_oldest_message_age_seconds{job="leveret"} > 600
          and rabbitmq_queue_consumers{job="leveret"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.queue $labels.instance }} has waiting messages and no consumer."

  # A limit of 0 closes a virtual host on purpose, so the first two rules pass over it.
  - name: leveret-tenants
    rules:
      - alert: LeveretVirtualHostNearLimit
        expr: leveret_vhost_used{job="leveret"} / (leveret_vhost_limit{job="leveret"} > 0) >= 0.8 < 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Virtual host {{ $labels.vhost }} is at {{ $value | humanizePercentage }} of {{ $labels.limit }}."

      - alert: LeveretVirtualHostAtLimit
        expr: leveret_vhost_used{job="leveret"} >= (leveret_vhost_limit{job="leveret"} > 0)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Virtual host {{ $labels.vhost }} has reached {{ $labels.limit }}."

      - alert: LeveretLimitRefusals
        expr: increase(leveret_limit_refusals_total{job="leveret"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is refusing clients at {{ $labels.limit }}."
