# For `promtool test rules`. In each case the instance "a" has the fault, and the others come close to it.
rule_files: [../../tools/packaging/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a node that misses more than one scrape
    interval: 1m
    input_series:
      - {series: 'up{job="leveret", instance="a"}', values: 1 0 0 1}
      - {series: 'up{job="leveret", instance="b"}', values: 1 1 0 1}
      - {series: 'up{job="rabbitmq", instance="c"}', values: 0x3}
    alert_rule_test:
      - {alertname: LeveretDown, eval_time: 1m, exp_alerts: []}
      - {alertname: LeveretDown, eval_time: 3m, exp_alerts: []}
      - alertname: LeveretDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: leveret, instance: a}
            exp_annotations: {summary: "a cannot be scraped."}

  - name: a memory alarm that lasts
    interval: 1m
    input_series:
      - {series: 'rabbitmq_alarms_memory_used_watermark{job="leveret", instance="a"}', values: 0 1 1 0}
      - {series: 'rabbitmq_alarms_memory_used_watermark{job="leveret", instance="b"}', values: 0 0 1 0}
      - {series: 'rabbitmq_alarms_memory_used_watermark{job="rabbitmq", instance="c"}', values: 1x3}
    alert_rule_test:
      - {alertname: LeveretMemoryAlarm, eval_time: 1m, exp_alerts: []}
      - {alertname: LeveretMemoryAlarm, eval_time: 3m, exp_alerts: []}
      - alertname: LeveretMemoryAlarm
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: leveret, instance: a}
            exp_annotations: {summary: "a blocks publishers, because it is at its memory limit."}

  - name: a disk alarm that lasts
    interval: 1m
    input_series:
      - {series: 'rabbitmq_alarms_free_disk_space_watermark{job="leveret", instance="a"}', values: 0 1 1 0}
      - {series: 'rabbitmq_alarms_free_disk_space_watermark{job="leveret", instance="b"}', values: 0 0 1 0}
      - {series: 'rabbitmq_alarms_free_disk_space_watermark{job="rabbitmq", instance="c"}', values: 1x3}
    alert_rule_test:
      - {alertname: LeveretDiskAlarm, eval_time: 1m, exp_alerts: []}
      - {alertname: LeveretDiskAlarm, eval_time: 3m, exp_alerts: []}
      - alertname: LeveretDiskAlarm
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: leveret, instance: a}
            exp_annotations: {summary: "a blocks publishers, because its disk is nearly full."}

  - name: any failure of the disk
    interval: 1m
    input_series:
      - {series: 'leveret_alarms_disk_failure{job="leveret", instance="a"}', values: 0 1 0}
    alert_rule_test:
      - {alertname: LeveretDiskFailure, eval_time: 0m, exp_alerts: []}
      - {alertname: LeveretDiskFailure, eval_time: 2m, exp_alerts: []}
      - alertname: LeveretDiskFailure
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: leveret, instance: a}
            exp_annotations: {summary: "a blocks publishers, because its writes are failing."}

  - name: memory near its limit
    interval: 1m
    input_series:
      - {series: 'rabbitmq_process_resident_memory_bytes{job="leveret", instance="a"}', values: 95x5}
      - {series: 'rabbitmq_resident_memory_limit_bytes{job="leveret", instance="a"}', values: 100x5}
      - {series: 'rabbitmq_process_resident_memory_bytes{job="leveret", instance="b"}', values: 89x5}
      - {series: 'rabbitmq_resident_memory_limit_bytes{job="leveret", instance="b"}', values: 100x5}
      - {series: 'rabbitmq_process_resident_memory_bytes{job="leveret", instance="c"}', values: 95x5}
      - {series: 'rabbitmq_resident_memory_limit_bytes{job="leveret", instance="c"}', values: 0x5}
    alert_rule_test:
      - {alertname: LeveretMemoryHigh, eval_time: 4m, exp_alerts: []}
      - alertname: LeveretMemoryHigh
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a}
            exp_annotations: {summary: "a uses 95% of its memory limit."}

  - name: little disk above the limit
    interval: 1m
    input_series:
      - {series: 'rabbitmq_disk_space_available_bytes{job="leveret", instance="a"}', values: 2684354560x5}
      - {series: 'rabbitmq_disk_space_available_limit_bytes{job="leveret", instance="a"}', values: 2147483648x5}
      - {series: 'rabbitmq_disk_space_available_bytes{job="leveret", instance="b"}', values: 2684354560x5}
      - {series: 'rabbitmq_disk_space_available_limit_bytes{job="leveret", instance="b"}', values: 52428800x5}
    alert_rule_test:
      - {alertname: LeveretDiskLow, eval_time: 4m, exp_alerts: []}
      - alertname: LeveretDiskLow
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a}
            exp_annotations: {summary: "a is 512MiB from its disk alarm."}

  - name: a disk that fills within four hours
    interval: 1m
    input_series:
      - {series: 'rabbitmq_disk_space_available_bytes{job="leveret", instance="a"}', values: 2000-10x40}
      - {series: 'rabbitmq_disk_space_available_limit_bytes{job="leveret", instance="a"}', values: 50x40}
      - {series: 'rabbitmq_disk_space_available_bytes{job="leveret", instance="b"}', values: 2000-5x40}
      - {series: 'rabbitmq_disk_space_available_limit_bytes{job="leveret", instance="b"}', values: 50x40}
    alert_rule_test:
      - {alertname: LeveretDiskFilling, eval_time: 30m, exp_alerts: []}
      - alertname: LeveretDiskFilling
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a}
            exp_annotations: {summary: "a will reach its disk alarm within four hours at this rate."}

  - name: file descriptors near their limit
    interval: 1m
    input_series:
      - {series: 'rabbitmq_process_open_fds{job="leveret", instance="a"}', values: 850x5}
      - {series: 'rabbitmq_process_max_fds{job="leveret", instance="a"}', values: 1000x5}
      - {series: 'rabbitmq_process_open_fds{job="leveret", instance="b"}', values: 790x5}
      - {series: 'rabbitmq_process_max_fds{job="leveret", instance="b"}', values: 1000x5}
    alert_rule_test:
      - {alertname: LeveretFileDescriptorsHigh, eval_time: 4m, exp_alerts: []}
      - alertname: LeveretFileDescriptorsHigh
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a}
            exp_annotations: {summary: "a uses 85% of its file descriptors."}

  - name: over one commit in a hundred is slow
    interval: 1m
    input_series:
      - {series: 'leveret_commit_duration_seconds_bucket{job="leveret", instance="a", le="0.25"}', values: 0+980x15}
      - {series: 'leveret_commit_duration_seconds_bucket{job="leveret", instance="a", le="1"}', values: 0+1000x15}
      - {series: 'leveret_commit_duration_seconds_bucket{job="leveret", instance="a", le="+Inf"}', values: 0+1000x15}
      - {series: 'leveret_commit_duration_seconds_bucket{job="leveret", instance="b", le="0.25"}', values: 0+995x15}
      - {series: 'leveret_commit_duration_seconds_bucket{job="leveret", instance="b", le="1"}', values: 0+1000x15}
      - {series: 'leveret_commit_duration_seconds_bucket{job="leveret", instance="b", le="+Inf"}', values: 0+1000x15}
      - {series: 'leveret_commit_duration_seconds_bucket{job="leveret", instance="c", le="0.25"}', values: 7x15}
      - {series: 'leveret_commit_duration_seconds_bucket{job="leveret", instance="c", le="+Inf"}', values: 9x15}
    alert_rule_test:
      - {alertname: LeveretSlowCommits, eval_time: 10m, exp_alerts: []}
      - alertname: LeveretSlowCommits
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a}
            exp_annotations: {summary: "Over 1% of the commits on a take more than 250 ms."}

  - name: logins that keep failing
    interval: 1m
    input_series:
      - {series: 'leveret_login_failures_total{job="leveret", instance="a"}', values: 0+10x10}
      - {series: 'leveret_login_failures_total{job="leveret", instance="b"}', values: 0+3x10}
    alert_rule_test:
      - {alertname: LeveretFailedLogins, eval_time: 5m, exp_alerts: []}
      - alertname: LeveretFailedLogins
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a}
            exp_annotations: {summary: "Logins keep failing on a. Its audit log has their addresses."}

  - name: a certificate with 14 days and 90 seconds left
    interval: 1m
    input_series:
      - {series: 'leveret_certificate_expiry_timestamp_seconds{job="leveret", instance="a"}', values: 1209690x2}
    alert_rule_test:
      - {alertname: LeveretCertificateExpiring, eval_time: 1m, exp_alerts: []}
      - alertname: LeveretCertificateExpiring
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a}
            exp_annotations: {summary: "The certificate of a expires within 14 days."}

  - name: a certificate with a day and 90 seconds left
    interval: 1m
    input_series:
      - {series: 'leveret_certificate_expiry_timestamp_seconds{job="leveret", instance="a"}', values: 86490x2}
    alert_rule_test:
      - {alertname: LeveretCertificateEnding, eval_time: 1m, exp_alerts: []}
      - alertname: LeveretCertificateEnding
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: leveret, instance: a}
            exp_annotations: {summary: "The certificate of a has expired, or will within a day."}
      - {alertname: LeveretCertificateExpiring, eval_time: 2m, exp_alerts: []}

  - name: an election that does not end
    interval: 1m
    input_series:
      - {series: 'leveret_cluster_has_leader{job="leveret", instance="a"}', values: 1 0 0 1}
      - {series: 'leveret_cluster_has_leader{job="leveret", instance="b"}', values: 1 1 0 1}
    alert_rule_test:
      - {alertname: LeveretNoLeader, eval_time: 1m, exp_alerts: []}
      - {alertname: LeveretNoLeader, eval_time: 3m, exp_alerts: []}
      - alertname: LeveretNoLeader
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: leveret, instance: a}
            exp_annotations: {summary: "a knows no leader, and serves no clients."}

  - name: too few copies, which every node reports
    interval: 1m
    input_series:
      - {series: 'leveret_cluster_leader{job="leveret", instance="a"}', values: 1x6}
      - {series: 'leveret_cluster_leader{job="leveret", instance="b"}', values: 0x6}
      - {series: 'leveret_alarms_too_few_copies{job="leveret", instance="a"}', values: 0 1 1 0}
      - {series: 'leveret_alarms_too_few_copies{job="leveret", instance="b"}', values: 0 1 1 0}
    alert_rule_test:
      - {alertname: LeveretTooFewCopies, eval_time: 1m, exp_alerts: []}
      - {alertname: LeveretTooFewCopies, eval_time: 3m, exp_alerts: []}
      - alertname: LeveretTooFewCopies
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: leveret, instance: a}
            exp_annotations: {summary: "a blocks publishers, because too few copies are in sync."}

  - name: a node that stays out of sync
    interval: 1m
    input_series:
      - {series: 'leveret_cluster_leader{job="leveret", instance="a"}', values: 1x6}
      - {series: 'leveret_cluster_leader{job="leveret", instance="b"}', values: 0x6}
      - {series: 'leveret_cluster_node_in_sync{job="leveret", instance="a", node="b"}', values: 1x6}
      - {series: 'leveret_cluster_node_in_sync{job="leveret", instance="a", node="c"}', values: 0x5 1}
      - {series: 'leveret_cluster_node_in_sync{job="leveret", instance="b", node="c"}', values: 0x5 1}
    alert_rule_test:
      - {alertname: LeveretReplicaOutOfSync, eval_time: 4m, exp_alerts: []}
      - {alertname: LeveretReplicaOutOfSync, eval_time: 6m, exp_alerts: []}
      - alertname: LeveretReplicaOutOfSync
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a, node: c}
            exp_annotations: {summary: "Node c is out of sync, and cannot take over."}

  - name: a node that stays behind
    interval: 1m
    input_series:
      - {series: 'leveret_cluster_leader{job="leveret", instance="a"}', values: 1x6}
      - {series: 'leveret_cluster_leader{job="leveret", instance="b"}', values: 0x6}
      - {series: 'leveret_cluster_node_lag_bytes{job="leveret", instance="a", node="b"}', values: 15000000x5}
      - {series: 'leveret_cluster_node_lag_bytes{job="leveret", instance="a", node="c"}', values: 41943040x5}
      - {series: 'leveret_cluster_node_lag_bytes{job="leveret", instance="b", node="c"}', values: 41943040x5}
    alert_rule_test:
      - {alertname: LeveretReplicaLag, eval_time: 4m, exp_alerts: []}
      - alertname: LeveretReplicaLag
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a, node: c}
            exp_annotations: {summary: "Node c is 40MiB behind the leader."}

  - name: etcd stays away
    interval: 1m
    input_series:
      - {series: 'leveret_cluster_etcd_reachable{job="leveret", instance="a"}', values: 0 0 0 1}
      - {series: 'leveret_cluster_etcd_reachable{job="leveret", instance="b"}', values: 0 1 0 1}
    alert_rule_test:
      - {alertname: LeveretEtcdUnreachable, eval_time: 1m, exp_alerts: []}
      - {alertname: LeveretEtcdUnreachable, eval_time: 3m, exp_alerts: []}
      - alertname: LeveretEtcdUnreachable
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a}
            exp_annotations: {summary: "a cannot reach etcd, which a failover needs."}

  - name: one lost message, but no expiry, duplicate or restart
    interval: 1m
    input_series:
      - {series: 'leveret_dropped_messages_total{job="leveret", instance="a", reason="maxlen"}', values: 0 0 1x10}
      - {series: 'leveret_dropped_messages_total{job="leveret", instance="a", reason="expired"}', values: 0+5x12}
      - {series: 'leveret_dropped_messages_total{job="leveret", instance="a", reason="duplicate"}', values: 0+5x12}
      - {series: 'leveret_dropped_messages_total{job="leveret", instance="b", reason="maxlen"}', values: 9 9 0x10}
    alert_rule_test:
      - {alertname: LeveretMessagesDropped, eval_time: 1m, exp_alerts: []}
      - {alertname: LeveretMessagesDropped, eval_time: 10m, exp_alerts: []}
      - alertname: LeveretMessagesDropped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a, reason: maxlen}
            exp_annotations: {summary: "a is dropping messages: maxlen."}

  - name: dead letters that stay held, in a queue
    interval: 1m
    input_series:
      - {series: 'leveret_queue_dead_letters_held{job="leveret", instance="a", queue="jobs"}', values: 2x10}
      - {series: 'leveret_queue_dead_letters_held{job="leveret", instance="a", queue="mail"}', values: 2x4 0 2x4}
    alert_rule_test:
      - {alertname: LeveretDeadLettersHeld, eval_time: 9m, exp_alerts: []}
      - alertname: LeveretDeadLettersHeld
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a, queue: jobs}
            exp_annotations: {summary: "jobs holds dead letters that no queue takes."}

  - name: dead letters that stay held, in the totals
    interval: 1m
    input_series:
      - {series: 'leveret_queue_dead_letters_held{job="leveret", instance="a"}', values: 2x10}
    alert_rule_test:
      - {alertname: LeveretDeadLettersHeld, eval_time: 9m, exp_alerts: []}
      - alertname: LeveretDeadLettersHeld
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a}
            exp_annotations: {summary: "a holds dead letters that no queue takes."}

  - name: old messages, with consumers and without
    interval: 1m
    input_series:
      - {series: 'leveret_queue_oldest_message_age_seconds{job="leveret", instance="a", queue="slow"}', values: 4000x5}
      - {series: 'rabbitmq_queue_consumers{job="leveret", instance="a", queue="slow"}', values: 2x5}
      - {series: 'leveret_queue_oldest_message_age_seconds{job="leveret", instance="a", queue="busy"}', values: 3000x5}
      - {series: 'rabbitmq_queue_consumers{job="leveret", instance="a", queue="busy"}', values: 2x5}
      - {series: 'leveret_queue_oldest_message_age_seconds{job="leveret", instance="a", queue="idle"}', values: 4000x5}
      - {series: 'rabbitmq_queue_consumers{job="leveret", instance="a", queue="idle"}', values: 0x5}
      - {series: 'leveret_queue_oldest_message_age_seconds{job="leveret", instance="a", queue="wait"}', values: 500x5}
      - {series: 'rabbitmq_queue_consumers{job="leveret", instance="a", queue="wait"}', values: 0x5}
    alert_rule_test:
      - {alertname: LeveretOldMessages, eval_time: 4m, exp_alerts: []}
      - alertname: LeveretOldMessages
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a, queue: slow}
            exp_annotations: {summary: "slow has consumers, and a message over an hour old."}
      - {alertname: LeveretNoConsumers, eval_time: 4m, exp_alerts: []}
      - alertname: LeveretNoConsumers
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a, queue: idle}
            exp_annotations: {summary: "idle has waiting messages and no consumer."}

  - name: virtual hosts near a limit and at it
    interval: 1m
    input_series:
      - {series: 'leveret_vhost_used{job="leveret", instance="a", vhost="near", limit="max-queues"}', values: 8x5}
      - {series: 'leveret_vhost_limit{job="leveret", instance="a", vhost="near", limit="max-queues"}', values: 10x5}
      - {series: 'leveret_vhost_used{job="leveret", instance="a", vhost="full", limit="max-queues"}', values: 10x5}
      - {series: 'leveret_vhost_limit{job="leveret", instance="a", vhost="full", limit="max-queues"}', values: 10x5}
      - {series: 'leveret_vhost_used{job="leveret", instance="a", vhost="roomy", limit="max-queues"}', values: 7x5}
      - {series: 'leveret_vhost_limit{job="leveret", instance="a", vhost="roomy", limit="max-queues"}', values: 10x5}
      - {series: 'leveret_vhost_used{job="leveret", instance="a", vhost="closed", limit="max-queues"}', values: 3x5}
      - {series: 'leveret_vhost_limit{job="leveret", instance="a", vhost="closed", limit="max-queues"}', values: 0x5}
      - {series: 'leveret_vhost_used{job="leveret", instance="a", vhost="free", limit="max-queues"}', values: 99x5}
    alert_rule_test:
      - {alertname: LeveretVirtualHostNearLimit, eval_time: 4m, exp_alerts: []}
      - alertname: LeveretVirtualHostNearLimit
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a, vhost: near, limit: max-queues}
            exp_annotations: {summary: "Virtual host near is at 80% of max-queues."}
      - {alertname: LeveretVirtualHostAtLimit, eval_time: 0m, exp_alerts: []}
      - alertname: LeveretVirtualHostAtLimit
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: leveret, instance: a, vhost: full, limit: max-queues}
            exp_annotations: {summary: "Virtual host full has reached max-queues."}

  - name: one refusal
    interval: 1m
    input_series:
      - {series: 'leveret_limit_refusals_total{job="leveret", instance="a", limit="max-channels"}', values: 0 0 1x10}
      - {series: 'leveret_limit_refusals_total{job="leveret", instance="a", limit="max-queues"}', values: 4x12}
    alert_rule_test:
      - {alertname: LeveretLimitRefusals, eval_time: 1m, exp_alerts: []}
      - {alertname: LeveretLimitRefusals, eval_time: 10m, exp_alerts: []}
      - alertname: LeveretLimitRefusals
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: leveret, instance: a, limit: max-channels}
            exp_annotations: {summary: "a is refusing clients at max-channels."}
