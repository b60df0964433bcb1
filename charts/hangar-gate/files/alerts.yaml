groups:
  - name: hangar-gate
    rules:
      - alert: HangarOperatorDown
        expr: (sum(up{job="hangar-gate-operator"}) or vector(0)) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No operator pod answers
          description: Sidecars and MCPGateways keep their last policy, and edits do not reach them. Look at the pods of the Deployment hangar-gate.
      - alert: HangarReconcileFailing
        expr: sum by (controller) (rate(mcp_operator_reconcile_total{result="error"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.controller }} controller keeps failing
          description: The operator's log names the resource and the error.
      - alert: HangarUpgradeHalted
        expr: max(mcp_operator_upgrade_halted) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The rollout of a new sidecar has stopped
          description: A batch did not become ready. Find it with kubectl get mcpservers --all-namespaces, then fix it or roll back.
      - alert: HangarServerNotReady
        expr: max by (namespace, name) (mcp_operator_provider_state{state=~"Initializing|Degraded|Dead"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: MCPServer {{ $labels.namespace }}/{{ $labels.name }} is not ready
          description: kubectl describe mcpserver gives the reason.
      - alert: HangarGatewayStale
        expr: max by (mcp_server) (mcp_hangar_snapshot_stale) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A replica of {{ $labels.mcp_server }} is cut off from the operator
          description: Policy edits do not reach it. Check that the operator has a leader, and that the pod can reach its port 9443.
      - alert: HangarGatewayRefusingAll
        expr: sum by (mcp_server, gate) (rate(mcp_hangar_tool_calls_refused_total{gate=~"log|snapshot"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.mcp_server }} refuses calls at the {{ $labels.gate }} gate"
          description: For snapshot, kubectl describe mcpserver gives the cause. For log, the replica cannot write its verdicts.
      - alert: HangarToolCallsFailing
        expr: |-
          sum by (mcp_server) (rate(mcp_hangar_tool_calls_total{status="error"}[5m]))
            / sum by (mcp_server) (rate(mcp_hangar_tool_calls_total[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the allowed calls to {{ $labels.mcp_server }} fail
          description: mcp_hangar_tool_call_errors_total names the tool and the kind of error.
      - alert: HangarManyDenials
        expr: sum by (mcp_server) (rate(mcp_hangar_egress_policy_enforced_total[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Policy denies more than one call a second to {{ $labels.mcp_server }}
          description: A client is looping, or a policy is too tight. The verdict log names the tool and the rule.
      - alert: HangarBackstopUnenforced
        expr: max by (namespace, name) (mcp_operator_backstop_enforcement{state="Unenforced"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The network does not contain MCPServer {{ $labels.namespace }}/{{ $labels.name }}
          description: Its pod reached a port that its backstop closes. Check that the network plugin enforces NetworkPolicy, and that no other policy widens it.
      - alert: HangarBackstopUnverified
        expr: max by (namespace, name) (mcp_operator_backstop_enforcement{state="Unverified"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Nothing shows that MCPServer {{ $labels.namespace }}/{{ $labels.name }} is contained
          description: Its condition BackstopEnforceable gives the reason.
      - alert: HangarServerPortReachable
        expr: max by (namespace, name) (mcp_operator_server_port{state="Reachable"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: MCPServer {{ $labels.namespace }}/{{ $labels.name }} can be called around its sidecar
          description: Bind the server to 127.0.0.1, use the Stdio transport, or have NetworkPolicy enforced.
