// Runs precompile.py under Pyodide. Arguments: Pyodide's directory, and the staging directory.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [pyodideDirectory, stagingDirectory] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(join(pyodideDirectory, "pyodide.mjs")));
const pyodide = await loadPyodide();
pyodide.mountNodeFS("/staging", stagingDirectory);
pyodide.runPython(readFileSync(new URL("precompile.py", import.meta.url), "utf8"));
