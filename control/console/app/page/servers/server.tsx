import type { VNode } from "preact";
import type { ServerDetail } from "../../../../api/wire/access.ts";
import { PageHead, Table } from "../kit/parts.tsx";
import { hrefOf } from "../kit/route.ts";
import { Notice, Section } from "../kit/section.tsx";
import { Changes } from "./changes.tsx";
import { Replicas } from "./replicas.tsx";
import { Causes, StateBadge } from "./state.tsx";
import { Tools } from "./tools.tsx";
import { WhoCanCall } from "./who-can.tsx";
import { useWorkload } from "./workload.tsx";

function Pins({ server: { pins, digest_enforcement } }: { server: ServerDetail }): VNode {
  const rows = pins.map(({ tool, digest, tenant }) => ({
    key: JSON.stringify([tool, tenant]),
    cells: [<code>{tool}</code>, tenant ?? "All", <code>{digest}</code>],
  }));
  return (
    <Section title="Pins" note={`On a mismatch: ${digest_enforcement}`}>
      <div class="card">
        <Table columns={["Tool", "Tenant", "Digest"]} rows={rows} />
      </div>
    </Section>
  );
}

export function ServerPage({ id, query }: { id: string; query: URLSearchParams }): VNode {
  const { detail: server, linkedRule, rules, failure } = useWorkload<ServerDetail>("mcp_servers", id, query);
  const tool = query.get("tool");
  const fullId = server?.mcp_server_id ?? id;
  return (
    <>
      <PageHead title={[fullId, server && <StateBadge of={server} />]}>
        {server && `A ${server.mode} server · `}
        {server?.gateways.map((gateway) => [
          <a key={gateway} href={hrefOf("gateways", gateway)}>
            Behind {gateway}
          </a>,
          " · ",
        ])}
        <a href={hrefOf("calls", undefined, { server: fullId })}>Its calls</a> ·{" "}
        <a href={hrefOf("refusals", undefined, { server: fullId })}>Its refusals</a>
      </PageHead>
      {linkedRule}
      {tool && <WhoCanCall server={id} tool={tool} />}
      {failure}
      {server && (
        <>
          <Causes of={server} id={fullId} />
          {server.drift && (
            <Notice tone="warn" title={`Drift: ${server.drift.violation_type}`}>
              <bdi>{server.drift.detail}</bdi> (action: {server.drift.action})
            </Notice>
          )}
          {server.instructions_pin?.changed && (
            <Notice tone="warn" title="The server's instructions are not as pinned">
              Callers do not get them. Read them with <code>hangar tools</code>.
            </Notice>
          )}
          {server.changes.length > 0 && <Changes changes={server.changes} />}
          <Tools server={server} query={query} />
        </>
      )}
      {rules}
      {server && <Replicas of={server} />}
      {server?.pins[0] && <Pins server={server} />}
    </>
  );
}
