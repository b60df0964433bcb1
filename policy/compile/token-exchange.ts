import type { MCPGateway } from "../../crds/gateway.ts";
import type { FieldProblem } from "../../crds/schema.ts";
import type { MCPServer } from "../../crds/server.ts";
import { isStdio } from "../../crds/transport.ts";
import { contentId } from "../hash.ts";
import { parseServerId, serverId, tokenHostOf } from "../names.ts";
import { quote } from "../quote.ts";
import type { MemberServer, TokenExchange } from "../snapshot.ts";
import type { Workload } from "./resources.ts";

type Entry = NonNullable<MCPGateway["spec"]["tokenExchange"]>[number];

function idsIn({ metadata }: MCPGateway, { servers }: Entry): string[] {
  return servers.map((name) => serverId({ metadata: parseServerId(name, metadata.namespace) }));
}

function issuerOf({ spec }: MCPGateway, { issuer }: Entry): string {
  const [only, another] = spec.auth?.issuers ?? [];
  return issuer ?? (only && !another ? only.issuer : "");
}

/** The clients that an MCPGateway's pod holds. Each one's secret goes to one issuer. */
export function exchangeClientsOf(gateway: Workload): { issuer: string; secretName: string; index: number }[] {
  if (gateway.kind !== "MCPGateway") return [];
  return (gateway.spec.tokenExchange ?? [])
    .map((entry, index) => ({ issuer: issuerOf(gateway, entry), secretName: entry.secretRef.name, index }))
    .filter(
      (client, index, all) =>
        all.findIndex(({ issuer, secretName }) => issuer === client.issuer && secretName === client.secretName) ===
        index,
    );
}

function problemAt(server: MCPServer, { host }: Entry): string | undefined {
  const { endpoint, upstream } = server.spec;
  const id = serverId(server);
  if (isStdio(server.spec)) return `${id} is a Stdio server, which gets no HTTP requests to carry a token`;
  if (upstream?.userOAuth) return `${id} has userOAuth, which also sets Authorization; remove one of the two`;
  const own = tokenHostOf(id, endpoint);
  return own === host ? undefined : `the token may go only to ${quote(host)}, but ${id} is at ${quote(own)}`;
}

/** The entries that name this server. Nothing if there are none. */
export function exchangesFor(gateway: MCPGateway, server: MCPServer): TokenExchange[] | undefined {
  const entries = gateway.spec.tokenExchange?.filter((entry) => idsIn(gateway, entry).includes(serverId(server)));
  if (!entries?.length) return undefined;
  return entries.map((entry) => {
    const { host, grant, audience, scopes = [], secretRef } = entry;
    const issuer = issuerOf(gateway, entry);
    const terms = { issuer, host, grant, ...(audience && { audience }), scopes, secretName: secretRef.name };
    const isRepeated = entries.some((other) => other !== entry && issuerOf(gateway, other) === issuer);
    const problem = isRepeated ? `two entries for one issuer name ${serverId(server)}` : problemAt(server, entry);
    return { id: contentId(terms), ...terms, ...(problem && { problem }) };
  });
}

/** Each place where an entry names a server that gets no token from it. */
export function exchangeProblems(
  gateway: MCPGateway,
  members: readonly Pick<MemberServer, "id" | "tokenExchange">[],
): FieldProblem[] {
  return (gateway.spec.tokenExchange ?? []).flatMap((entry, index) =>
    idsIn(gateway, entry).flatMap((id, place) => {
      const member = members.find((each) => each.id === id);
      const message = member
        ? member.tokenExchange?.find(({ issuer }) => issuer === issuerOf(gateway, entry))?.problem
        : `no server ${quote(id)} has joined this MCPGateway`;
      return message ? { path: ["spec", "tokenExchange", index, "servers", place], message } : [];
    }),
  );
}
