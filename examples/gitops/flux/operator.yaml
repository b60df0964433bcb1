# The operator, from the chart that you pushed to your registry. Keep this in the Kustomization `platform`.
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: hangar-gate, namespace: flux-system}
spec:
  interval: 1h
  url: oci://registry.example/charts/hangar-gate
  ref: {tag: 0.2.0}
  layerSelector: {mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip, operation: copy}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: hangar-gate, namespace: flux-system}
spec:
  interval: 10m
  releaseName: hangar-gate
  targetNamespace: hangar-system
  chartRef: {kind: OCIRepository, name: hangar-gate}
  install: {createNamespace: true}
  test: {enable: true}
  values:
    image: {repository: registry.example/hangar-gate, tag: 0.2.0}
