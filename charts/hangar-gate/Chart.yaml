apiVersion: v2
name: hangar-gate
description: Runs MCP servers behind a sidecar that ends every tool call in a verdict
type: application
version: 0.2.0
appVersion: 0.2.0
# Native sidecars are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
keywords: [mcp, operator, policy]
