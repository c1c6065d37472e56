import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { REPLACED_REQUEST_TIMEOUT_MS, RuntimeClient } from "../../src/live/client.ts";
import type { ClientMessage, WorkerMessage, WorkerRequest } from "../../src/live/messages.ts";
import type { RuntimeManifest } from "../../src/payload.ts";

let workers: FakeWorker[] = [];
let client: RuntimeClient;

class FakeWorker {
  requests: WorkerRequest[] = [];
  isTerminated = false;
  onmessage?: (event: { data: WorkerMessage }) => void;

  constructor() {
    workers.push(this);
  }

  postMessage(message: ClientMessage): void {
    if (message.type === "request") this.requests.push(message.request);
  }

  terminate(): void {
    this.isTerminated = true;
  }
}

const createRequest = (query: string): WorkerRequest => ({ kind: "page", query, actions: [] });
const sendFromWorker = (data: WorkerMessage) => workers.at(-1)?.onmessage?.({ data });

beforeEach(() => {
  workers = [];
  Object.assign(globalThis, { Worker: FakeWorker, location: { protocol: "https:" } });
  client = new RuntimeClient({} as RuntimeManifest, () => {});
  client.start();
});

test("only the latest request is sent once the worker is ready", async () => {
  const replaced = client.run(createRequest("a"));
  const latest = client.run(createRequest("b"));
  assert.deepEqual(workers[0]?.requests, []);
  sendFromWorker({ type: "ready" });
  assert.deepEqual(workers[0]?.requests, [createRequest("b")]);
  sendFromWorker({ type: "response", response: { kind: "link", query: "b" } });
  assert.equal(await replaced, null);
  assert.deepEqual(await latest, { kind: "link", query: "b" });
});

test("a replaced request that keeps running restarts the worker", async ({ mock }) => {
  mock.timers.enable({ apis: ["setInterval"] });
  sendFromWorker({ type: "ready" });
  const replaced = client.run(createRequest("long"));
  client.run(createRequest("next"));
  sendFromWorker({ type: "status", status: { kind: "running" } });
  mock.timers.tick(REPLACED_REQUEST_TIMEOUT_MS);
  sendFromWorker({ type: "ready" });
  assert.equal(await replaced, null);
  assert.equal(workers[0]?.isTerminated, true);
  assert.deepEqual(workers[1]?.requests, [createRequest("next")]);
});

test("a waiting request survives a failed start", () => {
  client.run(createRequest("a"));
  sendFromWorker({ type: "failure", reason: "offline" });
  assert.deepEqual(client.status, { kind: "failed", reason: "offline" });
  client.start();
  sendFromWorker({ type: "ready" });
  assert.deepEqual(workers[1]?.requests, [createRequest("a")]);
});

test("a crash fails only its own request", async () => {
  sendFromWorker({ type: "ready" });
  const response = client.run(createRequest("a"));
  sendFromWorker({ type: "failure", reason: "MemoryError" });
  assert.deepEqual(await response, { kind: "error", message: "This run failed: MemoryError" });
  assert.equal(workers.length, 2);
});
