# One image runs the operator, the sidecars, MCPGateways and the stdio host. None is published: push it to your registry.
image:
  # The image's name, with its registry.
  repository: localhost/hangar-gate
  # Its tag.
  tag: dev
  # sha256:..., which wins over the tag.
  digest: ""
  # When a node pulls it.
  pullPolicy: IfNotPresent
  # Names of Secrets. Each must exist in the operator's namespace and in every namespace with an MCPServer or MCPGateway.
  pullSecrets: []

crds:
  # If false, apply crds/generated yourself.
  install: true
  # If false, uninstalling deletes the CRDs, and with them every server and policy.
  keep: true

rbac:
  # Adds the view and edit roles to the cluster's standard view, edit and admin roles.
  aggregate: true

# Private ranges that remote servers, and hosts behind the egress proxy, may be in, such as 10.20.0.0/16.
trustedNetworks: []
# The ranges of your Ingress and load balancers. Only from these is X-Forwarded-For believed in records.
trustedProxies: []
# The cluster's DNS suffix, which ends each status.endpoint.
clusterDomain: cluster.local

# A company's HTTP proxy, through which public addresses are reached. Private ones are always dialled directly.
outboundProxy:
  # Such as http://proxy.corp.example:3128.
  url: ""
  # A Secret with username and password, in this namespace and in each that has a remote server or client credentials.
  secretName: ""
  # Public hosts to dial directly. `.example.com` stands for the names below it.
  noProxy: []
  # Ask the proxy for names, not for the addresses that were checked. It must then refuse private addresses itself.
  byName: false

# What every contained pod may reach, the server in it too. A change rolls no pod.
containment:
  # More resolvers, as addresses or CIDRs, such as NodeLocal DNSCache's 169.254.20.10 in IPVS mode.
  dnsAddresses: []
  # NetworkPolicy egress rules, each with a `to`: for the receivers under `export`, or DNS on another port.
  extraEgress: []

api:
  # Users of the REST API and the console, beside the cluster's own: issuers, apiKeys and roleAssignments,
  # as in an MCPServer's spec.auth. These roles hold in every namespace. The value shows in the operator's pod spec.
  auth: {}

console:
  # An OAuth client at the first of api.auth.issuers. If empty, people sign in with a token.
  clientId: ""
  # A Secret in this namespace with the key client_secret, if that client is not a public one.
  clientSecretName: ""
  # Where people reach the console, such as https://gate.example. Messages about approvals link to it.
  url: ""

operator:
  # One leads and the others stand by. More than one get a PodDisruptionBudget.
  replicas: 2
  # How long a standby waits for a silent leader. A leader that cannot renew exits after two thirds of this.
  leaseSeconds: 15
  # The least severe level that is logged.
  logLevel: info
  # How many servers get a new sidecar at once after an upgrade.
  upgradeBatchSize: 5
  # Starts no further batch. Policies and blocks still reach every pod.
  upgradePaused: false
  # These go first, in order. Each later one, and the rest, wait until they are upgraded and healthy.
  upgradeFirstNamespaces: []
  # A ConfigMap in this namespace with the PEM certificates of a private CA, trusted beside the public ones
  # for issuers, webhooks and an https:// outboundProxy. Restart the operator, the egress proxy and the broker after you change it.
  caBundleRef: {name: "", key: ca.crt}
  resources:
    # The CPU and memory that each pod requests.
    requests: {cpu: 100m, memory: 256Mi}
    # The most that each pod may use.
    limits: {memory: 512Mi}
  # More labels for its pods.
  podLabels: {}
  # More annotations for its pods.
  podAnnotations: {}
  # Labels that a node must have to run its pods.
  nodeSelector: {}
  # Taints that its pods tolerate.
  tolerations: []
  # Its pods' affinity, as in Kubernetes.
  affinity: {}
  # Its pods' PriorityClass.
  priorityClassName: ""

# Holds servers to the host names in their policies, on any CNI. Limits are for each replica.
egressProxy:
  # Whether the egress proxy runs.
  enabled: true
  # How many pods run.
  replicas: 2
  # Client sockets of all servers together.
  maxConnections: 4096
  # Open connections of one server. One client address may hold twice as many sockets.
  maxConnectionsPerServer: 256
  # New connections and plain HTTP requests in a second.
  maxRatePerServer: 200
  # How long each of a request's head, a lookup, a TLS ClientHello and a dial may take.
  connectSeconds: 10
  # A connection that carries nothing for this long is closed.
  idleSeconds: 600
  # How long open connections may go on when a replica is stopped.
  drainSeconds: 25
  resources:
    # The CPU and memory that each pod requests.
    requests: {cpu: 20m, memory: 96Mi}
    # The most that each pod may use.
    limits: {memory: 512Mi}
  # More labels for its pods.
  podLabels: {}
  # More annotations for its pods.
  podAnnotations: {}
  # Labels that a node must have to run its pods.
  nodeSelector: {}
  # Taints that its pods tolerate.
  tolerations: []
  # Its pods' affinity, as in Kubernetes.
  affinity: {}
  # Its pods' PriorityClass.
  priorityClassName: ""

