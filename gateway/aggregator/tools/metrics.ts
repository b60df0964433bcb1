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

function tally(series: Series[] = []): { count: number; errors: number } {
  const sum = (some: Series[]): number => some.reduce((total, { value }) => total + value, 0);
  return { count: sum(series), errors: sum(series.filter(({ labels }) => labels.status === "error")) };
}

export const hangarMetrics = queryTool({
  name: "hangar_metrics",
  permission: "metrics:read",
  description: "Count the calls and errors that this replica of the gateway has seen, by server and tool.",
  input: Type.Object({ format: Type.Optional(Type.Unsafe<string>({ type: "string", enum: ["json", "prometheus"] })) }),
  async answer(desk, { format }) {
    const offerings = await visibleServers(desk);
    const targets = new Set(
      offerings.flatMap(({ member, tools }) => tools.map(({ name }) => targetOf(member.id, name))),
    );
    const metric = await desk.registry.getSingleMetric(SHOWN)?.get();
    const values = (metric?.values ?? []).filter(
      (series) => series.labels.gateway === desk.snapshot.server.id && targets.has(targetIn(series)),
    );
    if (format === "prometheus")
      return { metrics: await AggregatorRegistry.aggregate([[{ ...metric, values }]]).metrics() };

    const byServer = Map.groupBy(values, ({ labels }) => labels.mcp_server);
    const servers = offerings.map((offering) => {
      const { member, tools } = offering;
      const { count, errors } = tally(byServer.get(member.id));
      return [member.id, { state: stateOf(offering), tools_count: tools.length, invocations: count, errors }] as const;
    });
    const calls = [...Map.groupBy(values, targetIn)].map(([target, series]) => [target, tally(series)] as const);
    return { mcp_servers: Object.fromEntries(servers), tool_calls: Object.fromEntries(calls) };
  },
});
