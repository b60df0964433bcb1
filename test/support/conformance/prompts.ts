import { completable, inputRequired, type McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { form, isAnswered } from "./asking-tools.ts";
import { embedded, image, text } from "./content.ts";

const prompt = (...contents: any[]) => ({ messages: contents.map((content) => ({ role: "user" as const, content })) });

export function addPrompts(server: McpServer) {
  server.registerPrompt("test_simple_prompt", { description: "Plain text." }, () => prompt(text("A simple prompt.")));
  server.registerPrompt("test_prompt_with_image", { description: "An image." }, () =>
    prompt(image, text("Describe the image.")),
  );

  const arg1 = completable(z.string(), (typed) => ["paris", "park"].filter((word) => word.startsWith(typed)));
  server.registerPrompt(
    "test_prompt_with_arguments",
    { description: "Repeats its arguments.", argsSchema: z.object({ arg1, arg2: z.string() }) },
    (given) => prompt(text(`arg1='${given.arg1}', arg2='${given.arg2}'`)),
  );
  server.registerPrompt(
    "test_prompt_with_embedded_resource",
    { description: "Embeds a resource.", argsSchema: z.object({ resourceUri: z.string() }) },
    ({ resourceUri }) => prompt(embedded(resourceUri), text("Process the resource.")),
  );

  const inputRequests = { user_context: form("What context should the prompt use?", { context: { type: "string" } }) };
  server.registerPrompt("test_input_required_result_prompt", { description: "Asks the user first." }, (context) =>
    isAnswered(context, inputRequests) ? prompt(text("Context received.")) : inputRequired({ inputRequests }),
  );
}
