// The envelopes in which the page and its worker exchange requests and responses.

import type { RuntimeManifest, WorkerExchange } from "../payload.ts";

export type WorkerRequest = WorkerExchange["request"];
export type WorkerResponse = WorkerExchange["response"];

export type RuntimeStatus =
  | { kind: "downloading"; loadedBytes: number; totalBytes: number }
  | { kind: "starting" }
  | { kind: "running"; fraction?: number }
  | { kind: "idle" }
  | { kind: "failed"; reason: string };

export type ClientMessage =
  | { type: "start"; manifest: RuntimeManifest; baseUrl: string }
  | { type: "request"; request: WorkerRequest };

export type WorkerMessage =
  | { type: "status"; status: RuntimeStatus }
  | { type: "ready" }
  | { type: "response"; response: WorkerResponse }
  | { type: "failure"; reason: string };
