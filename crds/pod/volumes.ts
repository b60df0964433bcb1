import type { Static } from "typebox";
import { labelSelector } from "../common.ts";
import {
  exactlyOne,
  flag,
  integer,
  keyedList,
  list,
  object,
  oneOf,
  optional,
  resourceName,
  section,
  text,
  textMap,
} from "../fields.ts";
import { notReserved, RESERVED } from "./reserved.ts";
import { configMapName, dataKey, fieldRef, mayBeMissing, quantity, resourceFieldRef, secretName } from "./sources.ts";

const mode = optional(integer("Permission bits. 0644 is 420.", 0, 0o777));
const path = text("The file's path in the volume.", 1024);
const readOnly = optional(flag("Whether writing is refused."));
const volumeName = text("The volume's name.", 63, {
  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
  ...notReserved(RESERVED.volume),
});

const keys = {
  items: optional(list(object({ key: dataKey, path, mode }), "The keys to mount. Unset: all.", 128)),
  optional: mayBeMissing,
};
const podFiles = optional(list(object({ path, mode, fieldRef, resourceFieldRef }), "The files.", 64));

const projections = {
  secret: section("Keys of a Secret.", { name: secretName, ...keys }),
  configMap: section("Keys of a ConfigMap.", { name: configMapName, ...keys }),
  downwardAPI: section("Facts about the pod.", { items: podFiles }),
  serviceAccountToken: section("A token of the pod's service account.", {
    audience: optional(text("Whom it is for. Unset: the API server.", 253, notReserved(RESERVED.audience))),
    expirationSeconds: optional(integer("How long it lasts.", 600, 2 ** 32)),
    path,
  }),
};

const accessMode = oneOf(["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"], "An access mode.");
const dataSource = section("What the volume is filled from.", {
  apiGroup: optional(text("Its API group.", 253)),
  kind: text("Its kind.", 63),
  name: resourceName("Its name."),
});
const claimSpec = object(
  {
    accessModes: list(accessMode, "How it may be mounted.", 4),
    resources: object(
      { requests: object({ storage: quantity("The size.") }, { description: "What is asked for." }) },
      { description: "The claim's size." },
    ),
    storageClassName: optional(text("The storage class.", 253, { minLength: 0 })),
    volumeAttributesClassName: optional(resourceName("The attributes class.")),
    volumeMode: optional(oneOf(["Filesystem"], "Only a file system can be mounted.")),
    selector: optional(labelSelector),
    dataSource,
    dataSourceRef: dataSource,
  },
  { description: "As in a PersistentVolumeClaim." },
);

/** Those that Pod Security `restricted` allows. A path of the node would reach the sidecar's files. */
const sources = {
  secret: section("A Secret as files.", { secretName, defaultMode: mode, ...keys }),
  configMap: section("A ConfigMap as files.", { name: configMapName, defaultMode: mode, ...keys }),
  emptyDir: section("A directory that lasts as long as the pod.", {
    medium: optional(oneOf(["", "Memory"], "Memory makes it a tmpfs.")),
    sizeLimit: optional(quantity("The most that it may hold.")),
  }),
  persistentVolumeClaim: section("An existing claim.", { claimName: resourceName("Its name."), readOnly }),
  projected: section("Several sources in one directory.", {
    defaultMode: mode,
    sources: list(object(projections, exactlyOne(projections)), "The sources.", 16),
  }),
  downwardAPI: section("Facts about the pod as files.", { defaultMode: mode, items: podFiles }),
  csi: section("A volume that a CSI driver makes for the pod.", {
    driver: text("The driver's name.", 63),
    fsType: optional(text("The file system's type.", 63)),
    readOnly,
    volumeAttributes: textMap("Settings of the driver."),
    nodePublishSecretRef: section("A Secret that the driver is given.", { name: secretName }),
  }),
  ephemeral: section("A claim that lasts as long as the pod.", {
    volumeClaimTemplate: object(
      {
        metadata: section("The claim's metadata.", {
          labels: textMap("Labels."),
          annotations: textMap("Annotations."),
        }),
        spec: claimSpec,
      },
      { description: "The claim to make." },
    ),
  }),
};

const volume = object({ name: volumeName, ...sources }, exactlyOne(sources));
export type Volume = Static<typeof volume>;

const volumeMount = object({
  name: volumeName,
  mountPath: text("Where it appears.", 1024, { pattern: "^/", ...notReserved(RESERVED.mountPath) }),
  readOnly,
  recursiveReadOnly: optional(oneOf(["Disabled", "IfPossible", "Enabled"], "Whether readOnly covers mounts below.")),
  mountPropagation: optional(oneOf(["None", "HostToContainer"], "Whether later mounts below it are seen.")),
  subPath: optional(text("The part of the volume to mount.", 1024)),
  subPathExpr: optional(text("The same, with $(NAME) expanded.", 1024)),
});

export const volumeFields = {
  volumes: optional(keyedList(volume, "name", "Volumes for the server's container. There is no hostPath.", 64)),
  volumeMounts: optional(
    keyedList(
      volumeMount,
      "mountPath",
      "Where the server's container sees the volumes. /tmp is a writable emptyDir unless one is mounted there.",
      64,
    ),
  ),
};
