# The chart replaces `hangar-system` with the operator's namespace, and `docs/reference/alerts.md` with the runbook's URL.
# Alerts on a sidecar take `namespace` from the server's id, so they need no label from the scrape.
groups:
  - name: hangar-gate
    rules:
      - alert: HangarOperatorDown
        expr: (sum(up{job="hangar-gate-operator"}) or vector(0)) == 0
        for: 5m
        labels: {severity: critical, namespace: hangar-system}
        annotations:
          summary: No operator pod answers
          description: Sidecars and MCPGateways keep their last policy, and edits do not reach them. Look at the pods of the Deployment hangar-gate.
          runbook_url: docs/reference/alerts.md#hangaroperatordown
      - alert: HangarReconcileFailing
        expr: sum by (namespace, controller) (mcp_operator_reconcile_failing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.controller }} controller keeps failing in {{ $labels.namespace }}
          description: Mend the error that the operator's log gives for the resource.
          runbook_url: docs/reference/alerts.md#hangarreconcilefailing
      - alert: HangarUpgradeHalted
        expr: max(mcp_operator_upgrade_halted) > 0
        for: 5m
        labels: {severity: warning, namespace: hangar-system}
        annotations:
          summary: The rollout of a new sidecar has stopped
          description: A batch did not become ready. The Event UpgradeHalted names the server. Fix it, scale it to 0, or roll the operator back.
          runbook_url: docs/reference/alerts.md#hangarupgradehalted
      - alert: HangarServerNotReady
        expr: max by (namespace, name) (mcp_operator_provider_state{state=~"Initializing|Degraded|Dead"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: MCPServer {{ $labels.namespace }}/{{ $labels.name }} is not ready
          description: It is Initializing, Degraded or Dead. kubectl describe mcpserver gives the reason under Ready, and what to change.
          runbook_url: docs/reference/alerts.md#hangarservernotready
      - alert: HangarGatewayStale
        expr: |-
          label_replace(
            max by (mcp_server) (mcp_hangar_snapshot_stale),
            "namespace", "$1", "mcp_server", ".*[.](.*)"
          ) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A replica of {{ $labels.mcp_server }} is cut off from the operator
          description: Policy edits do not reach it. Check that the operator has a leader, and that the pod can reach its port 9443.
          runbook_url: docs/reference/alerts.md#hangargatewaystale
      - alert: HangarGatewayRefusingAll
        expr: |-
          label_replace(
            sum by (mcp_server, gate) (rate(mcp_hangar_tool_calls_refused_total{gate=~"log|snapshot"}[5m])),
            "namespace", "$1", "mcp_server", ".*[.](.*)"
          ) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.mcp_server }} refuses calls at the {{ $labels.gate }} gate"
          description: For snapshot, kubectl describe mcpserver gives the cause. For log, the replica cannot write its verdicts, so check the node's disk and container logs.
          runbook_url: docs/reference/alerts.md#hangargatewayrefusingall
      - alert: HangarToolCallsFailing
        expr: |-
          label_replace(
            sum by (mcp_server) (rate(mcp_hangar_tool_calls_total{status="error"}[5m]))
              / sum by (mcp_server) (rate(mcp_hangar_tool_calls_total[5m])),
            "namespace", "$1", "mcp_server", ".*[.](.*)"
          ) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the allowed calls to {{ $labels.mcp_server }} fail
          description: mcp_hangar_tool_call_errors_total names the tool and the kind of error. Read the server's log.
          runbook_url: docs/reference/alerts.md#hangartoolcallsfailing
      - alert: HangarManyDenials
        expr: |-
          label_replace(
            sum by (mcp_server) (rate(mcp_hangar_egress_policy_enforced_total[5m])),
            "namespace", "$1", "mcp_server", ".*[.](.*)"
          ) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Policy denies more than one call a second to {{ $labels.mcp_server }}
          description: A client is looping, or a policy is too tight. Find the caller, the tool and the rule in the verdict log.
          runbook_url: docs/reference/alerts.md#hangarmanydenials
      - alert: HangarBackstopUnenforced
        expr: max by (namespace, name) (mcp_operator_backstop_enforcement{state="Unenforced"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The network does not contain MCPServer {{ $labels.namespace }}/{{ $labels.name }}
          description: Its pod reached a port that its backstop closes. Check that the network plugin enforces NetworkPolicy, and that no other policy widens it.
          runbook_url: docs/reference/alerts.md#hangarbackstopunenforced
      - alert: HangarBackstopUnverified
        expr: max by (namespace, name) (mcp_operator_backstop_enforcement{state="Unverified"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Nothing shows that MCPServer {{ $labels.namespace }}/{{ $labels.name }} is contained
          description: Probes cannot tell whether containment holds. Read its condition BackstopEnforceable for the reason.
          runbook_url: docs/reference/alerts.md#hangarbackstopunverified
      - alert: HangarServerPortReachable
        expr: max by (namespace, name) (mcp_operator_server_port{state="Reachable"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: MCPServer {{ $labels.namespace }}/{{ $labels.name }} can be called around its sidecar
          description: Bind the server to 127.0.0.1, use the Stdio transport, or have NetworkPolicy enforced.
          runbook_url: docs/reference/alerts.md#hangarserverportreachable
      - alert: HangarGatewayDown
        expr: max by (namespace, name) (mcp_operator_gateway_down) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: MCPGateway {{ $labels.namespace }}/{{ $labels.name }} has no ready pod
          description: Its clients reach no server. kubectl describe mcpgateway gives the reason.
          runbook_url: docs/reference/alerts.md#hangargatewaydown
      - alert: HangarPolicyInvalid
        expr: max by (namespace, name, kind) (mcp_operator_policy_invalid) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last edit of {{ $labels.kind }} {{ $labels.name }} does not compile
          description: Its condition Compiled names the field, and says what is in force meanwhile. Fix that field, or revert the edit.
          runbook_url: docs/reference/alerts.md#hangarpolicyinvalid
      - alert: HangarBlockNotAcknowledged
        expr: max by (namespace, name) (mcp_operator_block_unacknowledged) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: MCPBlock {{ $labels.namespace }}/{{ $labels.name }} has not reached every sidecar
          description: Calls that it should stop may still pass. Delete the pods that its condition Blocking names.
          runbook_url: docs/reference/alerts.md#hangarblocknotacknowledged
      - alert: HangarServerQuarantined
        expr: max by (namespace, name) (mcp_operator_provider_quarantined) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: MCPServer {{ $labels.namespace }}/{{ $labels.name }} is in quarantine
          description: It refuses every call. Review the drift, roll back or declare the change, and then delete the MCPBlock that its condition ViolationDetected names.
          runbook_url: docs/reference/alerts.md#hangarserverquarantined
      - alert: HangarCertificateExpiring
        expr: min by (namespace, name, kind, certificate) (mcp_operator_certificate_expiry_timestamp_seconds - time()) / 86400 < 14
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.certificate }} certificate of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} ends within 14 days
          description: Connections fail once it has ended. For listener, renew its Secret. The operator renews ca and peer months ahead, so read in its log why it cannot.
          runbook_url: docs/reference/alerts.md#hangarcertificateexpiring
      - alert: HangarApiKeyExpiring
        expr: min by (namespace, name, kind, key) (mcp_operator_api_key_expiry_timestamp_seconds - time() > 0) / 86400 < 14
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: API key {{ $labels.key }} of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} ends within 14 days
          description: Give its holder a new one, unless it is meant to end.
          runbook_url: docs/reference/alerts.md#hangarapikeyexpiring
      - alert: HangarRotationStuck
        expr: max by (namespace, name, key) (mcp_operator_key_phase{phase!="Complete"} or 0 * mcp_operator_key_phase) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The rotation of the key {{ $labels.key }} has not finished in an hour
          description: The old key is trusted until every replica has acknowledged the new one. Mend or delete the pods that hangar rotate names.
          runbook_url: docs/reference/alerts.md#hangarrotationstuck
      - alert: HangarServiceDown
        expr: max by (namespace, name) (mcp_operator_service_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.name }} serves
          description: The broker or the call index is turned on, and no replica serves. Look at its pods and its database.
          runbook_url: docs/reference/alerts.md#hangarservicedown
      - alert: HangarBrokerFull
        expr: sum by (namespace) (rate(mcp_hangar_broker_database_errors_total[10m])) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The broker's database keeps failing, as a full one does
          description: Sign-ins and refreshes fail. Enlarge its volume or database, unless its log names another cause.
          runbook_url: docs/reference/alerts.md#hangarbrokerfull
      - alert: HangarCallIndexFull
        expr: sum by (namespace) (rate(mcp_hangar_call_index_ingest_errors_total{reason="database"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The call index's database refuses records, as a full one does
          description: Searches miss recent calls. Enlarge its volume or database, unless its log names another cause.
          runbook_url: docs/reference/alerts.md#hangarcallindexfull
      - alert: HangarCallIndexTooSmall
        expr: max by (namespace) (mcp_hangar_call_index_full * (time() - mcp_hangar_call_index_oldest_timestamp_seconds < bool 86400)) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The call index is at its size limit with less than a day of calls
          description: Raise the chart's callIndex.retention.mib, or find the server that floods it.
          runbook_url: docs/reference/alerts.md#hangarcallindextoosmall
