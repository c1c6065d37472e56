// Starts Pyodide inside the worker, and passes requests to `ptrgen/course/live/worker.py`.

import { requireValue } from "../arrays.ts";
import type { RuntimeManifest } from "../payload.ts";
import { DownloadError, Downloader } from "./downloader.ts";
import type { RuntimeStatus, WorkerRequest, WorkerResponse } from "./messages.ts";
import { readTarFiles } from "./tar.ts";

type RequestHandler = (json: string, onProgress: (fraction: number) => void) => string;

/** The part of Pyodide's interface that is used here. */
interface Pyodide {
  FS: {
    mkdirTree(path: string): void;
    writeFile(path: string, content: Uint8Array, options: { canOwn: boolean }): void;
  };
  runPython(code: string): RequestHandler;
}

const WORKING_DIRECTORY = "/site";
const START_SCRIPT = `
import os, sys
sys.dont_write_bytecode = True
os.chdir("${WORKING_DIRECTORY}")
sys.path.insert(0, os.getcwd())
from ptrgen.course.live.substitutes import install_substitutes
install_substitutes()
from ptrgen.course.live.worker import handle_request
handle_request`;

function createBlobUrl(content: Uint8Array<ArrayBuffer>, type = "text/javascript"): string {
  return URL.createObjectURL(new Blob([content], { type }));
}

/** Python's JSON parser rejects a lone surrogate, which a pasted text can contain. */
function encodeRequest(request: WorkerRequest): string {
  return JSON.stringify(request, (_, value) =>
    typeof value === "string" ? value.toWellFormed() : value,
  );
}

export class PythonRuntime {
  readonly #manifest: RuntimeManifest;
  readonly #baseUrl: string;
  readonly #onStatus: (status: RuntimeStatus) => void;
  #pyodide!: Pyodide;
  #handler!: RequestHandler;

  constructor(
    manifest: RuntimeManifest,
    baseUrl: string,
    onStatus: (status: RuntimeStatus) => void,
  ) {
    this.#manifest = manifest;
    this.#baseUrl = baseUrl;
    this.#onStatus = onStatus;
  }

  /** Python starts while the first models are still downloading. */
  async start(): Promise<void> {
    const downloader = this.#createDownloader();
    const pyodideLoaded = this.#loadPyodide(downloader);
    const packages = downloader.download(this.#manifest.packages);
    const startPython = async () => {
      const [pyodide, archive] = await Promise.all([pyodideLoaded, packages]);
      this.#pyodide = pyodide;
      for (const [path, content] of readTarFiles(archive)) this.#writeFile(path, content);
      this.#handler = pyodide.runPython(START_SCRIPT);
    };
    const pythonStarted = startPython();
    const models = this.#manifest.initial_models.map((name) =>
      this.#installModel(name, downloader, pythonStarted),
    );
    await Promise.all([pythonStarted, ...models]);
  }

  async handleRequest(request: WorkerRequest): Promise<WorkerResponse> {
    for (;;) {
      this.#onStatus({ kind: "running" });
      const response: WorkerResponse = JSON.parse(
        this.#handler(encodeRequest(request), (fraction) =>
          this.#onStatus({ kind: "running", fraction }),
        ),
      );
      if (response.kind !== "missing_model") return response;
      try {
        await this.#installModel(response.model, this.#createDownloader());
      } catch (error) {
        if (!(error instanceof DownloadError)) throw error;
        return { kind: "error", message: `${error.message} Check the connection, and try again.` };
      }
    }
  }

  #createDownloader(): Downloader {
    return new Downloader(this.#baseUrl, (loadedBytes, totalBytes) =>
      this.#onStatus(
        loadedBytes < totalBytes
          ? { kind: "downloading", loadedBytes, totalBytes }
          : { kind: "starting" },
      ),
    );
  }

  async #loadPyodide(downloader: Downloader): Promise<Pyodide> {
    const manifest = this.#manifest;
    const [loader, script, binary, library] = await Promise.all([
      downloader.download(manifest.loader),
      downloader.download(manifest.interpreter_script),
      downloader.download(manifest.interpreter),
      downloader.download(manifest.standard_library),
    ]);
    // Pyodide would wait forever for a binary that this browser cannot compile.
    if (!WebAssembly.validate(binary)) throw new Error("This browser's WebAssembly is too old.");
    const { loadPyodide } = await import(createBlobUrl(loader));
    return loadPyodide({
      // Pyodide appends the binary's file name, which the "#" makes a fragment of this URL.
      indexURL: `${createBlobUrl(binary, "application/wasm")}#/`,
      stdLibURL: createBlobUrl(library, "application/zip"),
      createPyodideModule: (await import(createBlobUrl(script))).default,
      lockFileContents: this.#manifest.lock_file,
    });
  }

  async #installModel(name: string, downloader: Downloader, isWritable?: Promise<void>) {
    const file = requireValue(this.#manifest.models[name], `model ${name}`);
    const [content] = await Promise.all([downloader.download(file), isWritable]);
    this.#writeFile(`assets/models/${name}.safetensors`, content);
  }

  #writeFile(relativePath: string, content: Uint8Array): void {
    const path = `${WORKING_DIRECTORY}/${relativePath}`;
    this.#pyodide.FS.mkdirTree(path.slice(0, path.lastIndexOf("/")));
    this.#pyodide.FS.writeFile(path, content, { canOwn: true });
  }
}
