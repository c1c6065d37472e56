// Generates src/payload.ts and the committed bundles. With --check, only verifies that they are
// current.

import { execFileSync } from "node:child_process";
import { existsSync, globSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { build, type Plugin } from "esbuild";
import { compile } from "json-schema-to-typescript";

const BUNDLE_DIRECTORY = "../ptrgen/viz/player/bundle";
const LEGACY_API = "src/legacy-api.ts";
const PYTHON = resolve(import.meta.dirname, process.env.PYTHON ?? "../.venv/bin/python");

const readText = (path: string) => readFileSync(path, "utf8");
const findNames = (source: string, pattern: RegExp) =>
  [...source.matchAll(pattern)].flatMap((match) => match[1] ?? []);

function writeOutput(path: string, text: string): void {
  if (!process.argv.includes("--check")) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  } else if (!existsSync(path) || readText(path) !== text) {
    console.error(`${path} is out of date. Run \`make frontend\` and commit the result.`);
    process.exitCode = 1;
  }
}

function generateTypes(): Promise<string> {
  const schema = execFileSync(PYTHON, ["-m", "scripts.payload_schema"], { cwd: ".." });
  return compile({ ...JSON.parse(schema.toString()), type: "object" }, "SchemaRoot", {
    additionalProperties: false,
    bannerComment: "// Generated from the pydantic models by `make frontend`. Do not edit.",
    maxItems: -1,
    unreachableDefinitions: true,
  });
}

/** The scripts in legacy/ expect one shared scope. This adds their imports and exports. */
const legacyPlugin: Plugin = {
  name: "legacy",
  setup(bundler) {
    const declaration = /^(?:export )?(?:async )?(?:function|const|class) (\w+)/gm;
    const namesByPath = new Map(
      [LEGACY_API, ...globSync("legacy/*.js").sort()].map((path) => [
        resolve(path),
        findNames(readText(path), declaration),
      ]),
    );
    bundler.onLoad({ filter: /legacy[\\/]\w+\.js$/ }, ({ path }) => {
      const source = readText(path);
      const identifiers = new Set(findNames(source, /(\w+)/g));
      const imports = [...namesByPath].flatMap(([other, names]) => {
        const used = other === path ? [] : names.filter((name) => identifiers.has(name));
        return used.length ? `import { ${used} } from ${JSON.stringify(other)};` : [];
      });
      return { contents: `${imports.join("")}${source}\nexport { ${namesByPath.get(path)} };` };
    });
  },
};

process.chdir(import.meta.dirname);
writeOutput("src/payload.ts", await generateTypes());
const { outputFiles } = await build({
  absWorkingDir: import.meta.dirname,
  entryPoints: globSync("src/entries/*.ts"),
  outdir: BUNDLE_DIRECTORY,
  bundle: true,
  format: "esm",
  minify: true,
  // Streamlit would take a one-line script for a file name.
  banner: { js: "// Generated from frontend/ by `make frontend`. Do not edit." },
  target: ["chrome120", "firefox128", "safari17.4"],
  plugins: [legacyPlugin],
  write: false,
});
for (const { path, text } of outputFiles) writeOutput(path, text);
