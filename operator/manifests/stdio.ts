import type { Mounted } from "./container-parts.ts";

/** The stdio host with its own Node, copied from the sidecar's image for the server's container to run. */
export const HOST_VOLUME: Mounted = {
  name: "hangar-host",
  mountPath: "/hangar/host",
  source: { emptyDir: { sizeLimit: "256Mi" } },
};

/** All that the two containers share. Connecting to a socket needs no writable mount. */
export const SOCKET_VOLUME: Mounted = {
  name: "hangar-socket",
  mountPath: "/hangar/socket",
  source: { emptyDir: { sizeLimit: "1Mi" } },
};
export const SOCKET_PATH = `${SOCKET_VOLUME.mountPath}/stdio.sock`;
