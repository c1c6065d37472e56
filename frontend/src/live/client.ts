// The page's side of the worker. Only the latest request is answered.

import type { RuntimeManifest } from "../payload.ts";
import type {
  ClientMessage,
  RuntimeStatus,
  WorkerMessage,
  WorkerRequest,
  WorkerResponse,
} from "./messages.ts";

/** Python cannot be interrupted, so a replaced request that runs this long restarts the worker. */
export const REPLACED_REQUEST_TIMEOUT_MS = 4000;

interface Job {
  request: WorkerRequest;
  resolve(response: WorkerResponse | null): void;
}

export class RuntimeClient {
  status: RuntimeStatus = { kind: "starting" };
  hasRun = false;
  readonly #manifest: RuntimeManifest;
  readonly #onStatus: (status: RuntimeStatus) => void;
  #worker: Worker | undefined;
  #isReady = false;
  #runningJob: Job | undefined;
  #waitingJob: Job | undefined;
  #restartTimer: ReturnType<typeof setInterval> | undefined;

  constructor(manifest: RuntimeManifest, onStatus: (status: RuntimeStatus) => void) {
    this.#manifest = manifest;
    this.#onStatus = onStatus;
  }

  /** Start a new worker. A waiting request stays, also after a failure. */
  start(): void {
    this.#stopWorker();
    this.#setStatus({ kind: "starting" });
    if (location.protocol === "file:") {
      this.#fail("A browser does not run it from a file. Open this site from a web server.");
    } else if (typeof WebAssembly === "undefined") {
      this.#fail("This browser has no WebAssembly.");
    } else {
      const { worker_url: url } = this.#manifest;
      this.#worker = new Worker(url, { type: "module" });
      this.#worker.onmessage = ({ data }) => this.#handleMessage(data);
      this.#worker.onerror = ({ message }) => this.#fail(message || `${url} did not load.`);
      this.#sendMessage({ type: "start", manifest: this.#manifest, baseUrl: location.href });
    }
  }

  get isIdle(): boolean {
    return this.#isReady && !this.#runningJob;
  }

  /** Return the response, or null as soon as a later request replaces this one. */
  run(request: WorkerRequest): Promise<WorkerResponse | null> {
    this.#runningJob?.resolve(null);
    this.#waitingJob?.resolve(null);
    if (this.#runningJob) {
      this.#restartTimer ??= setInterval(
        () => this.status.kind === "running" && this.start(),
        REPLACED_REQUEST_TIMEOUT_MS,
      );
    }
    const { promise, resolve } = Promise.withResolvers<WorkerResponse | null>();
    this.#waitingJob = { request, resolve };
    this.#startWaitingJob();
    return promise;
  }

  #handleMessage(message: WorkerMessage): void {
    if (message.type === "status") this.#setStatus(message.status);
    else if (message.type === "failure") this.#fail(message.reason);
    else {
      if (message.type === "response") this.#runningJob?.resolve(message.response);
      this.#clearRunningJob();
      this.#isReady = true;
      this.#startWaitingJob();
      if (this.isIdle) this.#setStatus({ kind: "idle" });
    }
  }

  #startWaitingJob(): void {
    if (!this.isIdle || !this.#waitingJob) return;
    this.hasRun = true;
    this.#runningJob = this.#waitingJob;
    this.#waitingJob = undefined;
    this.#sendMessage({ type: "request", request: this.#runningJob.request });
  }

  /** A failure during a request, such as exhausted memory, affects only that request. */
  #fail(reason: string): void {
    if (this.#runningJob) {
      this.#runningJob.resolve({ kind: "error", message: `This run failed: ${reason}` });
      this.start();
    } else {
      this.#stopWorker();
      this.#setStatus({ kind: "failed", reason });
    }
  }

  #stopWorker(): void {
    this.#worker?.terminate();
    this.#isReady = false;
    this.#clearRunningJob();
  }

  #clearRunningJob(): void {
    clearInterval(this.#restartTimer);
    this.#restartTimer = undefined;
    this.#runningJob = undefined;
  }

  #sendMessage(message: ClientMessage): void {
    this.#worker?.postMessage(message);
  }

  #setStatus(status: RuntimeStatus): void {
    this.status = status;
    this.#onStatus(status);
  }
}
