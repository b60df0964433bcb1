import { AggregatorRegistry, type MetricValue } from "prom-client";
import Type from "typebox";
import { targetOf } from "../../../policy/flat-names.ts";
import { queryTool } from "./define.ts";
import { stateOf } from "./servers.ts";
import { visibleServers } from "./visible.ts";

/** The other metrics tell of policies, refusals and hidden tools. */
const SHOWN = "mcp_hangar_gateway_calls_total";

type Series = MetricValue<string>;

function targetIn({ labels }: Series): string {
  return targetOf(String(labels.mcp_server), String(labels.tool));
}

function totalsOf(series: Series[] = []): { count: number; errors: number } {
  const sum = (some: Series[]): number => some.reduce((total, { value }) => total + value, 0);
  return { count: sum(series), errors: sum(series.filter(({ labels }) => labels.status === "error")) };
}

export const hangarMetrics = queryTool({
  name: "hangar_metrics",
  permission: "metrics:read",
  description: "Count the calls and errors that this replica of the gateway has seen, by server and tool.",
  input: Type.Object({ format: Type.Optional(Type.Unsafe<string>({ type: "string", enum: ["json", "prometheus"] })) }),
  async answer(router, { format }) {
    const servers = await visibleServers(router);
    const targets = new Set(servers.flatMap(({ member, tools }) => tools.map(({ name }) => targetOf(member.id, name))));
    const metric = await router.parts.metrics.registry.getSingleMetric(SHOWN)?.get();
    const values = (metric?.values ?? []).filter(
      (series) => series.labels.gateway === router.snapshot.server.id && targets.has(targetIn(series)),
    );
    if (format === "prometheus")
      return { metrics: await AggregatorRegistry.aggregate([[{ ...metric, values }]]).metrics() };

    const byServer = Map.groupBy(values, ({ labels }) => labels.mcp_server);
    const byId = servers.map((server) => {
      const { member, tools } = server;
      const { count, errors } = totalsOf(byServer.get(member.id));
      return [member.id, { state: stateOf(server), tools_count: tools.length, invocations: count, errors }] as const;
    });
    const calls = [...Map.groupBy(values, targetIn)].map(([target, series]) => [target, totalsOf(series)] as const);
    return { mcp_servers: Object.fromEntries(byId), tool_calls: Object.fromEntries(calls) };
  },
});
