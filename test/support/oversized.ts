import { hash } from "node:crypto";

/** Within every limit of the CRD, and over that of a ConfigMap once it is signed. */
export const HUGE_AUTH = {
  apiKeys: Array.from({ length: 54 }, (_, key) => ({
    principal: `bot-${key}`,
    sha256: hash("sha256", `key-of-bot-${key}`),
    groups: Array.from({ length: 64 }, (_, group) => `${group}`.padEnd(250, "g")),
  })),
};
