import assert from "node:assert/strict";
import { once } from "node:events";
import { type TestContext, test } from "node:test";
import type { McpServer } from "@modelcontextprotocol/server";
import { says } from "../../support/conformance/content.ts";
import { startConformanceServer } from "../../support/conformance-server.ts";
import { eventually, until } from "../../support/wait.ts";
import { connect, documents, PROTOCOLS, frontDoorYaml, memberYaml, TRUST } from "../../support/cli/gateways.ts";
import { folderOf, startRun } from "../../support/cli/hangar.ts";

const WATCHED = "test://watched-resource";

/** A server of one protocol revision, with a tool that waits to be cancelled and a way to announce changes. */
async function startServer(t: TestContext, protocol: (typeof PROTOCOLS)[number], port?: number) {
  const waits: AbortSignal[] = [];
  const instances: McpServer[] = [];
  const subscribed = new Set<McpServer>();
  const extend = (server: McpServer) => {
    instances.push(server);
    server.server.setRequestHandler("resources/subscribe", () => (subscribed.add(server), {}));
    server.registerTool("wait", { description: "Waits." }, async ({ mcpReq: { signal } }) => {
      waits.push(signal);
      await once(signal, "abort");
      return says("Cancelled.");
    });
  };
  const server = await startConformanceServer({ protocol, extend, port });
  t.after(() => server.close());
  const announce = async () => {
    server.notify.toolsChanged();
    server.notify.promptsChanged();
    server.notify.resourceUpdated(WATCHED);
    if (protocol === "stateless") return;
    await Promise.allSettled([
      ...instances.flatMap(({ server: session }) => [session.sendToolListChanged(), session.sendPromptListChanged()]),
      ...[...subscribed].map(({ server: session }) => session.sendResourceUpdated({ uri: WATCHED })),
    ]);
  };
  return { ...server, waits, announce };
}

for (const serverProtocol of PROTOCOLS) {
  test(`a ${serverProtocol} server behind a front door`, async (t) => {
    const server = await startServer(t, serverProtocol);
    const folder = folderOf({ "m.yaml": documents(memberYaml("lab", server.url), frontDoorYaml("main", ["*"])) });
    const { origin } = await startRun(t, ["-f", folder, ...TRUST]);

    for (const clientProtocol of PROTOCOLS) {
      const check = (what: string, body: (agent: Awaited<ReturnType<typeof connect>>) => Promise<void>) =>
        t.test(`${clientProtocol} client: ${what}`, async (t) => {
          const agent = await connect(t, clientProtocol, `${origin}/gateways/main/mcp`);
          await until(async () => (await agent.toolNames()).includes("wait"));
          await body(agent);
        });

      await check("results, errors and mirrored arguments", async ({ call }) => {
        assert.match((await call("test_simple_text")).content[0].text, /simple text/);
        assert.equal((await call("test_error_handling")).isError, true);
        assert.equal((await call("test_mirrored_header", { region: "zürich" })).content[0].text, "Region: zürich");
        assert.equal((await call("test_reconnection")).content[0].text, "Resumed.");
      });

      await check("progress", async ({ call, invoke }) => {
        const steps: number[] = [];
        await call("test_tool_with_progress", {}, { onprogress: ({ progress }) => steps.push(progress) });
        assert.deepEqual(steps.splice(0), [0, 50, 100]);
        await invoke("lab", "test_tool_with_progress", {}, { onprogress: ({ progress }) => steps.push(progress) });
        assert.ok(steps.length >= 3);
      });

      await check("cancellation", async ({ call, invoke }) => {
        for (const wait of [(options) => call("wait", {}, options), (options) => invoke("lab", "wait", {}, options)]) {
          const cancel = new AbortController();
          const ended = assert.rejects(wait({ signal: cancel.signal }));
          const upstream = await until(() => server.waits.pop());
          assert.ok(!upstream.aborted);
          cancel.abort();
          await ended;
          await until(() => upstream.aborted);
        }
      });

      await check("elicitation and sampling", async ({ call, invoke }) => {
        assert.match((await call("test_elicitation", { message: "Who?" })).content[0].text, /typed here/);
        assert.match((await call("test_sampling", { prompt: "Hi" })).content[0].text, /sampled here/);
        const entry = await invoke("lab", "test_elicitation", { message: "Who?" });
        assert.match(JSON.stringify(entry), /typed here/);
      });

      await check("prompts", async ({ client }) => {
        const name = "lab.default/test_prompt_with_arguments";
        assert.ok((await client.listPrompts()).prompts.some((prompt) => prompt.name === name));
        const { messages } = await client.getPrompt({ name, arguments: { arg1: "a", arg2: "b" } });
        assert.equal(messages[0].content.text, "arg1='a', arg2='b'");
        const argument = { name: "arg1", value: "pari" };
        const { completion } = await client.complete({ ref: { type: "ref/prompt", name }, argument });
        assert.deepEqual(completion.values, ["paris"]);
      });

      await check("resources are namespaced, and read back", async ({ client, call }) => {
        const uri = "hangar://lab.default/test://static-text";
        assert.ok((await client.listResources()).resources.some((resource) => resource.uri === uri));
        assert.deepEqual((await client.readResource({ uri })).contents, [
          { uri, mimeType: "text/plain", text: "Static text." },
        ]);
        const [{ uriTemplate }] = (await client.listResourceTemplates()).resourceTemplates;
        const { contents } = await client.readResource({ uri: uriTemplate.replace("{id}", "7") });
        assert.equal(contents[0].text, '{"id":"7"}');
        const { content } = await call("test_embedded_resource");
        assert.equal(content[0].resource.uri, "hangar://lab.default/test://embedded-resource");
      });

      await check("list changes and subscriptions", async ({ client, heard }) => {
        const uri = `hangar://lab.default/${WATCHED}`;
        if (clientProtocol === "session") await client.subscribeResource({ uri });
        else await client.listen({ toolsListChanged: true, promptsListChanged: true, resourceSubscriptions: [uri] });
        const kinds = ["tools/list_changed", "prompts/list_changed", "resources/updated"];
        await eventually(
          async () => {
            await server.announce();
            assert.deepEqual(
              kinds.filter((kind) => heard(kind).length === 0),
              [],
            );
          },
          { intervalMs: 250 },
        );
        assert.equal(heard("resources/updated")[0].params.uri, uri);
      });
    }

    await t.test("a subscription outlasts a restart of the server", async (t) => {
      const { client, heard } = await connect(t, "session", `${origin}/gateways/main/mcp`);
      await client.subscribeResource({ uri: `hangar://lab.default/${WATCHED}` });
      await server.close();
      const restarted = await startServer(t, serverProtocol, server.port);
      await until(
        async () => {
          await restarted.announce();
          return heard("resources/updated").length > 0;
        },
        { intervalMs: 250, timeoutMs: 60_000 },
      );
    });
  });
}
