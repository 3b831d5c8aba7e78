// Usage: node ai_sdk.mjs CODEX_PATH. Prints what the AI SDK saw, as JSON.
import { generateText, streamText } from "ai";
import { createCodexAppServer } from "ai-sdk-provider-codex-cli";

const codexPath = process.argv[2];
const seen = { chunks: [], approvals: [] };
let session;
const open = () =>
  createCodexAppServer({
    defaultSettings: {
      codexPath,
      logger: false,
      threadMode: "persistent",
      approvalPolicy: "on-request",
      sandboxPolicy: "read-only",
      onSessionCreated: (created) => void (session = created),
      serverRequests: {
        onCommandExecutionApproval: async ({ params }) => {
          seen.approvals.push(params.command);
          return { decision: "accept" };
        },
      },
    },
  });

let provider = open();
const first = streamText({ model: provider("scripted"), prompt: "first words" });
for await (const chunk of first.textStream) seen.chunks.push(chunk);
const { threadId } = (await first.finalStep).providerMetadata["codex-app-server"];
const ask = (prompt) => ({ model: provider("scripted"), prompt, providerOptions: { "codex-app-server": { threadId } } });

seen.approved = (await generateText(ask("make a file"))).text;

const endless = streamText(ask("go on for ever"));
for await (const _ of endless.textStream) await session.interrupt();
seen.interrupted = await endless.rawFinishReason;
await provider.close();

provider = open();
seen.resumed = (await generateText(ask("and now?"))).text;
await provider.close();
console.log(JSON.stringify(seen));
