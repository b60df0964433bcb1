import { BROKER_NAME } from "../../../lib/broker/protocol.ts";
import { CHART, documentsOf } from "../chart/chart.ts";

/** Applies the chart's objects for the broker, and gives the operator's flags for a broker on this port. */
export async function installBroker(cluster, namespace: string, port: number) {
  const values = "--set=trustedNetworks={127.0.0.0/8}";
  const chart = documentsOf(await cluster.command("helm", "template", "gate", CHART, "-n", namespace, values));
  await cluster.apply(...chart.filter(({ metadata }) => metadata.name === BROKER_NAME));
  const [{ args }] = chart.find(({ kind }) => kind === "Deployment").spec.template.spec.containers;
  const template = args.find((arg: string) => arg.startsWith("--broker-template=")).replace(/^[^=]*=/, "");
  return { "broker-url": `https://127.0.0.1:${port}`, "broker-template": template };
}
