# For `promtool test rules`. All is well for 30 minutes, and then everything goes wrong for the server `bad`.
rule_files: [../../charts/hangar-gate/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="hangar-gate-operator", pod="a"}', values: 1x30 0x30}
      - {series: 'up{job="hangar-gate-operator", pod="b"}', values: 0x60}
      # One failure early on is no cause for an alert.
      - {series: 'mcp_operator_reconcile_total{controller="server", result="error"}', values: 0x4 1x25 2+1x30}
      - {series: mcp_operator_upgrade_halted, values: 0x30 1x30}
      - {series: 'mcp_operator_provider_state{namespace="a", name="bad", state="Initializing"}', values: 1x5 0x24 1x9 0x20}
      - {series: 'mcp_operator_provider_state{namespace="a", name="bad", state="Degraded"}', values: 0x40 1x20}
      - {series: 'mcp_operator_provider_state{namespace="a", name="idle", state="Cold"}', values: 1x60}
      - {series: 'mcp_hangar_snapshot_stale{mcp_server="bad.a"}', values: 0x18 1 0x10 1x30}
      - {series: 'mcp_hangar_tool_calls_refused_total{mcp_server="bad.a", gate="log"}', values: 0x30 1+1x30}
      - {series: 'mcp_hangar_tool_calls_refused_total{mcp_server="bad.a", gate="framing"}', values: 0+9x60}
      - {series: 'mcp_hangar_tool_calls_total{mcp_server="bad.a", status="success"}', values: 0+10x60}
      - {series: 'mcp_hangar_tool_calls_total{mcp_server="bad.a", status="error"}', values: 0+1x30 40+10x30}
      - {series: 'mcp_hangar_egress_policy_enforced_total{mcp_server="bad.a"}', values: 0+30x30 1000+120x30}
      # A new pod is open for a moment, and unverified for a little longer.
      - {series: 'mcp_operator_backstop_enforcement{namespace="a", name="bad", state="Unenforced"}', values: 1x1 0x28 1x30}
      - {series: 'mcp_operator_backstop_enforcement{namespace="a", name="old", state="Unverified"}', values: 1x9 0x20 1x30}
      - {series: 'mcp_operator_backstop_enforcement{namespace="a", name="good", state="Enforcing"}', values: 1x60}
      - {series: 'mcp_operator_server_port{namespace="a", name="bad", state="Reachable"}', values: 1x1 0x28 1x30}
      - {series: 'mcp_operator_server_port{namespace="a", name="good", state="Closed"}', values: 1x60}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []
      - expr: sum without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 55m
        exp_samples:
          - {value: 1, labels: '{alertname="HangarOperatorDown"}'}
          - {value: 1, labels: '{alertname="HangarReconcileFailing", controller="server"}'}
          - {value: 1, labels: '{alertname="HangarUpgradeHalted"}'}
          - {value: 1, labels: '{alertname="HangarServerNotReady", namespace="a", name="bad"}'}
          - {value: 1, labels: '{alertname="HangarGatewayStale", mcp_server="bad.a"}'}
          - {value: 1, labels: '{alertname="HangarGatewayRefusingAll", mcp_server="bad.a", gate="log"}'}
          - {value: 1, labels: '{alertname="HangarToolCallsFailing", mcp_server="bad.a"}'}
          - {value: 1, labels: '{alertname="HangarManyDenials", mcp_server="bad.a"}'}
          - {value: 1, labels: '{alertname="HangarBackstopUnenforced", namespace="a", name="bad"}'}
          - {value: 1, labels: '{alertname="HangarBackstopUnverified", namespace="a", name="old"}'}
          - {value: 1, labels: '{alertname="HangarServerPortReachable", namespace="a", name="bad"}'}
  - name: an operator with no pods has no series at all
    promql_expr_test:
      - expr: sum by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{value: 1, labels: '{alertname="HangarOperatorDown"}'}]
