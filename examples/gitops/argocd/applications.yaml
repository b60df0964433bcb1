# The operator, from the chart that you pushed to your registry.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: hangar-gate, namespace: argocd}
spec:
  project: default
  source:
    repoURL: registry.example/charts
    chart: hangar-gate
    targetRevision: 0.2.0
    helm:
      valuesObject:
        image: {repository: registry.example/hangar-gate, tag: 0.2.0}
  destination: {server: "https://kubernetes.default.svc", namespace: hangar-system}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
---
# A team's servers and policies.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: mcp-servers, namespace: argocd}
spec:
  project: default
  source: {repoURL: "https://git.example/team-a/mcp.git", targetRevision: main, path: servers}
  destination: {server: "https://kubernetes.default.svc", namespace: team-a}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
    # Until the CRDs are there.
    retry: {limit: 10}