# Signs people in and keeps their credentials. It has no pod and no volume until an issuer has signIn.
broker:
  # If false, there is no sign-in and no user's own credential.
  enabled: true
  # More than one need PostgreSQL, and get a PodDisruptionBudget.
  replicas: 1
  database:
    # A Secret in this namespace whose key `url` holds a postgresql:// URL. If empty, SQLite on a volume.
    # Restart the broker after you change it.
    secretName: ""
  # The claim for SQLite is made once: later changes of its size and class are yours to make.
  storage:
    # The claim's size. A claim named hangar-gate-broker that you made is used as it is.
    size: 1Gi
    # The claim's storage class. If empty, the cluster's default.
    className: ""
    # The group that may write to the volume. With 0, and on OpenShift, it is left to the platform.
    fsGroup: 65532
  resources:
    # The CPU and memory that each pod requests.
    requests: {cpu: 20m, memory: 128Mi}
    # The most that each pod may use.
    limits: {memory: 512Mi}
  # More labels for its pods.
  podLabels: {}
  # More annotations for its pods.
  podAnnotations: {}
  # Labels that a node must have to run its pods.
  nodeSelector: {}
  # Taints that its pods tolerate.
  tolerations: []
  # Its pods' affinity, as in Kubernetes.
  affinity: {}
  # Its pods' PriorityClass.
  priorityClassName: ""

# A searchable copy of the verdicts: see docs/audit.md. Turning it on or off rolls the servers' pods.
callIndex:
  # Whether the call index runs.
  enabled: true
  # More than one needs PostgreSQL.
  replicas: 1
  # The oldest calls go when either is passed. The volume gets 1.5 times mib, plus 256 MiB.
  retention: {days: 30, mib: 1024}
  database:
    # A Secret in this namespace whose key `url` holds a postgresql:// URL. If empty, SQLite.
    secretName: ""
  storage:
    # Keeps SQLite on a volume claim, which an uninstall leaves. If false, the index ends with its pod.
    persistent: false
    # The claim's storage class. If empty, the cluster's default.
    className: ""
    # The group that may write to the claim. With 0, and on OpenShift, it is left to the platform.
    fsGroup: 65532
  resources:
    # The CPU and memory that each pod requests.
    requests: {cpu: 20m, memory: 96Mi}
    # The most that each pod may use.
    limits: {memory: 512Mi}
  # More labels for its pods.
  podLabels: {}
  # More annotations for its pods.
  podAnnotations: {}
  # Labels that a node must have to run its pods.
  nodeSelector: {}
  # Taints that its pods tolerate.
  tolerations: []
  # Its pods' affinity, as in Kubernetes.
  affinity: {}
  # Its pods' PriorityClass.
  priorityClassName: ""

gateway:
  # For servers that do not set spec.gateway.resources. If empty, they request 20m and 96Mi: see docs/performance.md.
  resources: {}

server:
  # For the server's container, where spec.resources has neither a request nor a limit.
  # Set one to "" to leave it to each namespace's LimitRange.
  requests: {cpu: 20m, memory: 96Mi}

# Servers with spec.package. The operator locks each package once, and each pod installs it from that lock.
packages:
  # If false, a server with a package is refused.
  enabled: true
  # Packages from npm.
  npm:
    # If false, a server with an npm package is refused.
    enabled: true
    # A URL that needs no credential. It may have a private address. A change rolls no pod.
    registry: https://registry.npmjs.org/
    # Other hosts, as host or host:port, to which that registry sends downloads.
    downloadHosts: []
    # An image with node, npm and /bin/sh. A change rolls the packages' pods in batches.
    baseImage: docker.io/library/node:24-bookworm-slim
  # Packages from PyPI, as wheels.
  pypi:
    # If false, a server with a PyPI package is refused.
    enabled: true
    # The URL of a simple index that needs no credential. It may have a private address. A change rolls no pod.
    registry: https://pypi.org/simple/
    # Other hosts, as host or host:port, to which that index sends downloads.
    downloadHosts: [files.pythonhosted.org]
    # An image with uv, Python and /bin/sh. A change rolls the packages' pods in batches.
    baseImage: ghcr.io/astral-sh/uv:0.12-python3.13-trixie-slim
  # PEM certificates to trust for the registries, beside the usual ones.
  ca: ""
  # If false, a server with package.allowScripts is refused.
  allowScripts: true
  # The user and group in the base images. With 0, and on OpenShift, they are left to the image or the platform.
  runAsUser: 1000
  # Of a pod that locks a package. It runs in this namespace, with the operator's nodeSelector and tolerations.
  resources:
    # What it asks for.
    requests: {cpu: 20m, memory: 96Mi}
    # What it may use.
    limits: {memory: 512Mi}

# Every sidecar and MCPGateway sends to these itself, and the operator sends its own records. A change rolls the servers' pods.
export:
  siem:
    # A syslog receiver: tcp://HOST:PORT, tls://HOST:PORT or udp://HOST:PORT.
    address: ""
    # cef, leef or syslog. If empty, syslog.
    format: ""
    # PEM certificates to trust for tls://, in place of the usual ones.
    ca: ""
  otlp:
    # An OTLP/HTTP receiver of traces, such as http://collector.observability:4318.
    endpoint: ""
    # PEM certificates to trust for https://, in place of the usual ones. At most 32 KiB.
    ca: ""

# For the operator's pods and for those that it makes.
probes:
  # How long one probe of health may take. Raise it on slow nodes.
  timeoutSeconds: 3
  # How long a container may take to start. Raise it on slow nodes.
  startupSeconds: 60
  # How often each pod is probed for whether the network contains it.
  containmentSeconds: 60

monitoring:
  # Needs the Prometheus Operator's CRDs.
  podMonitors:
    # Makes PodMonitors for the operator and the other Hangar Gate pods.
    enabled: false
    # How often Prometheus scrapes them.
    interval: 30s
    # The labels by which your Prometheus selects PodMonitors.
    labels: {}
  # Needs the Prometheus Operator's CRDs.
  rules:
    # Makes a PrometheusRule with the alerts.
    enabled: false
    # Where people can read docs/reference/alerts.md. Each alert links to its section there.
    runbookUrl: docs/reference/alerts.md
    # The labels by which your Prometheus selects rules.
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    # Makes the ConfigMap.
    enabled: false
    # The labels by which Grafana finds it.
    labels: {grafana_dashboard: "1"}
