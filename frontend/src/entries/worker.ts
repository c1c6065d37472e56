// The live site's Web Worker. It answers one request at a time.

import type { ClientMessage, WorkerMessage } from "../live/messages.ts";
import { PythonRuntime } from "../live/python-runtime.ts";

const sendMessage = (message: WorkerMessage) => postMessage(message);
let runtime: PythonRuntime;

async function handleMessage(message: ClientMessage): Promise<WorkerMessage> {
  if (message.type === "request") {
    return { type: "response", response: await runtime.handleRequest(message.request) };
  }
  runtime = new PythonRuntime(message.manifest, message.baseUrl, (status) =>
    sendMessage({ type: "status", status }),
  );
  await runtime.start();
  return { type: "ready" };
}

self.onmessage = ({ data }: MessageEvent<ClientMessage>) =>
  handleMessage(data).then(sendMessage, (error) => {
    console.error(error);
    // A Python traceback ends with the cause.
    const reason = `${error?.message ?? error}`.trim().split("\n").at(-1) ?? "";
    sendMessage({ type: "failure", reason });
  });
