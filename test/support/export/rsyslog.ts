import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { issueServerCertificate, rotated } from "../../../operator/identity/authority.ts";
import { jsonLinesIn } from "../json-lines.ts";
import { scratchDirectory } from "../scratch.ts";
import { freePort, until } from "../wait.ts";

const RSYSLOGD = "/usr/sbin/rsyslogd";
export const skip = !existsSync(RSYSLOGD) && !process.env.CI && "rsyslog is not installed";

export async function certificates(host = "127.0.0.1") {
  const [authority] = await rotated([], Date.now());
  return { ca: authority!.cert, ...(await issueServerCertificate(authority!, host)) };
}

/** A real rsyslog on loopback. `messages` gives what it made of each, with the structured data as it parsed it. */
export async function startRsyslog(t: TestContext, protocol: "tcp" | "tls" | "udp", wantedPort?: number) {
  const directory = scratchDirectory(t);
  const at = (name: string) => join(directory, name);
  const port = wantedPort ?? (await freePort());
  const pems = await certificates();
  for (const [name, pem] of Object.entries(pems)) writeFileSync(at(name), pem);
  const tls = 'StreamDriver.Name="ossl" StreamDriver.Mode="1" StreamDriver.AuthMode="anon"';
  const input = protocol === "udp" ? "imudp" : "imtcp";
  const properties = ["pri", "hostname", "app-name", "msgid", "protocol-version", "msg"];
  writeFileSync(at("out"), "");
  writeFileSync(
    at("conf"),
    `global(workDirectory="${directory}" processInternalMessages="on" parser.escapeControlCharactersOnReceive="off"
       defaultNetstreamDriverCAFile="${at("ca")}" defaultNetstreamDriverCertFile="${at("cert")}"
       defaultNetstreamDriverKeyFile="${at("key")}")
     module(load="${input}" ${protocol === "tls" ? tls : ""})
     module(load="mmpstrucdata")
     input(type="${input}" address="127.0.0.1" port="${port}" ruleset="kept")
     template(name="parsed" type="list") {
       constant(value="{")
       ${properties.map((name) => `property(name="${name}" outname="${name}" format="jsonf") constant(value=",")`).join("\n")}
       constant(value="\\"data\\":") property(name="$!all-json") constant(value="}\\n")
     }
     ruleset(name="kept") {
       action(type="mmpstrucdata" sd_name.lowercase="off")
       action(type="omfile" file="${at("out")}" template="parsed")
     }
     action(type="omfile" file="${at("own")}")`,
  );
  const child = spawn(RSYSLOGD, ["-n", "-f", at("conf"), "-i", at("pid")], { stdio: ["ignore", "ignore", "inherit"] });
  const exited = once(child, "exit");
  const stop = () => (child.kill("SIGKILL"), exited);
  t.after(stop);
  await until(() => readFileSync(at("own"), "utf8").includes("] start"));
  const messages = (): any[] =>
    jsonLinesIn(readFileSync(at("out"), "utf8")).map((message) => ({
      ...message,
      fields: message.data["rfc5424-sd"]?.["mcp@49152"],
    }));
  return { port, address: `${protocol}://127.0.0.1:${port}`, ca: pems.ca, caFile: at("ca"), messages, stop };
}
