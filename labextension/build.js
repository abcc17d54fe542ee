// The bundles are committed, so that installing kernelkit needs no Node. sources.sha256 holds a
// hash of what they were built from, by which a test notices a build that is out of date.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { execPath } from "node:process";
import { build } from "esbuild";

const BUILT = "../kernelkit/notebook/built";
const common = { bundle: true, format: "esm", target: "es2022", minify: true };

await build({ ...common, entryPoints: ["src/widget.ts"], outdir: BUILT });

// JupyterLab's own builder ties the extension's imports to the packages of the running page.
await build({ ...common, entryPoints: ["src/lab/index.ts"], outdir: "lib", packages: "external" });
const builder = "node_modules/@jupyter/builder/lib/build-labextension.js";
const core = "node_modules/@jupyterlab/core-meta/core.package.json";
execFileSync(execPath, [builder, "--core-package-file", core, "."], { stdio: "inherit" });

const sources = readdirSync("src", { recursive: true })
  .map((name) => `src/${name.replaceAll("\\", "/")}`)
  .filter((name) => statSync(name).isFile());
const hash = createHash("sha256");
for (const name of ["build.js", "package.json", ...sources.sort()]) {
  hash.update(readFileSync(name, "utf8").replaceAll("\r\n", "\n"));
}
writeFileSync(`${BUILT}/sources.sha256`, `${hash.digest("hex")}\n`);
