// Downloads and decompresses the runtime's files, and reports their combined progress.

import type { RuntimeFile } from "../payload.ts";

export class DownloadError extends Error {}

export class Downloader {
  readonly #baseUrl: string;
  readonly #onProgress: (loadedBytes: number, totalBytes: number) => void;
  #loadedBytes = 0;
  #totalBytes = 0;

  constructor(baseUrl: string, onProgress: (loadedBytes: number, totalBytes: number) => void) {
    this.#baseUrl = baseUrl;
    this.#onProgress = onProgress;
  }

  /** A file's name has a hash of its content, so even an expired cache entry is valid. */
  async download(file: RuntimeFile): Promise<Uint8Array<ArrayBuffer>> {
    this.#totalBytes += file.byte_count;
    try {
      // The cache may hold an error page or a truncated file, so a retry bypasses it.
      return await this.#fetchFile(file, "force-cache").catch(() =>
        this.#fetchFile(file, "reload"),
      );
    } catch (error) {
      throw new DownloadError(`${file.url} did not download (${(error as Error).message}).`);
    }
  }

  async #fetchFile(file: RuntimeFile, cache: RequestCache): Promise<Uint8Array<ArrayBuffer>> {
    const response = await fetch(new URL(file.url, this.#baseUrl), { cache });
    if (!response.ok || !response.body) throw new Error(`HTTP status ${response.status}`);
    const counter = new TransformStream({
      transform: (chunk, controller) => {
        this.#loadedBytes = Math.min(this.#loadedBytes + chunk.length, this.#totalBytes);
        this.#onProgress(this.#loadedBytes, this.#totalBytes);
        controller.enqueue(chunk);
      },
    });
    const stream = response.body.pipeThrough(counter).pipeThrough(new DecompressionStream("gzip"));
    return new Uint8Array(await new Response(stream).arrayBuffer());
  }
}
