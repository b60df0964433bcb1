# A team's servers and policies. With `wait`, it is ready once every replica has acknowledged them.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: mcp-servers, namespace: flux-system}
spec:
  dependsOn: [{name: platform}]
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./teams/team-a/servers
  targetNamespace: team-a
  interval: 10m
  prune: true
  wait: true
  timeout: 5m
