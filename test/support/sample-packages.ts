import type { startPackageRegistry } from "./package-registry.ts";

type Registry = Awaited<ReturnType<typeof startPackageRegistry>>;

const NODE_SERVER = `#!/usr/bin/env node
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const about = { version: require("./package.json").version, helper: require("helper"), args: process.argv.slice(2), token: process.env.TOKEN, pid: process.pid };
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "sample", version: "1" } },
    "tools/list": { tools: [{ name: "about", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: JSON.stringify(about) }] },
    ping: {},
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: method } }) }));
});`;

const PYTHON_SERVER = `import json, sys, helper
def main():
    for line in sys.stdin:
        message = json.loads(line)
        result = {
            "initialize": {"protocolVersion": message.get("params", {}).get("protocolVersion"), "capabilities": {"tools": {}}, "serverInfo": {"name": "sample", "version": "1"}},
            "tools/list": {"tools": [{"name": "about", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": json.dumps({"helper": helper.VERSION, "args": sys.argv[1:]})}]},
            "ping": {},
        }.get(message["method"])
        reply = {"error": {"code": -32601, "message": "unknown"}} if result is None else {"result": result}
        if "id" in message: print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
`;

/** `sample` is a server whose tool `about` says which version of `helper` it was installed with. */
export const npmSample = {
  helper: (registry: Registry, version: string) =>
    registry.publishNpm({ name: "helper", version }, { "index.js": `module.exports = "${version}"` }),
  server: (registry: Registry, manifest = {}) =>
    registry.publishNpm(
      { name: "sample", version: "1.0.0", bin: "server.js", dependencies: { helper: "^1" }, ...manifest },
      { "server.js": NODE_SERVER },
    ),
};

export const pypiSample = {
  helper: (registry: Registry, version: string, files = {}) =>
    registry.publishWheel("helper", version, {
      files: { "helper.py": `VERSION = "${version}"\ndef main(): pass`, ...files },
      scripts: { helper: "helper:main" },
    }),
  server: (registry: Registry) =>
    registry.publishWheel("sample-server", "1.0.0", {
      files: { "sample.py": PYTHON_SERVER },
      scripts: { serve: "sample:main" },
      requires: ["helper>=1"],
    }),
};
