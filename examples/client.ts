// Runs one turn, with Node 24 or later: node examples/client.ts "PROMPT" [SERVER ARGUMENTS]
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { ClientRequest, ServerNotification, ServerRequest, ThreadStartResponse } from "../schemas/protocol.ts";

type Method = ClientRequest["method"];
type Params<M extends Method> = Extract<ClientRequest, { method: M }>["params"];
type Response = { id: number; result?: unknown; error?: { message: string } };

const [prompt = "Say hello", ...serverArguments] = process.argv.slice(2);
const server = spawn("appserver", ["--stdio", ...serverArguments], { stdio: ["pipe", "pipe", "inherit"] });
const waiting = new Map<number, (response: Response) => void>();
let nextId = 0;

function send(message: object): void {
  server.stdin.write(JSON.stringify(message) + "\n");
}

function request<M extends Method>(method: M, params: Params<M>): Promise<unknown> {
  const id = nextId++;
  send({ id, method, params });
  return new Promise((resolve, reject) =>
    waiting.set(id, ({ result, error }) => (error ? reject(new Error(error.message)) : resolve(result))),
  );
}

createInterface({ input: server.stdout }).on("line", (line) => {
  const message: Response | ServerRequest | ServerNotification = JSON.parse(line);
  if (!("method" in message)) {
    waiting.get(message.id)?.(message);
    waiting.delete(message.id);
  } else if ("id" in message) {
    // An error counts as a no. To approve, answer { id, result: { decision: "accept" } }.
    send({ id: message.id, error: { code: -32601, message: "this client approves nothing" } });
  } else if (message.method === "item/agentMessage/delta") {
    process.stdout.write(message.params.delta);
  } else if (message.method === "item/completed" && message.params.item.type === "agentMessage") {
    console.log();
  } else if (message.method === "turn/completed") {
    console.log(message.params.turn.error?.message ?? message.params.turn.status);
    server.stdin.end();
  }
});

await request("initialize", { clientInfo: { name: "example", title: null, version: "1" }, capabilities: null });
const { thread } = (await request("thread/start", { sandbox: "workspace-write" })) as ThreadStartResponse;
await request("turn/start", { threadId: thread.id, input: [{ type: "text", text: prompt, text_elements: [] }] });
